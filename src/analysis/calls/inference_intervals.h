/*
 * Private to the inference. An interval is a short time on a CPU, from one wait or syscall to the next. Most hold no
 * sample, and a function seen at both ends may well have returned in between. Intervals of about one length between the
 * same two stacks are alike, so the samples that fell into some of them vote on all.
 */
#pragma once

#include "analysis/calls/inference_stacks.h"

enum {
	INTERVAL_VOTES = 32
};

typedef struct {
	/* For each sample, the depth that it shares with the stack before, and with the one after. */
	uint16_t with_before[INTERVAL_VOTES];
	uint16_t with_after[INTERVAL_VOTES];
	uint32_t vote_count;
	uint32_t kept_depth; /* Deeper calls return during the interval. */
} Interval;

typedef struct {
	Stacks *stacks;
	IdTable ids;
	GArray *intervals;
} Intervals;

void intervals_init(Intervals *intervals, Stacks *stacks);
void intervals_clear(Intervals *intervals);

/* NULL if no sample fell into such an interval. */
const Interval *intervals_find(const Intervals *intervals, StackId before, StackId after, int64_t length_ns);

/* How much of an interval is spent in the call at this index, given one side's votes. */
static inline int64_t interval_part_ns(const Interval *interval, const uint16_t *votes, uint32_t index,
                                       int64_t length_ns)
{
	uint16_t inside = 0, level = MIN(index, UINT16_MAX);
	for (int i = 0; i < INTERVAL_VOTES; i++)
		inside += votes[i] > level;
	return inside ? length_ns * inside / interval->vote_count : 0;
}
