/* Private to findings/: finds the key with the largest sum. All zeroes is an empty vote. */
#pragma once

#include "base/id_table.h"

typedef struct {
	IdTable ids;
	GArray *sums_ns;
	const void *winner;
	double winner_ns;
} Vote;

static inline void vote_clear(Vote *vote)
{
	id_table_clear(&vote->ids);
	g_clear_pointer(&vote->sums_ns, g_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Vote, vote_clear)

/* Returns the key's sum so far. The key is a pointer and a number; `candidate` is what wins with it. */
static inline double vote_add(Vote *vote, const void *key, uint32_t number, const void *candidate, double ns)
{
	vote->sums_ns = vote->sums_ns ? vote->sums_ns : g_array_new(FALSE, TRUE, sizeof(double));
	uint32_t id = id_table_intern(&vote->ids, number, (uintptr_t)key, vote->sums_ns->len + 1);
	g_array_set_size(vote->sums_ns, MAX(id, vote->sums_ns->len));
	double sum_ns = g_array_index(vote->sums_ns, double, id - 1) += ns;
	if (sum_ns > vote->winner_ns) {
		vote->winner = candidate;
		vote->winner_ns = sum_ns;
	}
	return sum_ns;
}
