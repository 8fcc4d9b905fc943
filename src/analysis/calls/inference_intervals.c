#include "analysis/calls/inference_intervals.h"

#include "analysis/calls/thresholds.h"

#include <stdlib.h>

enum {
	MAX_INTERVALS = 1 << 16
};

typedef struct {
	int64_t time_ns;
	StackId stack;
} End;

static uint64_t key_of(const Intervals *intervals, StackId before, StackId after)
{
	return (uint64_t)stacks_facts(intervals->stacks, before)->user_stack << 32 |
	       stacks_facts(intervals->stacks, after)->user_stack;
}

static void vote(Intervals *intervals, End before, StackId sample, End after)
{
	Stacks *stacks = intervals->stacks;
	int64_t length_ns = after.time_ns - before.time_ns;
	if (length_ns > MAX_INTERVAL_PERIODS * stacks->timeline->sample_period_ns ||
	    stacks_facts(stacks, before.stack)->cut || stacks_facts(stacks, sample)->cut ||
	    stacks_facts(stacks, after.stack)->cut)
		return;

	/* Neighbouring lengths get the vote too, so that an interval a little longer than usual is not left without. */
	uint64_t key = key_of(intervals, before.stack, after.stack);
	for (uint32_t size = g_bit_storage(length_ns) - 1; size <= g_bit_storage(length_ns) + 1; size++) {
		uint32_t id = id_table_find(&intervals->ids, size, key);
		if (!id && intervals->intervals->len == MAX_INTERVALS)
			continue;
		if (!id) {
			id = g_array_set_size(intervals->intervals, intervals->intervals->len + 1)->len;
			id_table_set(&intervals->ids, size, key, id);
		}
		Interval *interval = &g_array_index(intervals->intervals, Interval, id - 1);
		if (interval->vote_count == INTERVAL_VOTES)
			continue;
		uint32_t with_before =
			stacks_shared_depth(stacks, stacks_facts(stacks, before.stack)->user_stack, sample);
		uint32_t with_after =
			stacks_shared_depth(stacks, sample, stacks_facts(stacks, after.stack)->user_stack);
		interval->with_before[interval->vote_count] = MIN(with_before, UINT16_MAX);
		interval->with_after[interval->vote_count++] = MIN(with_after, UINT16_MAX);
	}
}

static StackId seen_stack(const Span *span)
{
	return span->state == SPAN_RUNNING || span->flags & SPAN_ESTIMATED ? STACK_NONE : span->stack;
}

static void collect_votes(Intervals *intervals, const Thread *thread)
{
	const Span *span = thread->spans, *last = span + thread->span_count - 1;
	uint32_t next = 0;
	for (const Sample *sample = thread->samples; sample < thread->samples + thread->sample_count; sample++) {
		while (span < last && span_end_ns(span) <= sample->time_ns)
			span++;
		while (next < thread->sighting_count && thread->sightings[next].time_ns <= sample->time_ns)
			next++;
		if (span->state != SPAN_RUNNING)
			continue;

		End before = { span->start_ns, span > thread->spans ? seen_stack(span - 1) : STACK_NONE };
		End after = { span_end_ns(span), span < last ? seen_stack(span + 1) : STACK_NONE };
		if (next && thread->sightings[next - 1].time_ns >= before.time_ns)
			before = (End){ thread->sightings[next - 1].time_ns, thread->sightings[next - 1].stack };
		const Sighting *coming = next < thread->sighting_count ? &thread->sightings[next] : NULL;
		if (coming && coming->time_ns <= after.time_ns)
			after = (End){ coming->time_ns, coming->after_thinning ? STACK_NONE : coming->stack };
		if (before.stack && after.stack)
			vote(intervals, before, sample->stack, after);
	}
}

static int compare_depths(const void *a, const void *b)
{
	return COMPARE(*(const uint16_t *)a, *(const uint16_t *)b);
}

/* A call has returned if at least half of the samples, and no fewer than a handful, lie outside it. */
static uint32_t kept_depth(const Interval *interval)
{
	if (interval->vote_count < MIN_VOTES_FOR_RETURN)
		return UINT32_MAX;
	uint16_t kept[INTERVAL_VOTES];
	for (uint32_t i = 0; i < interval->vote_count; i++)
		kept[i] = MIN(interval->with_before[i], interval->with_after[i]);
	qsort(kept, interval->vote_count, sizeof *kept, compare_depths);
	return kept[MAX((interval->vote_count + 1) / 2, MIN_VOTES_FOR_RETURN) - 1];
}

void intervals_init(Intervals *intervals, Stacks *stacks)
{
	*intervals = (Intervals){ stacks, .intervals = g_array_new(FALSE, TRUE, sizeof(Interval)) };
	for (ThreadId id = 1; id < stacks->timeline->thread_count; id++)
		if (stacks->timeline->threads[id].selected)
			collect_votes(intervals, &stacks->timeline->threads[id]);
	for (guint i = 0; i < intervals->intervals->len; i++) {
		Interval *interval = &g_array_index(intervals->intervals, Interval, i);
		interval->kept_depth = kept_depth(interval);
	}
}

void intervals_clear(Intervals *intervals)
{
	id_table_clear(&intervals->ids);
	g_array_unref(intervals->intervals);
}

const Interval *intervals_find(const Intervals *intervals, StackId before, StackId after, int64_t length_ns)
{
	uint32_t id = id_table_find(&intervals->ids, g_bit_storage(length_ns), key_of(intervals, before, after));
	return id ? &g_array_index(intervals->intervals, Interval, id - 1) : NULL;
}
