#include "analysis/compare/compare.h"

#include "base/units.h"

#include <math.h>

static const double SIGNIFICANCE = 0.05;
static const double DEFAULT_LEAST_CHANGE = 0.05;
static const double LARGE_CHANGE = 0.2;

/* For a cause or a theme. */
typedef struct {
	Moments moments[2]; /* Fast, then slow. */
	double ns, uncertain_ns;
	/* The sum for the execution being read. */
	double pending_ns;
} Tally;

typedef struct {
	Comparison *comparison;
	const Group *groups[2];
	uint32_t *cause_of[2]; /* By BlameId, for each group. */
	Tally *causes;
	Tally *themes;
	Moments durations[2];
} Scorer;

static void add_mean_times(const Group *group, double sign, double *mean_ns, bool *used)
{
	const ExecutionTrees *trees = group->trees;
	for (const uint32_t *member = group->members; member < group->members + group->member_count; member++) {
		for (size_t i = trees->first_leaf[*member]; i < trees->first_leaf[*member + 1]; i++) {
			mean_ns[trees->leaves[i].blame] +=
				sign * trees->weights[*member] * (double)trees->leaves[i].ns / group->count;
			used[trees->leaves[i].blame] = true;
		}
	}
}

/* Adds the chains of the groups that use these trees, each with its difference in mean time. */
static uint32_t *add_chains(Comparison *comparison, const ExecutionTrees *trees)
{
	uint32_t count = blames_count(trees->blames);
	g_autofree double *delta_ns = g_new0(double, count);
	g_autofree bool *used = g_new0(bool, count);
	if (comparison->groups.fast.trees == trees)
		add_mean_times(&comparison->groups.fast, -1, delta_ns, used);
	if (comparison->groups.slow.trees == trees)
		add_mean_times(&comparison->groups.slow, 1, delta_ns, used);
	uint32_t *cause_of = g_new0(uint32_t, count);
	for (BlameId id = 0; id < count; id++)
		cause_of[id] = used[id] ? causes_add(comparison->causes, (Chain){ trees->blames, id }, delta_ns[id])
		                        : UINT32_MAX;
	return cause_of;
}

static Tally *theme_tally(const Scorer *scorer, uint32_t cause)
{
	return &scorer->themes[causes_at(scorer->comparison->causes, cause)->theme];
}

static void settle(Tally *tally, int side, uint32_t weight)
{
	if (tally->pending_ns)
		moments_add(&tally->moments[side], tally->pending_ns, weight);
	tally->pending_ns = 0;
}

static void tally_group(Scorer *scorer, int side)
{
	const Group *group = scorer->groups[side];
	const ExecutionTrees *trees = group->trees;
	const uint32_t *cause_of = scorer->cause_of[side];
	for (const uint32_t *member = group->members; member < group->members + group->member_count; member++) {
		const Leaf *first = trees->leaves + trees->first_leaf[*member];
		const Leaf *end = trees->leaves + trees->first_leaf[*member + 1];
		double duration_ns = 0;
		for (const Leaf *leaf = first; leaf < end; leaf++) {
			scorer->causes[cause_of[leaf->blame]].pending_ns += (double)leaf->ns;
			theme_tally(scorer, cause_of[leaf->blame])->pending_ns += (double)leaf->ns;
			duration_ns += (double)leaf->ns;
		}
		for (const Leaf *leaf = first; leaf < end; leaf++) {
			settle(&scorer->causes[cause_of[leaf->blame]], side, trees->weights[*member]);
			settle(theme_tally(scorer, cause_of[leaf->blame]), side, trees->weights[*member]);
		}
		moments_add(&scorer->durations[side], duration_ns, trees->weights[*member]);
	}

	for (BlameId id = 0; id < trees->totals->len; id++) {
		if (cause_of[id] == UINT32_MAX)
			continue;
		const LeafTotal *total = &g_array_index(trees->totals, LeafTotal, id);
		Tally *tallies[] = { &scorer->causes[cause_of[id]], theme_tally(scorer, cause_of[id]) };
		for (size_t i = 0; i < G_N_ELEMENTS(tallies); i++) {
			tallies[i]->ns += total->ns;
			tallies[i]->uncertain_ns += total->uncertain_ns * (double)trees->timeline->sample_period_ns;
		}
	}
}

static Difference difference_in(const Scorer *scorer, const Moments moments[2], double resolution_ns)
{
	const Group *fast = scorer->groups[0], *slow = scorer->groups[1];
	return difference_of(moments[0], (GroupSize){ fast->count, fast->mean_ns }, moments[1],
	                     (GroupSize){ slow->count, slow->mean_ns }, resolution_ns);
}

