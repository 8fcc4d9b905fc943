/* A comparison whose groups whyslow chose: all that `compare` says of it, for the page to show as it is. */
#include "view/html/sections.h"
#include "view/words/chains.h"
#include "view/words/executions.h"

#include <math.h>

enum {
	MAX_SCORES = 200
};

GPtrArray *html_told_themes(const Report *report, const Comparison *comparison)
{
	GPtrArray *told = comparison_told_themes(comparison, true);
	const GArray *findings = report->summary->findings;
	for (guint i = 0; comparison == report->summary->comparison && i < findings->len; i++) {
		const Score *score = g_array_index(findings, Finding, i).executions.score;
		if (score && !g_ptr_array_find(told, score, NULL))
			g_ptr_array_add(told, (void *)score);
	}
	g_ptr_array_extend_and_steal(told, comparison_told_themes(comparison, false));
	return told;
}

static Chain main_chain(const Comparison *comparison, const Score *score)
{
	return causes_at(comparison->causes, causes_theme(comparison->causes, score->index)->main_cause)->example;
}

static json_t *example_json(Report *report, const Comparison *comparison, const Score *score)
{
	const Execution *example = comparison_example(comparison, score);
	if (!example)
		return json_null();
	if (!g_ptr_array_find(report->examples, example, NULL))
		g_ptr_array_add(report->examples, (void *)example);
	const ExecutionTrees *trees = comparison->groups.slow.trees;
	uint32_t tree = example - executions_at(trees->executions, 0);
	json_t *stacks = json_array();
	for (size_t i = trees->first_leaf[tree]; i < trees->first_leaf[tree + 1]; i++) {
		BlameId blame = trees->leaves[i].blame;
		if (causes_at(comparison->causes, comparison->cause_of[blame])->theme == score->index)
			json_array_append_new(
				stacks, json_integer(page_stack(report->page, blame_context(trees->blames, blame))));
	}
	return json_pack("{si sI sI so}", "id", (int)example->id, "duration_ns", example->duration_ns, "ns",
	                 page_time(comparison_time_in(comparison, score, tree)), "stacks", stacks);
}

static json_t *theme_json(Report *report, const Comparison *comparison, const Score *score)
{
	Chain chain = main_chain(comparison, score);
	return json_pack("{so so ss sI sb so}", "sentence",
	                 json_take_text(comparison_theme_sentence(comparison, score)), "outline",
	                 json_take_text(chain_outline(chain)), "function", chain_location(chain)->function, "delta_ns",
	                 llround(score->difference.delta_ns), "is_cause", score_is_cause(score), "example",
	                 example_json(report, comparison, score));
}

/* The largest differences of either sign. They are themes, whose verdicts follow from their own figures. */
static json_t *scores_json(const Comparison *comparison)
{
	const Score *low = (const Score *)comparison->theme_scores->data, *high = low + comparison->theme_scores->len;
	json_t *rows = json_array();
	while (low < high && json_array_size(rows) < MAX_SCORES) {
		const Score *score =
			fabs(low->difference.delta_ns) >= fabs(high[-1].difference.delta_ns) ? low++ : --high;
		const Difference *difference = &score->difference;
		json_array_append_new(rows, json_pack("{so sI sI sI sf sf ss}", "phrase",
		                                      json_take_text(theme_describe(comparison->causes, score->index)),
		                                      "fast_ns", llround(difference->fast_mean_ns), "slow_ns",
		                                      llround(difference->slow_mean_ns), "delta_ns",
		                                      llround(difference->delta_ns), "z", difference->z, "p",
		                                      difference->p, "verdict", verdict_name(score->verdict)));
	}
	return rows;
}

static json_t *states_json(const Comparison *comparison)
{
	const Group *fast = &comparison->groups.fast, *slow = &comparison->groups.slow;
	json_t *rows = json_array();
	for (int state = 0; state < LEAF_STATE_COUNT; state++)
		if (comparison_tells_state(comparison, state))
			json_array_append_new(rows, json_pack("[s f f]", state_name(state), fast->path_ns[state],
			                                      slow->path_ns[state]));
	json_array_append_new(rows, json_pack("[s f f]", "total", fast->mean_ns, slow->mean_ns));
	return rows;
}

json_t *html_comparison(Report *report, const Comparison *comparison, const GPtrArray *told)
{
	json_t *themes = json_array();
	for (guint i = 0; i < told->len; i++)
		json_array_append_new(themes, theme_json(report, comparison, told->pdata[i]));
	return json_pack("{ss ss so so so so sI so so so}", "fast", comparison->groups.fast.filter ?: "", "slow",
	                 comparison->groups.slow.filter ?: "", "headline",
	                 json_take_text(comparison_headline(comparison)), "remainder",
	                 json_take_text(comparison_remainder_sentence(comparison)), "split",
	                 json_take_text(comparison_split_sentence(comparison)), "estimate",
	                 json_take_text(comparison_estimate_sentence(comparison)), "delta_ns",
	                 llround(comparison->total.delta_ns), "themes", themes, "scores", scores_json(comparison),
	                 "states", states_json(comparison));
}
