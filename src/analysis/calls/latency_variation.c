#include "analysis/calls/latency_variation.h"

#include "analysis/calls/inference.h"
#include "analysis/calls/latency_histogram.h"
#include "analysis/calls/thresholds.h"
#include "timeline/waits.h"

enum {
	MAX_VARIATIONS = 2
};

typedef struct {
	Durations busy;          /* Each call's length, less its excused time. */
	Durations waiting;       /* Those of them that are mostly one wait. */
	int64_t excused_ns;      /* Of the open call. */
	int64_t longest_wait_ns; /* Likewise, among the others. */
	CallEvidence evidence;
	ContextId parent;
	bool own;
} Tally;

typedef struct {
	const Timeline *timeline;
	GArray *tallies; /* By context. */
} Finder;

static Tally *tally_of(Finder *finder, ContextId context)
{
	while (finder->tallies->len <= context) {
		const Context *added = context_get(finder->timeline->contexts, finder->tallies->len);
		g_array_append_vals(finder->tallies, &(Tally){ .parent = added->parent, .own = added->own }, 1);
	}
	return &g_array_index(finder->tallies, Tally, context);
}

static bool awaits_work(Finder *finder, const InferredTime *time)
{
	const Wait *wait = span_wait(finder->timeline, time->span);
	return wait->purpose != PURPOSE_STALL && !(wait->purpose == PURPOSE_SLEEP && wait->mechanism == WAIT_SLEEP);
}

static void note_time(const InferredTime *time, void *data)
{
	Finder *finder = data;
	if (!time->state_ns[SPAN_BLOCKED] && !time->state_ns[SPAN_RUNNABLE])
		return;
	Tally *tally = tally_of(finder, time->context);
	if (!time->span)
		tally = tally_of(finder, tally->parent);
	tally->excused_ns += time->state_ns[SPAN_RUNNABLE];
	if (time->state_ns[SPAN_BLOCKED] && (!time->span || awaits_work(finder, time)))
		tally->excused_ns += time->state_ns[SPAN_BLOCKED];
	else
		tally->longest_wait_ns = MAX(tally->longest_wait_ns, time->state_ns[SPAN_BLOCKED]);
}

static void note_call(const InferredCall *call, void *data)
{
	Tally *tally = tally_of(data, call->context);
	if (tally->own && !(call->flags & CALL_CUT_BY_WINDOW)) {
		int64_t busy_ns = MAX(0, call->end_ns - call->start_ns - tally->excused_ns);
		durations_add(&tally->busy, busy_ns);
		if (2 * tally->longest_wait_ns > busy_ns)
			durations_add(&tally->waiting, busy_ns);
		call_evidence_add(&tally->evidence, call->flags);
	}
	Tally *caller = tally_of(data, tally->parent);
	caller->excused_ns += tally->excused_ns;
	caller->longest_wait_ns = MAX(caller->longest_wait_ns, tally->longest_wait_ns);
	tally->excused_ns = tally->longest_wait_ns = 0;
}

/* The excess is 0 unless the variation is real and matters. */
static Variation judge(const Timeline *timeline, const Tally *tally, ContextId context)
{
	const Durations *busy = &tally->busy;
	if (busy->count < MIN_CALLS)
		return (Variation){ 0 };
	Variation variation = { context, busy->count, .usual_ns = durations_quantile(busy, 0.5) };
	variation.counted = !inference_doubt(&tally->evidence, false);
	int64_t limit_ns =
		MAX(SLOW_FACTOR * variation.usual_ns,
	            variation.usual_ns + SLOW_PERIODS * MAX(timeline->sample_period_ns, LEAST_SLOW_PERIOD_NS));
	if (!variation.counted || 100 * tally->evidence.barely_apart > MAX_BARELY_APART_PERCENT * busy->count)
		limit_ns = MAX(limit_ns, MERGED_FACTOR * durations_quantile(busy, 0.75));

	/* Quick calls that run together are no slow call. A long wait is, wherever it falls. */
	bool are_batches = !variation.counted || call_evidence_is_of_batches(&tally->evidence);
	DurationSum slow = durations_between(are_batches ? &tally->waiting : busy, limit_ns, INT64_MAX);
	int64_t excess_ns = slow.total_ns - (int64_t)slow.count * variation.usual_ns;
	if (slow.count < MIN_SLOW_CALLS ||
	    (double)excess_ns < MIN_EXCESS_OF_FUNCTION * (double)durations_between(busy, 0, INT64_MAX).total_ns ||
	    (double)excess_ns < MIN_EXCESS_OF_RUN * (double)timeline_duration_ns(timeline))
		return (Variation){ 0 };
	variation.slow_calls = slow.count;
	variation.slow_ns = durations_quantile(busy, 1 - (double)slow.count / 2 / (double)busy->count);
	variation.excess_ns = excess_ns;
	return variation;
}

