/* Serial phases, waits that hold everybody up, and the places where an idle program waits. */
#include "base/units.h"
#include "findings/summary.h"
#include "timeline/places.h"

/* Shares of the window. */
static const double LEAST_BOTTLENECK = 0.05;
static const double MAJOR_BOTTLENECK = 0.1;
static const double LEAST_IDLE = 0.2;

/* A waiter is named if it waited through this much of the finding. */
static const double LEAST_WAITING = 0.1;

enum {
	MAX_WAITERS_NAMED = 2,
	FEWEST_SAMPLES = 5,
};

typedef enum {
	BLOCKER_RUNNING,
	BLOCKER_TIMER,
	BLOCKER_DISK,
	BLOCKER_OTHER_WAIT,
	BLOCKER_COUNT,
	BLOCKER_NONE, /* Told elsewhere: spinning, and waiting for a CPU. */
} Blocker;

typedef struct {
	const Bottleneck *finding;
	const BottleneckPart *part;
} Source;

static Blocker blocker_of(const Bottleneck *finding, const BottleneckPart *part)
{
	if (finding->state != SPAN_BLOCKED)
		return finding->state == SPAN_RUNNING && !part->spinning ? BLOCKER_RUNNING : BLOCKER_NONE;
	if (part->activity.target == WAIT_FOR_DISK || part->activity.target == WAIT_FOR_PAGE_FAULT)
		return BLOCKER_DISK;
	return part->activity.target == WAIT_FOR_TIMER ? BLOCKER_TIMER : BLOCKER_OTHER_WAIT;
}

/* The items' sources are in `sources`. */
static GArray *roll_up(const Summary *summary, const GArray *findings, Blocker blocker, double least_ns,
                       GArray *sources)
{
	for (guint i = 0; i < findings->len; i++) {
		const Bottleneck *finding = &g_array_index(findings, Bottleneck, i);
		for (guint j = 0; j < finding->parts->len; j++) {
			Source source = { finding, &g_array_index(finding->parts, BottleneckPart, j) };
			/* A running stack that no sample showed is only a guess from the waits around it. */
			bool guessed =
				blocker == BLOCKER_RUNNING && summary->trust.has_samples && !source.part->sampled;
			if (blocker_of(finding, source.part) == blocker && !guessed)
				g_array_append_val(sources, source);
		}
	}
	bool blind = blocker == BLOCKER_RUNNING && !summary->trust.has_samples;
	g_autoptr(GArray) items = g_array_new(FALSE, FALSE, sizeof(RollupItem));
	for (guint i = 0; i < sources->len; i++) {
		const Source *source = &g_array_index(sources, Source, i);
		RollupItem item = { blind ? STACK_MISSING : source->part->activity.stack, source->finding->thread,
			            (double)source->part->ns, source };
		g_array_append_val(items, item);
	}
	return rollup_gather(summary->timeline, items, least_ns);
}

static void merge_waiter(GArray *waiters, IdTable *ids, Waiter waiter)
{
	uint32_t who = id_table_intern(ids, UINT32_MAX, (uintptr_t)waiter.thread, ids->count + 1);
	uint32_t id = id_table_intern(ids, who << 8 | waiter.mechanism << 1 | waiter.spinning,
	                              (uintptr_t)waiter.location->function, waiters->len + 1);
	if (id > waiters->len) {
		g_array_append_val(waiters, waiter);
		return;
	}
	Waiter *known = &g_array_index(waiters, Waiter, id - 1);
	known->waited_ns += waiter.waited_ns;
	known->threads = MAX(known->threads, waiter.threads);
}

static int compare_waiters(const void *left, const void *right)
{
	const Waiter *a = left, *b = right;
	return COMPARE(b->waited_ns, a->waited_ns) ?: strcmp(a->location->function, b->location->function);
}

/* Those worth naming, ranked. */
static GArray *find_waiters(const Rollup *rollup)
{
	GArray *waiters = g_array_new(FALSE, FALSE, sizeof(Waiter));
	g_auto(IdTable) ids = { 0 };
	for (guint i = 0; i < rollup->items->len; i++) {
		const Source *source = g_array_index(rollup->items, RollupItem, i).source;
		for (guint j = 0; j < source->finding->waiters->len; j++) {
			Waiter waiter = g_array_index(source->finding->waiters, Waiter, j);
			waiter.waited_ns *= (double)source->part->ns / (double)source->finding->critical_ns;
			if (!waiter.loose)
				merge_waiter(waiters, &ids, waiter);
		}
	}
	g_array_sort(waiters, compare_waiters);
	guint kept = 0;
	while (kept < MIN(waiters->len, MAX_WAITERS_NAMED) &&
	       g_array_index(waiters, Waiter, kept).waited_ns >= LEAST_WAITING * rollup->ns)
		kept++;
	return g_array_set_size(waiters, kept);
}

static GString *begin_sentence(const Summary *summary, const Rollup *rollup)
{
	g_autofree char *subject = phrase_rollup(summary->timeline, rollup, summary->trust.names_differ);
	return g_string_new(subject);
}