/* Bonferroni's correction counts only what is large enough to reach the least effect, however the groups were cut. */
static GArray *score_all(const Scorer *scorer, const Tally *tallies, uint32_t count)
{
	const Comparison *comparison = scorer->comparison;
	double smaller_group = MIN(scorer->groups[0]->count, scorer->groups[1]->count), tests = 0;
	for (const Tally *tally = tallies; tally < tallies + count; tally++)
		tests += (tally->moments[0].sum + tally->moments[1].sum) / smaller_group >= comparison->least_effect_ns;

	GArray *scores = g_array_sized_new(FALSE, FALSE, sizeof(Score), count);
	for (uint32_t i = 0; i < count; i++) {
		Difference difference =
			difference_in(scorer, tallies[i].moments, tallies[i].uncertain_ns / MAX(tallies[i].ns, 1));
		difference.p = MIN(difference.p * MAX(tests, 1), 1);
		bool is_significant =
			difference.p < SIGNIFICANCE && fabs(difference.delta_ns) >= comparison->least_effect_ns;
		g_array_append_val(scores, ((Score){ i, difference, is_significant ? VERDICT_REAL : VERDICT_NOISE }));
	}
	return scores;
}

static Verdict judge_theme(const Comparison *comparison, const Score *score)
{
	double change = fabs(comparison_growth(comparison));
	double share = score->difference.delta_ns / (comparison->total.delta_ns ? comparison->total.delta_ns : 1);
	if (score->verdict == VERDICT_REAL) {
		/* Between two runs, the path alone can take another way through the same work. */
		bool dwarfs_change =
			comparison_has_two_recordings(comparison) && change < LARGE_CHANGE && fabs(share) > 2;
		return comparison->differs && !dwarfs_change ? VERDICT_REAL : VERDICT_MOVED;
	}
	bool is_measured = fabs(score->difference.delta_ns) > 2 * score->difference.sampling_error_ns;
	return change >= LARGE_CHANGE && share >= 0.5 && is_measured ? VERDICT_LIKELY : VERDICT_NOISE;
}

static void pass_verdicts(Comparison *comparison)
{
	Score *causes = (Score *)comparison->cause_scores->data, *themes = (Score *)comparison->theme_scores->data;
	/* A function can vary so much under one caller that its theme hides a clear change under another. */
	for (uint32_t i = 0; i < comparison->cause_scores->len; i++) {
		Score *theme = &themes[causes_at(comparison->causes, i)->theme];
		if (causes[i].verdict == VERDICT_REAL &&
		    theme->difference.delta_ns / causes[i].difference.delta_ns > 0.5 &&
		    theme->difference.delta_ns / causes[i].difference.delta_ns < 2) {
			theme->verdict = VERDICT_REAL;
			theme->difference.p = MIN(theme->difference.p, causes[i].difference.p);
		}
	}
	for (Score *theme = themes; theme < themes + comparison->theme_scores->len; theme++) {
		theme->verdict = judge_theme(comparison, theme);
		comparison->explained_ns += score_is_cause(theme) ? theme->difference.delta_ns : 0;
	}
	for (uint32_t i = 0; i < comparison->cause_scores->len; i++)
		causes[i].verdict = themes[causes_at(comparison->causes, i)->theme].verdict;
}

static int by_cause(const void *a, const void *b, void *causes)
{
	const Score *left = a, *right = b;
	int order = COMPARE(right->difference.delta_ns, left->difference.delta_ns);
	return order ? order : causes_compare(causes, left->index, right->index);
}

static int by_theme(const void *a, const void *b, void *causes)
{
	Score left = *(const Score *)a, right = *(const Score *)b;
	left.index = causes_theme(causes, left.index)->main_cause;
	right.index = causes_theme(causes, right.index)->main_cause;
	return by_cause(&left, &right, causes);
}

double comparison_time_in(const Comparison *comparison, const Score *theme, uint32_t tree)
{
	const ExecutionTrees *trees = comparison->groups.slow.trees;
	double ns = 0;
	for (size_t i = trees->first_leaf[tree]; i < trees->first_leaf[tree + 1]; i++)
		if (causes_at(comparison->causes, comparison->cause_of[trees->leaves[i].blame])->theme == theme->index)
			ns += (double)trees->leaves[i].ns;
	return ns;
}