static bool is_inside(const ContextTree *tree, ContextId inner, ContextId outer)
{
	while (inner > outer)
		inner = context_get(tree, inner)->parent;
	return inner == outer;
}

static int compare_excess(const void *left, const void *right, void *tree)
{
	const Variation *a = left, *b = right;
	return COMPARE(b->excess_ns, a->excess_ns) ?: context_compare(tree, a->context, b->context);
}

static bool repeats_one_of(const ContextTree *tree, const GArray *chosen, ContextId context)
{
	for (guint i = 0; i < chosen->len; i++) {
		ContextId other = g_array_index(chosen, Variation, i).context;
		if (is_inside(tree, context, other) || is_inside(tree, other, context) ||
		    context_get(tree, context)->name == context_get(tree, other)->name)
			return true;
	}
	return false;
}

static GArray *choose(const ContextTree *tree, const GArray *ranked)
{
	GArray *chosen = g_array_new(FALSE, FALSE, sizeof(Variation));
	const Variation *first = (const Variation *)ranked->data;
	for (guint i = 0; i < ranked->len && chosen->len < MAX_VARIATIONS; i++) {
		if (repeats_one_of(tree, chosen, first[i].context))
			continue;
		const Variation *best = &first[i];
		for (guint j = i + 1;
		     j < ranked->len && (double)first[j].excess_ns >= CALLEE_SHARE * (double)first[i].excess_ns; j++)
			if (is_inside(tree, first[j].context, best->context))
				best = &first[j];
		if (!repeats_one_of(tree, chosen, best->context))
			g_array_append_val(chosen, *best);
	}
	return chosen;
}

static void *find_variations(void *data)
{
	const Timeline *timeline = data;
	g_autoptr(GArray) tallies = g_array_new(FALSE, FALSE, sizeof(Tally));
	Finder finder = { timeline, tallies };
	inference_visit(timeline, &(InferenceVisitor){ .call = note_call, .time = note_time, .data = &finder });

	g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(Variation));
	for (ContextId id = 1; id < tallies->len; id++) {
		Variation variation = judge(timeline, tally_of(&finder, id), id);
		if (variation.excess_ns)
			g_array_append_val(found, variation);
		durations_clear(&tally_of(&finder, id)->busy);
		durations_clear(&tally_of(&finder, id)->waiting);
	}
	g_array_sort_with_data(found, compare_excess, timeline->contexts);
	return choose(timeline->contexts, found);
}

/* Analyses change nothing but the context tree and the table of stacks, so the thread has its own of those. */
struct VariationSearch {
	ContextTree *shared_contexts;
	Trace trace;
	Timeline timeline;
	GThread *thread;
};

VariationSearch *variation_search_start(const Timeline *timeline)
{
	VariationSearch *search = g_new(VariationSearch, 1);
	*search = (VariationSearch){ timeline->contexts, *timeline->trace, *timeline, NULL };
	search->trace.stacks = g_array_copy(timeline->trace->stacks);
	search->timeline.trace = &search->trace;
	search->timeline.contexts = context_tree_new();
	search->thread = g_thread_new("variations", find_variations, &search->timeline);
	return search;
}

GArray *variation_search_finish(VariationSearch *search)
{
	GArray *variations = g_thread_join(search->thread);
	for (guint i = 0; i < variations->len; i++) {
		Variation *variation = &g_array_index(variations, Variation, i);
		variation->context =
			context_copy(search->shared_contexts, search->timeline.contexts, variation->context);
	}
	context_tree_free(search->timeline.contexts);
	g_array_unref(search->trace.stacks);
	g_free(search);
	return variations;
}
