/*
 * Private to the inference. A passage is a short run from one wait or syscall to the next. Most hold no sample, and
 * a function seen at both ends may well have returned in between. Passages of about one length between the same two
 * stacks are alike, so the samples that fell into some of them vote on all.
 */
#pragma once

#include "analysis/calls/inference_stacks.h"

enum {
	PASSAGE_VOTES = 32
};

typedef struct {
	/* For each sample, the depth that it shares with the stack before, and with the one after. */
	uint16_t with_before[PASSAGE_VOTES];
	uint16_t with_after[PASSAGE_VOTES];
	uint32_t vote_count;
	uint32_t kept_depth; /* Deeper calls return during the passage. */
} Passage;

typedef struct {
	Stacks *stacks;
	IdTable ids;
	GArray *passages;
} Passages;

void passages_init(Passages *passages, Stacks *stacks);
void passages_clear(Passages *passages);

/* NULL if no sample fell into such a passage. */
const Passage *passages_find(const Passages *passages, StackId before, StackId after, int64_t length_ns);

/* How much of a passage is spent in the call at this index, given one side's votes. */
static inline int64_t passage_part_ns(const Passage *passage, const uint16_t *votes, uint32_t index, int64_t length_ns)
{
	uint16_t inside = 0, level = MIN(index, UINT16_MAX);
	for (int i = 0; i < PASSAGE_VOTES; i++)
		inside += votes[i] > level;
	return inside ? length_ns * inside / passage->vote_count : 0;
}