static void add_finding(Summary *summary, const Rollup *rollup, Finding finding)
{
	bool named = rollup->kind != ROLLUP_THREAD;
	finding.weight_ns = (int64_t)(rollup->kind == ROLLUP_REST ? rollup->ns / 2 : rollup->ns);
	finding.context = named ? rollup->context : CONTEXT_ROOT;
	finding.location = named ? rollup->location : NULL;
	finding.thread = rollup->thread;
	finding.command = summary_command(summary, "bottlenecks", NULL);
	summary_add(summary, finding);
}

static const Activity *main_activity(const Rollup *rollup)
{
	return &((const Source *)g_array_index(rollup->items, RollupItem, 0).source)->part->activity;
}

static void add_bottleneck(Summary *summary, const Rollup *rollup, Blocker blocker)
{
	const Timeline *timeline = summary->timeline;
	const Bottlenecks *bottlenecks = summary->bottlenecks;
	g_autoptr(GArray) waiters = find_waiters(rollup);
	bool stalls_others = waiters->len || bottlenecks->parallelism.usual > 1;
	/* In a program that never runs in parallel, running alone is no news. */
	if (blocker == BLOCKER_RUNNING && !stalls_others)
		return;
	/* Nor is a little of it, spread over the program. */
	bool major = rollup->ns >= MAJOR_BOTTLENECK * (double)timeline_duration_ns(timeline);
	if (blocker == BLOCKER_RUNNING && !major && rollup->kind != ROLLUP_FUNCTION)
		return;

	GString *text = begin_sentence(summary, rollup);
	g_autofree char *cost = phrase_cost(timeline, rollup->ns);
	if (blocker != BLOCKER_RUNNING) {
		g_autofree char *wait = phrase_wait(timeline, main_activity(rollup));
		g_string_append_printf(text, " %s for %s%s.", wait, cost,
		                       summary->trust.threads > 1 ? ", while no other thread is at work" : "");
	} else {
		g_string_append_printf(text, " runs %s for %s",
		                       bottlenecks->threshold > 2 ? "with most threads idle" : "alone", cost);
		g_autofree char *inside = phrase_inside(rollup);
		g_string_append_printf(text, "%s.", inside);
	}
	for (guint i = 0; i < waiters->len; i++) {
		g_autofree char *waiter =
			phrase_waiter(timeline, &g_array_index(waiters, Waiter, i), rollup->thread, rollup->ns);
		g_string_append_printf(text, "%s%s%s", i ? ", and " : " Meanwhile ", waiter,
		                       i + 1 < waiters->len ? "" : ".");
	}
	add_finding(summary, rollup,
	            (Finding){ .kind = FINDING_BOTTLENECK,
	                       .sentence = g_string_free(text, FALSE),
	                       .state = span_state_name(blocker == BLOCKER_RUNNING ? SPAN_RUNNING : SPAN_BLOCKED),
	                       .stalls_others = stalls_others && major,
	                       .blocks_lock =
	                               waiters->len && wait_is_for_lock(g_array_index(waiters, Waiter, 0).mechanism) });
}

static void add_idle(Summary *summary, const Rollup *rollup)
{
	const Timeline *timeline = summary->timeline;
	GString *text = begin_sentence(summary, rollup);
	g_autofree char *wait = phrase_wait(timeline, main_activity(rollup));
	g_autofree char *cost = phrase_cost(timeline, rollup->ns);
	g_string_append_printf(text, " %s for %s%s", wait, cost,
	                       timeline->has_wakers ? ". The program has nothing to do in that time."
	                                            : ", while no thread runs.");
	add_finding(summary, rollup,
	            (Finding){ .kind = FINDING_IDLE,
	                       .sentence = g_string_free(text, FALSE),
	                       .state = span_state_name(SPAN_BLOCKED) });
}

void findings_from_bottlenecks(Summary *summary)
{
	const Timeline *timeline = summary->timeline;
	if (!timeline->has_schedule)
		return;
	double duration_ns = (double)timeline_duration_ns(timeline);
	for (Blocker blocker = 0; blocker < BLOCKER_COUNT; blocker++) {
		double least_ns =
			MAX(LEAST_BOTTLENECK * duration_ns,
		            blocker == BLOCKER_RUNNING ? FEWEST_SAMPLES * (double)timeline->sample_period_ns : 0);
		g_autoptr(GArray) sources = g_array_new(FALSE, FALSE, sizeof(Source));
		g_autoptr(GArray) critical =
			roll_up(summary, summary->bottlenecks->findings, blocker, least_ns, sources);
		for (guint i = 0; i < critical->len; i++)
			add_bottleneck(summary, &g_array_index(critical, Rollup, i), blocker);

		if (blocker == BLOCKER_RUNNING || summary->hang)
			continue;
		g_autoptr(GArray) idle_sources = g_array_new(FALSE, FALSE, sizeof(Source));
		g_autoptr(GArray) idle =
			roll_up(summary, summary->bottlenecks->idle, blocker, LEAST_IDLE * duration_ns, idle_sources);
		for (guint i = 0; i < idle->len; i++)
			add_idle(summary, &g_array_index(idle, Rollup, i));
	}
}
