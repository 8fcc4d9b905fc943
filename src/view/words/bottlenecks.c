#include "view/words/bottlenecks.h"

#include "base/text.h"
#include "timeline/ownership.h"
#include "timeline/places.h"
#include "view/words/phrases.h"

enum {
	MAX_ROWS = 8,
	MAX_DETAILS = 3,
	MAX_FRAMES = 12,
};

/* Shares of the window, and of a topic, below which things are left to the JSON. */
static const double LEAST_SHOWN = 0.01;
static const double LEAST_DETAIL = 0.1;

char *stack_outline(const ContextTree *tree, ContextId context)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	guint outermost = 0, innermost = 0; /* Of the program's own frames, counting from 1 at the inner end. */
	for (const Context *frame = context_get(tree, context);
	     frame->depth && !g_str_has_prefix(frame->name, "__libc_start"); frame = context_get(tree, frame->parent)) {
		if (frame->module && frame->module->kind == MODULE_KERNEL)
			continue;
		g_ptr_array_add(names, (void *)frame->name);
		outermost = frame->own ? names->len : outermost;
		innermost = innermost ? innermost : outermost;
	}
	guint hidden = innermost > 2 ? innermost - 2 : 0;
	guint count = (outermost ? outermost : names->len) - hidden;
	if (count < 2)
		return NULL;
	GString *text = g_string_new(count > MAX_FRAMES ? "... > " : NULL);
	for (guint i = MIN(count, MAX_FRAMES); i-- > 0;)
		SAY(text, "%s%s", (const char *)names->pdata[hidden + i], i ? " > " : "");
	return g_string_free(text, FALSE);
}

char *bottlenecks_headline(const Bottlenecks *bottlenecks)
{
	GString *text = g_string_new(NULL);
	SAY(text, "Critical time, with fewer than %g threads active: ", bottlenecks->threshold);
	say_cost(text, bottlenecks->timeline, (double)bottlenecks->critical_ns);
	SAY(text, ". On average %.1f threads ran and %.1f waited for a CPU.", bottlenecks->parallelism.mean_running,
	    bottlenecks->parallelism.mean_runnable);
	return g_string_free(text, FALSE);
}

char *lock_title(const Timeline *timeline, const ContendedLock *lock)
{
	const Lock *known = timeline_lock(timeline, lock->id);
	if (known->title)
		return g_strdup(known->title);
	g_autofree char *name = phrase_object(timeline, known->object),
			*address = phrase_lock_name(timeline, known->object);
	GString *text = g_string_new(NULL);
	say_lock(text, timeline, lock->mechanism, known->object);
	if (address && !name)
		SAY(text, " at %s", address);
	return g_string_free(text, FALSE);
}

/* Holders answer only for the blocked time, so a sum that differs from it by this share is taken apart. */
static const double NOTABLE_DELAY = 0.05;

char *lock_totals(const Timeline *timeline, const ContendedLock *lock)
{
	const Site *total = &lock->total;
	GString *text = g_string_new(NULL);
	SAY(text, ": %u thread%s, %s wait%s, ", total->threads, plural(total->threads), format_count(total->waits).text,
	    plural(total->waits));
	if (total->waited_ns - total->blocked_ns > NOTABLE_DELAY * total->waited_ns)
		SAY(text, "%s blocked, %s waiting for a CPU after that, ", phrase_time(total->blocked_ns).text,
		    phrase_time(total->waited_ns - total->blocked_ns).text);
	SAY(text, "%s of CPU time", phrase_time(total->cpu_ns).text);
	const Lock *facts = timeline_lock(timeline, lock->id);
	if ((lock_holder_is_inferred(facts) || !facts->shows_holder) && lock->holders->len)
		SAY(text, "; its holders are inferred from the wake-ups");
	return g_string_free(text, FALSE);
}

char *lock_site_phrase(const Timeline *timeline, const Site *site)
{
	g_autofree char *place = place_describe_in(timeline->contexts, site->context, site->location);
	if (!site->waits)
		return g_strdup_printf("released in %s", place);
	return g_strdup_printf("taken in %s: %s wait%s, %s", place, format_count(site->waits).text, plural(site->waits),
	                       phrase_time(site->waited_ns).text);
}

