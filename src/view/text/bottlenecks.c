#include "view/text/bottlenecks.h"

#include "base/text.h"
#include "base/units.h"
#include "timeline/places.h"
#include "view/text/summary.h"
#include "view/words/phrases.h"

enum {
	MAX_FINDINGS = 8,
	MAX_ROWS = 8,
	MAX_DETAILS = 3,
};

/* Shares of the window, and of a finding, below which text leaves things to the JSON. */
static const double LEAST_SHOWN = 0.01;
static const double LEAST_DETAIL = 0.1;

#define DETAIL "                  "

typedef struct {
	Screen screen;
	const Bottlenecks *result;
	const Timeline *timeline;
	double duration_ns;
} Page;

static ShortText time_and_share(const Page *page, int64_t ns)
{
	ShortText lead;
	g_snprintf(lead.text, sizeof lead.text, "  %5s %8s  ", format_share((double)ns, page->duration_ns).text,
	           format_time(ns).text);
	return lead;
}

static bool is_shown(const Page *page, double ns)
{
	return ns > 0 && ns >= LEAST_SHOWN * page->duration_ns;
}

static char *describe_state(const Page *page, const Bottleneck *finding)
{
	const BottleneckPart *part = bottleneck_main_part(finding);
	if (finding->state == SPAN_BLOCKED) {
		GString *text = g_string_new(NULL);
		say_activity(text, page->timeline, &part->activity);
		return g_string_free(text, FALSE);
	}
	if (finding->state == SPAN_RUNNABLE)
		return g_strdup(part->throttled ? "is stopped by a CPU quota" : "waits for a CPU");
	return g_strdup(2 * finding->spinning_ns > finding->critical_ns ? "spins" : "runs");
}

static void print_lines(const Page *page, const Bottleneck *finding)
{
	g_autoptr(GString) text = g_string_new(NULL);
	for (guint i = 0; finding->lines->len > 1 && i < MIN(finding->lines->len, MAX_DETAILS); i++) {
		const CriticalPlace *line = &g_array_index(finding->lines, CriticalPlace, i);
		if (line->location->line && (double)line->critical_ns >= LEAST_DETAIL * (double)finding->critical_ns)
			g_string_append_printf(
				text, "%s%s:%u %s", text->len ? ", " : "", place_file_name(line->location->file),
				line->location->line,
				format_share((double)line->critical_ns, (double)finding->critical_ns).text);
	}
	if (text->len)
		screen_paragraph(&page->screen, DETAIL, "lines: %s", text->str);
}

static void print_finding(const Page *page, const Bottleneck *finding)
{
	const Screen *screen = &page->screen;
	const ContextTree *tree = page->timeline->contexts;
	g_autofree char *place = place_describe_in(tree, finding->context, finding->location);
	g_autofree char *state = describe_state(page, finding);
	screen_paragraph(screen, time_and_share(page, finding->critical_ns).text, "%s%s%s %s, in thread %s",
	                 screen->bold, place, screen->plain, state, finding->thread);
	summary_print_stack(screen, DETAIL, tree, finding->context);
	print_lines(page, finding);
	for (guint i = 0; i < MIN(finding->waiters->len, MAX_DETAILS); i++) {
		const Waiter *waiter = &g_array_index(finding->waiters, Waiter, i);
		if ((waiter->loose && i) || waiter->waited_ns < LEAST_DETAIL * (double)finding->critical_ns)
			continue;
		g_autoptr(GString) text = g_string_new(NULL);
		say_waiter(text, page->timeline, waiter, finding->thread, (double)finding->critical_ns);
		screen_paragraph(screen, DETAIL, "%s, %s in all", text->str, phrase_time(waiter->waited_ns).text);
	}
}

