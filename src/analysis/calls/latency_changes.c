/* What differs from the baseline, charged to the program's own functions. */
#include "analysis/calls/latency.h"

#include "analysis/calls/thresholds.h"

#include <math.h>

typedef struct {
	const ContextLatency *before, *after;
	int64_t period_ns;
} Pair;

static Pair pair_of(const Latency *latency, ContextId context)
{
	return (Pair){ latency_table_get(&latency->baseline, context), latency_table_get(&latency->table, context),
		       MAX(latency->timeline->sample_period_ns, latency->options.baseline->sample_period_ns) };
}

static bool is_real(const Latency *latency, Pair pair, int64_t before_ns, int64_t after_ns)
{
	int64_t run_ns =
		MIN(MAX(timeline_duration_ns(latency->timeline), timeline_duration_ns(latency->options.baseline)),
	            MAX(latency->total_ns, latency->baseline_total_ns));
	int64_t running_ns = pair.before->own_state_ns[SPAN_RUNNING] + pair.after->own_state_ns[SPAN_RUNNING];
	double error_ns = sqrt((double)running_ns * (double)pair.period_ns);
	double difference_ns = fabs((double)(after_ns - before_ns));
	return difference_ns > MIN_RELATIVE * (double)MIN(before_ns, after_ns) &&
	       difference_ns > MIN_SHARE_OF_RUN * (double)run_ns && difference_ns > MIN_STANDARD_ERRORS * error_ns &&
	       difference_ns >= (double)latency->options.min_ns;
}

static bool is_plainly_longer(const ContextLatency *longer, const ContextLatency *shorter, int64_t period_ns)
{
	return !longer->doubt && shorter->doubt == DOUBT_SHORT && longer->p50_ns >= 2 * MAX(period_ns, shorter->p50_ns);
}

static ChangeKind classify(Pair pair, int64_t before_ns, int64_t after_ns)
{
	const ContextLatency *before = pair.before, *after = pair.after;
	bool grew = after_ns > before_ns;
	if (!before->total_ns && !before->calls)
		return CHANGE_NEW;
	if (!after->total_ns && !after->calls)
		return CHANGE_GONE;
	if (is_plainly_longer(grew ? after : before, grew ? before : after, pair.period_ns))
		return grew ? CHANGE_SLOWER_CALLS : CHANGE_FASTER_CALLS;
	if (before->doubt || after->doubt)
		return CHANGE_UNCLEAR;

	/* Time is calls times length, so the logarithms of the two ratios add up to that of the whole. */
	double whole = log((double)MAX(after_ns, 1) / (double)MAX(before_ns, 1));
	double by_calls = log((double)after->calls / (double)before->calls) / whole;
	if (by_calls >= MAIN_FACTOR_SHARE)
		return grew ? CHANGE_MORE_CALLS : CHANGE_FEWER_CALLS;
	if (by_calls <= 1 - MAIN_FACTOR_SHARE)
		return grew ? CHANGE_SLOWER_CALLS : CHANGE_FASTER_CALLS;
	return grew ? CHANGE_MORE_AND_SLOWER : CHANGE_FEWER_AND_FASTER;
}

static bool fills_time(const ContextLatency *sums)
{
	int64_t waiting_ns = sums->own_state_ns[SPAN_BLOCKED] + sums->own_state_ns[SPAN_RUNNABLE];
	return sums->threads && states_largest(sums->own_state_ns) == SPAN_BLOCKED &&
	       (double)waiting_ns >= IDLE_SHARE * (double)sums->thread_life_ns;
}

static int64_t own_growth_ns(Pair pair)
{
	return states_sum_ns(pair.after->own_state_ns) - states_sum_ns(pair.before->own_state_ns);
}

/* The part of a difference that a slowdown elsewhere would bring about: a join, an idle pool, a heartbeat. */
static int64_t passive_ns(Pair pair, const LatencyChange *change)
{
	bool same_calls = change->kind == CHANGE_SLOWER_CALLS || change->kind == CHANGE_FASTER_CALLS;
	bool waits_changed = same_calls && pair.after->calls > 2 * (uint64_t)pair.after->threads;
	if (fills_time(pair.before) && fills_time(pair.after) && !waits_changed)
		return pair.after->own_state_ns[SPAN_BLOCKED] - pair.before->own_state_ns[SPAN_BLOCKED];
	return pair.after->own_following_ns - pair.before->own_following_ns;
}