char *lock_holder_phrase(const Timeline *timeline, const ContendedLock *lock, const Holder *holder)
{
	GString *text = g_string_new("held in ");
	const Location *location = stack_culprit(timeline->trace, holder->activity.stack ?: STACK_MISSING).location;
	g_autofree char *address = place_describe_in(timeline->contexts, holder->context, location);
	if (place_is_unnamed(location->function))
		g_string_append(text, address);
	else
		say_place(text, timeline, holder->activity.stack);
	if (holder->thread)
		SAY(text, " by thread %s", holder->thread);
	g_string_append(text, holder->state == SPAN_BLOCKED    ? ", which "
	                      : holder->state == SPAN_RUNNABLE ? ", which has no CPU"
	                                                       : "");
	if (holder->state == SPAN_BLOCKED)
		say_activity(text, timeline, &holder->activity);
	SAY(text, ": %s of the blocked time",
	    format_share(MIN(holder->ns, lock->total.blocked_ns), lock->total.blocked_ns).text);
	return g_string_free(text, FALSE);
}

static void clear_topic(void *data)
{
	Topic *topic = data;
	g_free(topic->subject);
	g_free(topic->rest);
	g_ptr_array_unref(topic->details);
}

static GArray *add_section(GArray *sections, const char *heading, bool of_wall_time, const char *if_empty)
{
	GArray *topics = g_array_new(FALSE, FALSE, sizeof(Topic));
	g_array_set_clear_func(topics, clear_topic);
	g_array_append_val(sections, ((Section){ heading, of_wall_time, topics, if_empty }));
	return topics;
}

/* Takes over the strings, and returns the topic's details. */
static GPtrArray *add_topic(GArray *topics, double ns, char *subject, char *rest)
{
	Topic topic = { ns, subject, rest, g_ptr_array_new_with_free_func(g_free) };
	g_array_append_val(topics, topic);
	return topic.details;
}

static bool is_shown(const Timeline *timeline, double ns)
{
	return ns > 0 && ns >= LEAST_SHOWN * (double)timeline_duration_ns(timeline);
}

static char *describe_doing(const Timeline *timeline, const Bottleneck *finding)
{
	const BottleneckPart *part = bottleneck_main_part(finding);
	GString *text = g_string_new(" ");
	if (finding->state == SPAN_BLOCKED)
		say_activity(text, timeline, &part->activity);
	else if (finding->state == SPAN_RUNNABLE)
		g_string_append(text, part->throttled ? "is stopped by a CPU quota" : "waits for a CPU");
	else
		g_string_append(text, 2 * finding->spinning_ns > finding->critical_ns ? "spins" : "runs");
	SAY(text, ", in thread %s", finding->thread);
	return g_string_free(text, FALSE);
}

static void add_lines(GPtrArray *details, const Bottleneck *finding)
{
	g_autoptr(GString) text = g_string_new(NULL);
	for (guint i = 0; finding->lines->len > 1 && i < MIN(finding->lines->len, MAX_DETAILS); i++) {
		const CriticalPlace *line = &g_array_index(finding->lines, CriticalPlace, i);
		if (line->location->line && (double)line->critical_ns >= LEAST_DETAIL * (double)finding->critical_ns)
			SAY(text, "%s%s:%u %s", text->len ? ", " : "lines: ", place_file_name(line->location->file),
			    line->location->line,
			    format_share((double)line->critical_ns, (double)finding->critical_ns).text);
	}
	if (text->len)
		g_ptr_array_add(details, g_strdup(text->str));
}

static void add_waiters(GPtrArray *details, const Timeline *timeline, const Bottleneck *finding)
{
	for (guint i = 0; i < MIN(finding->waiters->len, MAX_DETAILS); i++) {
		const Waiter *waiter = &g_array_index(finding->waiters, Waiter, i);
		if ((waiter->loose && i) || waiter->waited_ns < LEAST_DETAIL * (double)finding->critical_ns)
			continue;
		GString *text = g_string_new(NULL);
		say_waiter(text, timeline, waiter, finding->thread, (double)finding->critical_ns);
		SAY(text, ", %s in all", phrase_time(waiter->waited_ns).text);
		g_ptr_array_add(details, g_string_free(text, FALSE));
	}
}