/* Weighted by itself, or the many that have a trace of the theme would outvote the few that have its time. */
static double typical_time_in(const Comparison *comparison, const Score *theme)
{
	const Group *slow = &comparison->groups.slow;
	double sum = 0, squares = 0;
	for (const uint32_t *member = slow->members; member < slow->members + slow->member_count; member++) {
		double ns = comparison_time_in(comparison, theme, *member), weight = slow->trees->weights[*member];
		sum += weight * ns;
		squares += weight * ns * ns;
	}
	return squares / MAX(sum, 1);
}

const Execution *comparison_example(const Comparison *comparison, const Score *theme)
{
	const Group *slow = &comparison->groups.slow;
	const Executions *executions = slow->trees->executions;
	if (theme->difference.delta_ns <= 0 || !executions)
		return NULL;
	const Execution *nearest = NULL;
	double typical_ns = typical_time_in(comparison, theme), miss_ns = 0;
	for (const uint32_t *member = slow->members; member < slow->members + slow->member_count; member++) {
		double ns = comparison_time_in(comparison, theme, *member);
		if (ns && (!nearest || fabs(ns - typical_ns) < miss_ns)) {
			nearest = executions_at(executions, *member);
			miss_ns = fabs(ns - typical_ns);
		}
	}
	return nearest;
}

static const Execution *find_example(const Comparison *comparison)
{
	const Score *first = (const Score *)comparison->theme_scores->data;
	const Score *end = first + comparison->theme_scores->len;
	while (first < end && !score_is_cause(first))
		first++;
	return first < end && comparison->total.delta_ns > 0 ? comparison_example(comparison, first) : NULL;
}

static void score(Comparison *comparison)
{
	const Group *fast = &comparison->groups.fast, *slow = &comparison->groups.slow;
	double gap_ns = fabs(slow->mean_ns - fast->mean_ns);
	comparison->least_effect_ns = MAX(0.02 * gap_ns, 0.01 * fast->mean_ns);

	uint32_t *of_slow = comparison->cause_of = add_chains(comparison, slow->trees);
	g_autofree uint32_t *of_fast = fast->trees != slow->trees ? add_chains(comparison, fast->trees) : NULL;
	causes_find_themes(comparison->causes, 0.1 * MAX(gap_ns, LARGE_CHANGE * fast->mean_ns));

	g_autofree Tally *causes = g_new0(Tally, comparison->causes->causes->len + 1);
	g_autofree Tally *themes = g_new0(Tally, comparison->causes->themes->len + 1);
	Scorer scorer = {
		comparison, { fast, slow }, { of_fast ? of_fast : of_slow, of_slow }, .causes = causes, .themes = themes
	};
	tally_group(&scorer, 0);
	tally_group(&scorer, 1);

	comparison->total = difference_in(&scorer, scorer.durations, 0);
	double change = fabs(comparison_growth(comparison));
	comparison->differs =
		change >= LARGE_CHANGE || (change >= comparison->least_change && comparison->total.p < SIGNIFICANCE);
	comparison->cause_scores = score_all(&scorer, causes, comparison->causes->causes->len);
	comparison->theme_scores = score_all(&scorer, themes, comparison->causes->themes->len);
	pass_verdicts(comparison);
	g_array_sort_with_data(comparison->cause_scores, by_cause, comparison->causes);
	g_array_sort_with_data(comparison->theme_scores, by_theme, comparison->causes);
	comparison->example = find_example(comparison);
}

Comparison *compare_new(const ExecutionTrees *before, const ExecutionTrees *after, const CompareOptions *options,
                        GError **error)
{
	Groups groups = { 0 };
	if (!groups_form(&groups, before, after, options->fast, options->slow, error)) {
		groups_clear(&groups);
		return NULL;
	}
	Comparison *comparison = g_new0(Comparison, 1);
	comparison->groups = groups;
	comparison->least_change =
		options->least_change > 0 ? MIN(options->least_change, DEFAULT_LEAST_CHANGE) : DEFAULT_LEAST_CHANGE;
	comparison->causes = causes_new(after->timeline, before != after ? before->timeline : NULL);
	score(comparison);
	return comparison;
}

void comparison_free(Comparison *comparison)
{
	groups_clear(&comparison->groups);
	causes_free(comparison->causes);
	g_free(comparison->cause_of);
	g_array_unref(comparison->cause_scores);
	g_array_unref(comparison->theme_scores);
	g_free(comparison);
}

double comparison_growth(const Comparison *comparison)
{
	return comparison->total.delta_ns / MAX(comparison->total.fast_mean_ns, 1);
}

const char *verdict_name(Verdict verdict)
{
	static const char *const names[] = { "noise", "moved", "likely", "real" };
	return names[verdict];
}