/* Returns how many were shown. */
static guint print_findings(const Page *page, const char *heading, const GArray *findings, guint most)
{
	guint shown = 0;
	for (; shown < MIN(findings->len, most); shown++) {
		const Bottleneck *finding = &g_array_index(findings, Bottleneck, shown);
		if (!is_shown(page, (double)finding->critical_ns))
			break;
		if (!shown)
			screen_heading(&page->screen, "%s", heading);
		print_finding(page, finding);
	}
	return shown;
}

static void print_functions(const Page *page)
{
	const GArray *functions = page->result->functions;
	for (guint i = 0; i < MIN(functions->len, MAX_ROWS); i++) {
		const CriticalPlace *function = &g_array_index(functions, CriticalPlace, i);
		if (!is_shown(page, (double)function->critical_ns))
			break;
		if (!i)
			screen_heading(&page->screen, "Critical time by function, over all callers and threads");
		g_autofree char *place = place_describe(function->location);
		screen_paragraph(&page->screen, time_and_share(page, function->critical_ns).text, "%s", place);
	}
}

static ShortText time_column(const Site *site)
{
	ShortText lead;
	g_snprintf(lead.text, sizeof lead.text, "  %14s  ", phrase_time(site->waited_ns + site->cpu_ns).text);
	return lead;
}

static void print_sites(const Page *page, const GArray *sites)
{
	for (guint i = 0; i < MIN(sites->len, MAX_ROWS); i++) {
		const Site *site = &g_array_index(sites, Site, i);
		g_autofree char *place = place_describe_in(page->timeline->contexts, site->context, site->location);
		if (site->waits)
			screen_paragraph(&page->screen, DETAIL, "taken in %s: %s wait%s, %s", place,
			                 format_count(site->waits).text, plural(site->waits),
			                 phrase_time(site->waited_ns).text);
		else
			screen_paragraph(&page->screen, DETAIL, "released in %s", place);
	}
	if (sites->len > MAX_ROWS)
		screen_paragraph(&page->screen, DETAIL, "and in %u more places, which --json lists",
		                 sites->len - MAX_ROWS);
}

static void print_holder(const Page *page, const ContendedLock *lock, const Holder *holder)
{
	const Timeline *timeline = page->timeline;
	g_autoptr(GString) text = g_string_new("held in ");
	say_place(text, timeline, holder->activity.stack);
	if (holder->thread)
		SAY(text, " by thread %s", holder->thread);
	g_string_append(text, holder->state == SPAN_BLOCKED    ? ", which "
	                      : holder->state == SPAN_RUNNABLE ? ", which has no CPU"
	                                                       : "");
	if (holder->state == SPAN_BLOCKED)
		say_activity(text, timeline, &holder->activity);
	screen_paragraph(&page->screen, DETAIL, "%s: %s of the waiting", text->str,
	                 format_share(MIN(holder->ns, lock->total.blocked_ns), lock->total.blocked_ns).text);
}

static void print_lock(const Page *page, const ContendedLock *lock)
{
	const Site *total = &lock->total;
	ObjectId object = timeline_lock(page->timeline, lock->id)->object;
	g_autofree char *name = phrase_object(page->timeline, object),
			*address = phrase_lock_name(page->timeline, object);
	const char *title = timeline_lock(page->timeline, lock->id)->title;
	g_autoptr(GString) text = g_string_new(title);
	if (!title)
		say_lock(text, page->timeline, lock->mechanism, object);
	if (address && !name && !title)
		SAY(text, " at %s", address);
	screen_paragraph(&page->screen, time_column(total).text, "%s%s%s: %u thread%s, %s wait%s, %s of CPU time%s",
	                 page->screen.bold, text->str, page->screen.plain, total->threads, plural(total->threads),
	                 format_count(total->waits).text, plural(total->waits), phrase_time(total->cpu_ns).text,
	                 lock_holder_is_inferred(timeline_lock(page->timeline, lock->id)) && lock->holders->len
	                         ? "; its holders are inferred from the wake-ups"
	                         : "");
	print_sites(page, lock->sites);
	for (guint i = 0; i < MIN(lock->holders->len, MAX_DETAILS); i++)
		if (g_array_index(lock->holders, Holder, i).ns >= LEAST_DETAIL * total->blocked_ns)
			print_holder(page, lock, &g_array_index(lock->holders, Holder, i));
}

