/* Inferred calls and time, summed by calling context. */
#pragma once

#include "analysis/calls/inference.h"
#include "analysis/calls/latency_histogram.h"

typedef struct {
	uint64_t calls;
	CallDoubt doubt;     /* About `calls` and the lengths of calls. The sums of time hold regardless. */
	Durations durations; /* Without calls that the window cuts, unless there are no others. */
	int64_t p50_ns, p99_ns, max_ns;

	/* These include callees. */
	int64_t total_ns; /* Unbiased. */
	int64_t state_ns[SPAN_STATE_COUNT];
	int64_t low_ns, high_ns;
	int64_t conservative_ns, aggressive_ns; /* As IntroPerf defines them. */

	int64_t self_ns;
	int64_t self_conservative_ns, self_aggressive_ns;

	/* Of a function of the program's own: its self time and that of the system code that it calls. */
	int64_t own_state_ns[SPAN_STATE_COUNT];
	int64_t own_following_ns; /* The blocked part that another thread of the target ended, or that never ended. */

	uint32_t threads;
	int64_t thread_life_ns; /* Summed over those threads. */
} ContextLatency;

typedef struct {
	ContextLatency *contexts; /* By ContextId. The root holds the time of all threads. */
	uint32_t count;
	int64_t (*stack_ns)[SPAN_STATE_COUNT]; /* By StackId. */
} LatencyTable;

void latency_table_fill(LatencyTable *table, const Timeline *timeline);
void latency_table_clear(LatencyTable *table);

/* All zeroes for a context that the tree gained later. */
const ContextLatency *latency_table_get(const LatencyTable *table, ContextId context);

static inline int64_t states_sum_ns(const int64_t state_ns[SPAN_STATE_COUNT])
{
	return state_ns[SPAN_RUNNING] + state_ns[SPAN_RUNNABLE] + state_ns[SPAN_BLOCKED];
}

static inline SpanState states_largest(const int64_t state_ns[SPAN_STATE_COUNT])
{
	SpanState state = ABS(state_ns[SPAN_BLOCKED]) > ABS(state_ns[SPAN_RUNNING]) ? SPAN_BLOCKED : SPAN_RUNNING;
	return ABS(state_ns[SPAN_RUNNABLE]) > ABS(state_ns[state]) ? SPAN_RUNNABLE : state;
}
