#include "view/json/compare.h"

#include "view/json/path.h"
#include "view/words/executions.h"

#include <math.h>

static json_t *json_group(const Group *group)
{
	int64_t path_ns[LEAF_STATE_COUNT];
	for (int state = 0; state < LEAF_STATE_COUNT; state++)
		path_ns[state] = llround(group->path_ns[state]);
	const Executions *executions = group->trees->executions;
	return json_pack("{s:I, s:I, s:I, s:I, s:I, s:s?, s:I, s:I, s:o}", "count", (json_int_t)group->count, "walked",
	                 (json_int_t)group->member_count, "mean_ns", llround(group->mean_ns), "min_ns",
	                 (json_int_t)group->min_ns, "max_ns", (json_int_t)group->max_ns, "filter", group->filter,
	                 "with_lost_events", (json_int_t)group->with_lost_events, "unfinished",
	                 (json_int_t)(executions ? executions->unfinished->len : 0), "path", json_path_states(path_ns));
}

static json_t *json_score(const Score *score, Chain chain, char *sentence)
{
	const Difference *difference = &score->difference;
	json_t *object = json_chain(chain);
	json_object_update_new(
		object,
		json_pack("{s:I, s:I, s:I, s:I, s:I, s:f, s:f, s:s, s:s*}", "delta_ns", llround(difference->delta_ns),
	                  "fast_mean_ns", llround(difference->fast_mean_ns), "slow_mean_ns",
	                  llround(difference->slow_mean_ns), "fast_count", (json_int_t)difference->fast_present,
	                  "slow_count", (json_int_t)difference->slow_present, "z", difference->z, "p", difference->p,
	                  "verdict", verdict_name(score->verdict), "sentence", sentence));
	g_free(sentence);
	return object;
}

/* Also notes where each theme stands in the list. */
static json_t *json_themes(const Comparison *comparison, uint32_t *place_of)
{
	const Causes *causes = comparison->causes;
	json_t *list = json_array();
	for (guint i = 0; i < comparison->theme_scores->len; i++) {
		const Score *score = &g_array_index(comparison->theme_scores, Score, i);
		const Theme *theme = causes_theme(causes, score->index);
		if (!score_is_cause(score))
			continue;
		json_t *object = json_score(score, causes_at(causes, theme->main_cause)->example,
		                            comparison_theme_sentence(comparison, score));
		json_object_set_new(object, "caller", theme->caller ? json_string(theme->caller) : json_null());
		place_of[score->index] = json_array_size(list);
		json_array_append_new(list, object);
	}
	return list;
}

void compare_print_json(FILE *out, const Comparison *comparison)
{
	static const char *const splits[] = { "gap", "tail", "filters", "recordings", "whole runs" };
	g_autofree char *headline = comparison_headline(comparison);
	g_autofree uint32_t *place_of = g_new0(uint32_t, comparison->theme_scores->len + 1);
	json_t *themes = json_themes(comparison, place_of), *causes = json_array();
	for (guint i = 0; i < comparison->cause_scores->len; i++) {
		const Score *score = &g_array_index(comparison->cause_scores, Score, i);
		const Cause *cause = causes_at(comparison->causes, score->index);
		if (!score_is_cause(score))
			continue;
		json_t *object = json_score(score, cause->example, comparison_cause_sentence(comparison, score));
		json_object_set_new(object, "theme", json_integer(place_of[cause->theme]));
		json_object_set(object, "theme_p",
		                json_object_get(json_array_get(themes, place_of[cause->theme]), "p"));
		json_array_append_new(causes, object);
	}
	json_t *answer = json_pack(
		"{s:s, s:s, s:o, s:o, s:I, s:f, s:f, s:b, s:I, s:o?, s:o, s:o}", "headline", headline, "split",
		splits[comparison->groups.split], "fast", json_group(&comparison->groups.fast), "slow",
		json_group(&comparison->groups.slow), "delta_ns", llround(comparison->total.delta_ns), "change_percent",
		100 * comparison_growth(comparison), "p", comparison->total.p, "differs", comparison->differs,
		"explained_ns", llround(comparison->explained_ns), "example_id",
		comparison->example ? json_integer(comparison->example->id) : NULL, "themes", themes, "causes", causes);

	const Kind *kind = comparison->groups.slow.kind;
	json_object_set_new(answer, "name", kind ? json_string(kind->name) : json_null());
	json_begin_list(out, answer, "other_differences");
	for (guint i = 0, printed = 0; i < comparison->cause_scores->len; i++) {
		const Score *score = &g_array_index(comparison->cause_scores, Score, i);
		if (!score_is_cause(score))
			json_print_entry(out, printed++,
			                 json_score(score, causes_at(comparison->causes, score->index)->example, NULL));
	}
	json_end_list(out);
}
