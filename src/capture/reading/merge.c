#include "capture/reading/merge.h"

G_STATIC_ASSERT(TRACE_MAX_CPUS < 1 << MERGE_INDEX_BITS);

/* Returns the rank that wins the match. */
static uint64_t play(Merge *merge, uint32_t match)
{
	if (match >= merge->size)
		return merge_rank(merge, match - merge->size);
	uint64_t left = play(merge, 2 * match), right = play(merge, 2 * match + 1);
	merge->losers[match] = MAX(left, right);
	return MIN(left, right);
}

Merge merge_begin(const GPtrArray *runs)
{
	/* With a power of two, every event plays the same number of matches. */
	guint count = 0;
	for (guint i = 0; i < runs->len; i++)
		count += ((const GByteArray *)runs->pdata[i])->len > 0;
	uint32_t size = count > 1 ? 1U << g_bit_storage(count - 1) : 1;
	Merge merge = { g_new0(MergeRun, size), g_new(uint64_t, size), .origin_ns = UINT64_MAX, .size = size };
	MergeRun *run = merge.runs;
	for (guint i = 0; i < runs->len; i++) {
		const GByteArray *events = runs->pdata[i];
		if (!events->len)
			continue;
		*run = (MergeRun){ (const void *)events->data, events->data + events->len };
		merge.origin_ns = MIN(merge.origin_ns, run->next->time_ns);
		run++;
	}
	merge.winner = play(&merge, 1);
	return merge;
}

void merge_clear(Merge *merge)
{
	g_free(merge->runs);
	g_free(merge->losers);
}
