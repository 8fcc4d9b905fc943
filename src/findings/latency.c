#include "base/units.h"
#include "findings/summary.h"
#include "timeline/places.h"

static char *describe(const Timeline *timeline, const Variation *variation)
{
	const ContextTree *tree = timeline->contexts;
	const Context *context = context_get(tree, variation->context);
	const Context *caller = context_get(tree, context_get(tree, context->parent)->culprit);
	GString *text = g_string_new(NULL);
	g_string_printf(text, "Calls of %s", place_short_name(context->name));
	if (caller->own && !place_is_unnamed(caller->name))
		g_string_append_printf(text, " from %s", place_short_name(caller->name));
	if (variation->counted)
		g_string_append_printf(text, " vary widely: most take about %s, but %s of %s took about %s.",
		                       format_time(variation->usual_ns).text, format_count(variation->slow_calls).text,
		                       format_count(variation->calls).text, format_time(variation->slow_ns).text);
	else
		g_string_append_printf(text, " vary widely: most take %s or less, but %s took about %s.",
		                       format_time(variation->usual_ns + timeline->sample_period_ns).text,
		                       format_count(variation->slow_calls).text, format_time(variation->slow_ns).text);
	g_string_append_printf(text, " That adds %s.", format_time(variation->excess_ns).text);
	return g_string_free(text, FALSE);
}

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
	const Timeline *timeline = summary->timeline;
	g_autoptr(GArray) variations = variation_search_finish(search);
	for (guint i = 0; i < variations->len; i++) {
		const Variation *variation = &g_array_index(variations, Variation, i);
		const Context *context = context_get(timeline->contexts, variation->context);
		char *compare = summary_command_on(summary, "compare", "--execution", context->name);
		summary_add(summary, (Finding){ .kind = FINDING_VARIATION,
		                                .sentence = describe(timeline, variation),
		                                .command = compare ?: summary_command(summary, "latency", NULL),
		                                .weight_ns = variation->excess_ns,
		                                .context = variation->context,
		                                .location = context->location });
	}
}
