#include "view/text/compare.h"

#include "base/units.h"
#include "findings/executions_words.h"
#include "findings/path_words.h"
#include "view/json/path.h"

#include <math.h>

enum {
	MAX_EACH_WAY = 5
};

static void print_theme(const Screen *screen, const Comparison *comparison, const Score *score, unsigned number)
{
	const Causes *causes = comparison->causes;
	g_autofree char *lead = score_is_cause(score) ? g_strdup_printf("%3u. ", number) : g_strdup("   - ");
	g_autofree char *sentence = comparison_theme_sentence(comparison, score);
	g_autofree char *outline =
		chain_outline(causes_at(causes, causes_theme(causes, score->index)->main_cause)->example);
	screen_paragraph(screen, lead, "%s", sentence);
	screen_paragraph(screen, "     ", "%s%s%s", screen->dim, outline, screen->plain);
}

/* Those that go the way of the whole difference come first, and on each side the largest. */
static void print_themes(const Screen *screen, const Comparison *comparison, bool causes, const char *heading)
{
	const GArray *scores = comparison->theme_scores;
	unsigned number = 0;
	for (int side = 0; side < 2; side++) {
		bool growing = (comparison->total.delta_ns >= 0) != side;
		for (guint i = 0, shown = 0; i < scores->len && shown < MAX_EACH_WAY; i++) {
			const Score *score = &g_array_index(scores, Score, growing ? i : scores->len - 1 - i);
			if ((score->difference.delta_ns > 0) != growing || score_is_cause(score) != causes ||
			    !comparison_matters(comparison, score))
				continue;
			if (!number && heading)
				screen_heading(screen, "%s", heading);
			else if (!number)
				fputc('\n', screen->out);
			print_theme(screen, comparison, score, ++number);
			shown++;
		}
	}
}

static void print_row(const Screen *screen, const char *name, double fast_ns, double slow_ns)
{
	fprintf(screen->out, "  %-20s %10s %10s", name, format_time(llround(fast_ns)).text,
	        format_time(llround(slow_ns)).text);
	g_autofree char *change =
		g_strconcat(slow_ns > fast_ns ? "+" : "", format_time(llround(slow_ns - fast_ns)).text, NULL);
	fprintf(screen->out, " %11s\n", change);
}

static void print_states(const Screen *screen, const Comparison *comparison)
{
	const Group *fast = &comparison->groups.fast, *slow = &comparison->groups.slow;
	bool two = comparison_has_two_recordings(comparison);
	screen_heading(screen, "%-22s %10s %10s %11s", "On the critical path", two ? "Before" : "Fast",
	               two ? "After" : "Slow", "Difference");
	for (int state = 0; state < PATH_STATE_COUNT; state++)
		if (fast->path_ns[state] > fast->mean_ns / 1000 || slow->path_ns[state] > slow->mean_ns / 1000)
			print_row(screen, path_state_name(state), fast->path_ns[state], slow->path_ns[state]);
	print_row(screen, "total", fast->mean_ns, slow->mean_ns);
}

void compare_print(const Screen *screen, const Comparison *comparison, const char *arguments)
{
	g_autofree char *headline = comparison_headline(comparison);
	g_autofree char *remainder = comparison_remainder_sentence(comparison);
	g_autofree char *split = comparison_split_sentence(comparison);
	screen_paragraph(screen, "", "%s%s%s", screen->bold, headline, screen->plain);
	print_themes(screen, comparison, true, NULL);
	if (remainder) {
		fputc('\n', screen->out);
		screen_paragraph(screen, "", "%s", remainder);
	}
	print_themes(screen, comparison, false, "Time that only moved");
	print_states(screen, comparison);
	fputc('\n', screen->out);
	screen_paragraph(screen, "", "%s", split);
	if (comparison->example)
		fprintf(screen->out, "To see one execution with the first cause: whyslow path%s --id %u\n", arguments,
		        comparison->example->id);
}

static json_t *json_group(const Group *group)
{
	int64_t path_ns[PATH_STATE_COUNT];
	for (int state = 0; state < PATH_STATE_COUNT; state++)
		path_ns[state] = llround(group->path_ns[state]);
	const Executions *executions = group->trees->executions;
	return json_pack("{s:I, s:I, s:I, s:I, s:s?, s:I, s:I, s:o}", "count", (json_int_t)group->count, "mean_ns",
	                 llround(group->mean_ns), "min_ns", (json_int_t)group->min_ns, "max_ns",
	                 (json_int_t)group->max_ns, "filter", group->filter, "with_lost_events",
	                 (json_int_t)group->with_lost_events, "unfinished",
	                 (json_int_t)(executions ? executions->unfinished->len : 0), "path", json_path_states(path_ns));
}

static json_t *json_score(const Score *score, Chain chain, char *sentence)
{
	static const char *const verdicts[] = { "noise", "moved", "likely", "real" };
	const Difference *difference = &score->difference;
	json_t *object = json_chain(chain);
	json_object_update_new(
		object,
		json_pack("{s:I, s:I, s:I, s:I, s:I, s:f, s:f, s:s, s:s*}", "delta_ns", llround(difference->delta_ns),
	                  "fast_mean_ns", llround(difference->fast_mean_ns), "slow_mean_ns",
	                  llround(difference->slow_mean_ns), "fast_count", (json_int_t)difference->fast_present,
	                  "slow_count", (json_int_t)difference->slow_present, "z", difference->z, "p", difference->p,
	                  "verdict", verdicts[score->verdict], "sentence", sentence));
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
		json_array_append_new(causes, object);
	}
	json_t *answer = json_pack(
		"{s:s, s:s, s:o, s:o, s:I, s:f, s:f, s:b, s:I, s:o?, s:o, s:o}", "headline", headline, "split",
		splits[comparison->groups.split], "fast", json_group(&comparison->groups.fast), "slow",
		json_group(&comparison->groups.slow), "delta_ns", llround(comparison->total.delta_ns), "change_percent",
		100 * comparison_growth(comparison), "p", comparison->total.p, "differs", comparison->differs,
		"explained_ns", llround(comparison->explained_ns), "example_id",
		comparison->example ? json_integer(comparison->example->id) : NULL, "themes", themes, "causes", causes);

	json_begin_list(out, answer, "other_differences");
	for (guint i = 0, printed = 0; i < comparison->cause_scores->len; i++) {
		const Score *score = &g_array_index(comparison->cause_scores, Score, i);
		if (!score_is_cause(score))
			json_print_entry(out, printed++,
			                 json_score(score, causes_at(comparison->causes, score->index)->example, NULL));
	}
	json_end_list(out);
}