static LatencyChange describe_change(Pair pair, ContextId context, bool follows)
{
	LatencyChange change = { .context = context, .follows = follows };
	int64_t delta_ns[SPAN_STATE_COUNT] = { 0 };
	for (int state = 0; state < SPAN_STATE_COUNT; state++) {
		if (state == SPAN_RUNNABLE && !follows)
			continue;
		change.before_ns += pair.before->own_state_ns[state];
		change.after_ns += pair.after->own_state_ns[state];
		delta_ns[state] = pair.after->own_state_ns[state] - pair.before->own_state_ns[state];
	}
	change.state = states_largest(delta_ns);
	change.caused_ns = follows ? 0 : change.after_ns - change.before_ns;
	change.kind = classify(pair, change.before_ns, change.after_ns);
	return change;
}

static int compare_changes(const void *left, const void *right, void *tree)
{
	const LatencyChange *a = left, *b = right;
	return COMPARE(b->caused_ns, a->caused_ns) ?: COMPARE(b->after_ns - b->before_ns, a->after_ns - a->before_ns)
	               ?: context_compare(tree, a->context, b->context);
}

/* Of all time that is not passive, waiting for a CPU and small differences included. */
static int64_t net_growth_ns(const Latency *latency)
{
	int64_t growth_ns = 0;
	for (ContextId id = 1; id < context_count(latency->timeline->contexts); id++) {
		Pair pair = pair_of(latency, id);
		if (!fills_time(pair.before) || !fills_time(pair.after))
			growth_ns +=
				own_growth_ns(pair) - (pair.after->own_following_ns - pair.before->own_following_ns);
	}
	return growth_ns;
}

/* A passive difference is excused if the active ones in its direction could explain half of each thread's part. */
static void excuse_waits(const Latency *latency, GArray *changes)
{
	int64_t active_ns[2] = { 0 }; /* Saved, and caused. */

	for (guint i = 0; i < changes->len; i++) {
		const LatencyChange *change = &g_array_index(changes, LatencyChange, i);
		int64_t ns =
			change->follows ? 0 : change->caused_ns - passive_ns(pair_of(latency, change->context), change);
		active_ns[ns > 0] += ABS(ns);
	}
	int64_t net_ns = net_growth_ns(latency);
	active_ns[net_ns > 0] = MAX(active_ns[net_ns > 0], ABS(net_ns));

	for (guint i = 0; i < changes->len; i++) {
		LatencyChange *change = &g_array_index(changes, LatencyChange, i);
		Pair pair = pair_of(latency, change->context);
		int64_t ns = passive_ns(pair, change);
		/* An idle thread that queues less for a CPU sleeps more, and that needs no explanation. */
		int64_t unexplained_ns = fills_time(pair.before) && fills_time(pair.after) ? own_growth_ns(pair) : ns;
		uint32_t threads = MAX(1, MAX(pair.before->threads, pair.after->threads));
		if (change->follows || 2 * active_ns[unexplained_ns > 0] < ABS(unexplained_ns) / threads)
			continue;
		change->caused_ns -= ns;
		if (!is_real(latency, pair, change->before_ns, change->before_ns + change->caused_ns))
			*change = describe_change(pair, change->context, true);
	}
}

GArray *latency_find_changes(const Latency *latency)
{
	GArray *changes = g_array_new(FALSE, FALSE, sizeof(LatencyChange));
	if (!latency->options.baseline)
		return changes;
	ContextTree *tree = latency->timeline->contexts;
	for (ContextId id = 1; id < context_count(tree); id++) {
		if (!latency->included[id] || context_get(tree, id)->culprit != id)
			continue;
		Pair pair = pair_of(latency, id);
		LatencyChange change = describe_change(pair, id, false);
		if (!is_real(latency, pair, change.before_ns, change.after_ns))
			change = describe_change(pair, id, true);
		if (is_real(latency, pair, change.before_ns, change.after_ns))
			g_array_append_val(changes, change);
	}
	excuse_waits(latency, changes);
	g_array_sort_with_data(changes, compare_changes, tree);
	return changes;
}
