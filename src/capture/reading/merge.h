/*
 * Merges runs of raw events by time. Each run keeps its own order. It is a tournament whose matches are
 * settled without branches, since which CPU comes next cannot be predicted.
 */
#pragma once

#include "capture/bpf/shared.h"

#include <glib.h>

typedef struct {
	const struct raw_event *next;
	const void *end;
} MergeRun;

/* A rank is a time above the index of its run. */
typedef struct {
	MergeRun *runs;
	uint64_t *losers; /* The rank that lost at each match. Match 1 is the final, and n is fed by 2n and 2n + 1. */
	uint64_t winner;
	uint64_t origin_ns;
	uint32_t size;
} Merge;

enum {
	MERGE_INDEX_BITS = 14,
	MERGE_PREFETCH_BYTES = 256,
};
#define MERGE_END UINT64_MAX

/* `runs` holds GByteArrays, like the `events` of a Batch. */
Merge merge_begin(const GPtrArray *runs);
void merge_clear(Merge *merge);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Merge, merge_clear)

/* A rank has room for 13 days, which no round spans. */
static inline uint64_t merge_rank(const Merge *merge, uint32_t index)
{
	const MergeRun *run = &merge->runs[index];
	if (run->next == run->end)
		return MERGE_END;
	int64_t since_ns = (int64_t)(run->next->time_ns - merge->origin_ns);
	return (uint64_t)CLAMP(since_ns, 0, (int64_t)(MERGE_END >> MERGE_INDEX_BITS) - 1) << MERGE_INDEX_BITS | index;
}

/* NULL at the end. */
static inline const struct raw_event *merge_next(Merge *merge)
{
	if (merge->winner == MERGE_END)
		return NULL;
	uint32_t index = merge->winner & ((1 << MERGE_INDEX_BITS) - 1);
	const struct raw_event *event = merge->runs[index].next;
	merge->runs[index].next = (const void *)((const uint64_t *)event + event->words);
	__builtin_prefetch((const char *)event + MERGE_PREFETCH_BYTES);

	uint64_t rank = merge_rank(merge, index), *losers = merge->losers;
	for (uint32_t match = (merge->size + index) / 2; match; match /= 2) {
		uint64_t rival = losers[match], winner = MIN(rank, rival);
		losers[match] = rank ^ rival ^ winner;
		rank = winner;
	}
	merge->winner = rank;
	return event;
}