static void add_call_paths(GArray *topics, const Timeline *timeline, const GArray *findings, guint most)
{
	for (guint i = 0; i < MIN(findings->len, most); i++) {
		const Bottleneck *finding = &g_array_index(findings, Bottleneck, i);
		if (!is_shown(timeline, (double)finding->critical_ns))
			break;
		GPtrArray *details =
			add_topic(topics, (double)finding->critical_ns,
		                  place_describe_in(timeline->contexts, finding->context, finding->location),
		                  describe_doing(timeline, finding));
		char *outline = stack_outline(timeline->contexts, finding->context);
		if (outline)
			g_ptr_array_add(details, outline);
		add_lines(details, finding);
		add_waiters(details, timeline, finding);
	}
}

static void add_functions(GArray *topics, const Bottlenecks *bottlenecks, const GArray *call_paths)
{
	const GArray *functions = bottlenecks->functions;
	/* The same list again says nothing, unless functions gather several call paths. */
	if (functions->len && call_paths->len && call_paths->len < MAX_ROWS &&
	    (double)g_array_index(functions, CriticalPlace, 0).critical_ns <=
	            1.2 * g_array_index(call_paths, Topic, 0).ns)
		return;
	for (guint i = 0; i < MIN(functions->len, MAX_ROWS); i++) {
		const CriticalPlace *function = &g_array_index(functions, CriticalPlace, i);
		if (is_shown(bottlenecks->timeline, (double)function->critical_ns))
			add_topic(topics, (double)function->critical_ns, place_describe(function->location),
			          g_strdup(""));
	}
}

static void add_locks(GArray *topics, const Timeline *timeline, const GArray *locks)
{
	for (guint i = 0; i < MIN(locks->len, MAX_ROWS); i++) {
		const ContendedLock *lock = &g_array_index(locks, ContendedLock, i);
		double ns = lock->total.waited_ns + lock->total.cpu_ns;
		if (!is_shown(timeline, ns))
			break;
		GPtrArray *details = add_topic(topics, ns, lock_title(timeline, lock), lock_totals(timeline, lock));
		for (guint j = 0; j < MIN(lock->sites->len, MAX_ROWS); j++)
			g_ptr_array_add(details, lock_site_phrase(timeline, &g_array_index(lock->sites, Site, j)));
		if (lock->sites->len > MAX_ROWS)
			g_ptr_array_add(details, g_strdup_printf("and in %u more places, which --json lists",
			                                         lock->sites->len - MAX_ROWS));
		for (guint j = 0; j < MIN(lock->holders->len, MAX_DETAILS); j++) {
			const Holder *holder = &g_array_index(lock->holders, Holder, j);
			if (holder->ns >= LEAST_DETAIL * lock->total.blocked_ns)
				g_ptr_array_add(details, lock_holder_phrase(timeline, lock, holder));
		}
	}
}

static void add_spins(GArray *topics, const Timeline *timeline, const GArray *spins)
{
	for (guint i = 0; i < MIN(spins->len, MAX_DETAILS); i++) {
		const Site *site = &g_array_index(spins, Site, i);
		if (is_shown(timeline, site->cpu_ns))
			add_topic(topics, site->waited_ns + site->cpu_ns,
			          place_describe_in(timeline->contexts, site->context, site->location),
			          g_strdup_printf(": %u thread%s", site->threads, plural(site->threads)));
	}
}

static void clear_section(void *section)
{
	g_array_unref(((Section *)section)->topics);
}

GArray *bottlenecks_sections(const Bottlenecks *bottlenecks)
{
	const Timeline *timeline = bottlenecks->timeline;
	GArray *sections = g_array_new(FALSE, FALSE, sizeof(Section));
	g_array_set_clear_func(sections, clear_section);
	GArray *call_paths = add_section(sections, "Critical time by call path", true,
	                                 "No call path is critical for as much as 1% of the time.");
	add_call_paths(call_paths, timeline, bottlenecks->findings, MAX_ROWS);
	add_functions(add_section(sections, "Critical time by function, over all callers and threads", true, NULL),
	              bottlenecks, call_paths);
	add_locks(add_section(sections, "Thread time spent on locks", false, NULL), timeline, bottlenecks->locks);
	add_spins(add_section(sections, "CPU time spent spinning or yielding, which looks like work", false, NULL),
	          timeline, bottlenecks->spins);
	add_call_paths(add_section(sections, "Idle time, which is nobody's fault", true, NULL), timeline,
	               bottlenecks->idle, MAX_DETAILS);
	return sections;
}
