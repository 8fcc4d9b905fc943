#include "view/text/bottlenecks.h"

#include "base/text.h"
#include "base/units.h"
#include "timeline/places.h"
#include "view/text/summary.h"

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

static ShortText format_sum(double ns)
{
	return format_time((int64_t)MIN(ns, 0x1p62));
}

static bool is_shown(const Page *page, double ns)
{
	return ns > 0 && ns >= LEAST_SHOWN * page->duration_ns;
}

static char *describe_state(const Page *page, const Bottleneck *finding)
{
	const BottleneckPart *part = bottleneck_main_part(finding);
	if (finding->state == SPAN_BLOCKED)
		return phrase_wait(page->timeline, &part->activity);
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
		g_autofree char *text =
			phrase_waiter(page->timeline, waiter, finding->thread, (double)finding->critical_ns);
		screen_paragraph(screen, DETAIL, "%s, %s in all", text, format_sum(waiter->waited_ns).text);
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

static void print_contention(const Page *page, const char *heading, const GArray *sites)
{
	for (guint i = 0; i < MIN(sites->len, MAX_DETAILS); i++) {
		const Contention *site = &g_array_index(sites, Contention, i);
		if (!is_shown(page, site->waited_ns + site->cpu_ns))
			break;
		if (!i)
			screen_heading(&page->screen, "%s", heading);
		g_autofree char *place = place_describe_in(page->timeline->contexts, site->context, site->location);
		g_autofree char *lead = g_strdup_printf("  %14s  ", format_sum(site->waited_ns + site->cpu_ns).text);
		g_autofree char *detail =
			wait_is_for_lock(site->mechanism)
				? g_strdup_printf(" on %s, %s wait%s, %s of CPU time", phrase_lock(site->mechanism),
		                                  format_count(site->waits).text, plural(site->waits),
		                                  format_sum(site->cpu_ns).text)
				: g_strdup("");
		screen_paragraph(&page->screen, lead, "%s: %u thread%s%s", place, site->threads, plural(site->threads),
		                 detail);
		g_autofree char *holder = phrase_holder(page->timeline, site);
		if (holder)
			screen_paragraph(&page->screen, DETAIL, "%s", holder);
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
	g_autofree char *cost = phrase_cost(timeline, (double)bottlenecks->critical_ns);
	screen_paragraph(
		&page.screen, "",
		"Critical time, with fewer than %g threads active: %s%s%s. On average %.1f threads ran and %.1f "
		"waited for a CPU.",
		bottlenecks->threshold, page.screen.bold, cost, page.screen.plain, parallelism->mean_running,
		parallelism->mean_runnable);
	g_autoptr(GArray) wall = phrase_wall_shares(bottlenecks);
	summary_print_wall(&page.screen, timeline, wall);

	guint shown = print_findings(&page, "Critical time by call path", bottlenecks->findings, MAX_FINDINGS);
	if (!shown)
		screen_paragraph(&page.screen, "\n", "No call path is critical for as much as 1%% of the time.");
	/* The same list again says nothing, unless functions gather several call paths. */
	if (bottlenecks->functions->len &&
	    (shown == MAX_FINDINGS || !shown ||
	     (double)g_array_index(bottlenecks->functions, CriticalPlace, 0).critical_ns >
	             1.2 * (double)g_array_index(bottlenecks->findings, Bottleneck, 0).critical_ns))
		print_functions(&page);
	print_contention(&page, "Thread time spent on locks", bottlenecks->locks);
	print_contention(&page, "CPU time spent spinning or yielding, which looks like work", bottlenecks->spins);
	print_findings(&page, "Idle time, which is nobody's fault", bottlenecks->idle, MAX_DETAILS);
	print_threads(&page);
}
