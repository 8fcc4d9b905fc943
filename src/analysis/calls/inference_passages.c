#include "analysis/calls/inference_passages.h"

#include "base/units.h"

#include <stdlib.h>

enum {
	MAX_PASSAGES = 1 << 16,
	MAX_LENGTH_PERIODS = 2,
	MIN_VOTES_FOR_RETURN = 3,
};

typedef struct {
	int64_t time_ns;
	StackId stack;
} End;

static uint64_t key_of(const Passages *passages, StackId before, StackId after)
{
	return (uint64_t)stacks_facts(passages->stacks, before)->user_stack << 32 |
	       stacks_facts(passages->stacks, after)->user_stack;
}

static void vote(Passages *passages, End before, StackId sample, End after)
{
	Stacks *stacks = passages->stacks;
	int64_t length_ns = after.time_ns - before.time_ns;
	if (length_ns > MAX_LENGTH_PERIODS * stacks->timeline->sample_period_ns ||
	    stacks_facts(stacks, before.stack)->cut || stacks_facts(stacks, sample)->cut ||
	    stacks_facts(stacks, after.stack)->cut)
		return;

	/* Neighbouring lengths get the vote too, so that a passage a little longer than usual is not left without. */
	uint64_t key = key_of(passages, before.stack, after.stack);
	for (uint32_t size = g_bit_storage(length_ns) - 1; size <= g_bit_storage(length_ns) + 1; size++) {
		uint32_t id = id_table_find(&passages->ids, size, key);
		if (!id && passages->passages->len == MAX_PASSAGES)
			continue;
		if (!id) {
			id = g_array_set_size(passages->passages, passages->passages->len + 1)->len;
			id_table_set(&passages->ids, size, key, id);
		}
		Passage *passage = &g_array_index(passages->passages, Passage, id - 1);
		if (passage->vote_count == PASSAGE_VOTES)
			continue;
		uint32_t with_before =
			stacks_shared_depth(stacks, stacks_facts(stacks, before.stack)->user_stack, sample);
		uint32_t with_after =
			stacks_shared_depth(stacks, sample, stacks_facts(stacks, after.stack)->user_stack);
		passage->with_before[passage->vote_count] = MIN(with_before, UINT16_MAX);
		passage->with_after[passage->vote_count++] = MIN(with_after, UINT16_MAX);
	}
}

static StackId seen_stack(const Span *span)
{
	return span->state == SPAN_RUNNING || span->flags & SPAN_ESTIMATED ? STACK_NONE : span->stack;
}

static void collect_votes(Passages *passages, const Thread *thread)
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
			vote(passages, before, sample->stack, after);
	}
}

static int compare_depths(const void *a, const void *b)
{
	return COMPARE(*(const uint16_t *)a, *(const uint16_t *)b);
}

/* A call has returned if at least half of the samples, and no fewer than a handful, lie outside it. */
static uint32_t kept_depth(const Passage *passage)
{
	if (passage->vote_count < MIN_VOTES_FOR_RETURN)
		return UINT32_MAX;
	uint16_t kept[PASSAGE_VOTES];
	for (uint32_t i = 0; i < passage->vote_count; i++)
		kept[i] = MIN(passage->with_before[i], passage->with_after[i]);
	qsort(kept, passage->vote_count, sizeof *kept, compare_depths);
	return kept[MAX((passage->vote_count + 1) / 2, MIN_VOTES_FOR_RETURN) - 1];
}

void passages_init(Passages *passages, Stacks *stacks)
{
	*passages = (Passages){ stacks, .passages = g_array_new(FALSE, TRUE, sizeof(Passage)) };
	for (ThreadId id = 1; id < stacks->timeline->thread_count; id++)
		if (stacks->timeline->threads[id].selected)
			collect_votes(passages, &stacks->timeline->threads[id]);
	for (guint i = 0; i < passages->passages->len; i++) {
		Passage *passage = &g_array_index(passages->passages, Passage, i);
		passage->kept_depth = kept_depth(passage);
	}
}

void passages_clear(Passages *passages)
{
	id_table_clear(&passages->ids);
	g_array_unref(passages->passages);
}

const Passage *passages_find(const Passages *passages, StackId before, StackId after, int64_t length_ns)
{
	uint32_t id = id_table_find(&passages->ids, g_bit_storage(length_ns), key_of(passages, before, after));
	return id ? &g_array_index(passages->passages, Passage, id - 1) : NULL;
}