static void print_contention(const Page *page)
{
	const GArray *locks = page->result->locks, *spins = page->result->spins;
	for (guint i = 0; i < MIN(locks->len, MAX_ROWS); i++) {
		const ContendedLock *lock = &g_array_index(locks, ContendedLock, i);
		if (!is_shown(page, lock->total.waited_ns + lock->total.cpu_ns))
			break;
		if (!i)
			screen_heading(&page->screen, "Thread time spent on locks");
		print_lock(page, lock);
	}
	for (guint i = 0; i < MIN(spins->len, MAX_DETAILS) && is_shown(page, g_array_index(spins, Site, i).cpu_ns);
	     i++) {
		const Site *site = &g_array_index(spins, Site, i);
		if (!i)
			screen_heading(&page->screen, "CPU time spent spinning or yielding, which looks like work");
		g_autofree char *place = place_describe_in(page->timeline->contexts, site->context, site->location);
		screen_paragraph(&page->screen, time_column(site).text, "%s: %u thread%s", place, site->threads,
		                 plural(site->threads));
	}
}

static void print_threads(const Page *page)
{
	const Screen *screen = &page->screen;
	const GArray *threads = page->result->threads;
	screen_heading(screen, "Threads");
	fprintf(screen->out, "%s  %14s  %14s %8s  %s%s\n", screen->dim, "criticality", "runnable share", "tid", "name",
	        screen->plain);
	guint shown = 0;
	for (; shown < MIN(threads->len, MAX_ROWS); shown++) {
		const ThreadCriticality *row = &g_array_index(threads, ThreadCriticality, shown);
		if (shown && !is_shown(page, (double)(row->criticality_ns + row->runnable_share_ns)))
			break;
		fprintf(screen->out, "%s%14s %8d  %s\n", time_and_share(page, row->criticality_ns).text,
		        format_time(row->runnable_share_ns).text, row->thread->tid, row->thread->name);
	}
	if (shown < threads->len)
		fprintf(screen->out, "  and %s more, which --json lists\n", format_count(threads->len - shown).text);
}

void bottlenecks_print(const Bottlenecks *bottlenecks, FILE *out)
{
	const Timeline *timeline = bottlenecks->timeline;
	const Parallelism *parallelism = &bottlenecks->parallelism;
	Page page = { screen_for(out), bottlenecks, timeline, (double)timeline_duration_ns(timeline) };
	g_autoptr(GString) cost = g_string_new(NULL);
	say_cost(cost, timeline, (double)bottlenecks->critical_ns);
	screen_paragraph(
		&page.screen, "",
		"Critical time, with fewer than %g threads active: %s%s%s. On average %.1f threads ran and %.1f "
		"waited for a CPU.",
		bottlenecks->threshold, page.screen.bold, cost->str, page.screen.plain, parallelism->mean_running,
		parallelism->mean_runnable);
	summary_print_wall(&page.screen, bottlenecks);

	guint shown = print_findings(&page, "Critical time by call path", bottlenecks->findings, MAX_FINDINGS);
	if (!shown)
		screen_paragraph(&page.screen, "\n", "No call path is critical for as much as 1%% of the time.");
	/* The same list again says nothing, unless functions gather several call paths. */
	if (bottlenecks->functions->len &&
	    (shown == MAX_FINDINGS || !shown ||
	     (double)g_array_index(bottlenecks->functions, CriticalPlace, 0).critical_ns >
	             1.2 * (double)g_array_index(bottlenecks->findings, Bottleneck, 0).critical_ns))
		print_functions(&page);
	print_contention(&page);
	print_findings(&page, "Idle time, which is nobody's fault", bottlenecks->idle, MAX_DETAILS);
	print_threads(&page);
}
