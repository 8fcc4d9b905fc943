#include "findings/sources.h"

VariationSearch *findings_start_latency(const Timeline *timeline)
{
	/* Marked executions are exact, and have a finding of their own. */
	bool applies = !timeline->markers->len && timeline->has_stacks && timeline->has_schedule;
	return applies ? variation_search_start(timeline) : NULL;
}

void findings_from_latency(Summary *summary, VariationSearch *search)
{
	if (!search)
		return;
	g_autoptr(GArray) variations = variation_search_finish(search);
	for (guint i = 0; i < variations->len; i++) {
		const Variation *variation = &g_array_index(variations, Variation, i);
		summary_add(
			summary,
			(Finding){ .kind = FINDING_VARIATION,
		                   .mechanism = MECHANISM_VARIATION,
		                   .ns = (double)variation->excess_ns,
		                   .count = variation->slow_calls,
		                   .context = variation->context,
		                   .location = context_get(summary->timeline->contexts, variation->context)->location,
		                   .variation = *variation });
	}
}
