#include "view/words/executions.h"

#include "analysis/path/path.h"
#include "base/text.h"
#include "base/units.h"
#include "view/words/chains.h"
#include "view/words/phrases.h"
#include "view/words/requests.h"

#include <math.h>

static const double LEAST_GAP_RATIO = 1.1;

static char *say_no_difference(const Comparison *comparison)
{
	const Group *fast = &comparison->groups.fast, *slow = &comparison->groups.slow;
	double change = fabs(comparison_growth(comparison));
	bool two = comparison_has_two_recordings(comparison);
	return g_strdup_printf("No real difference: %s %s %s, against %s %s. That is %s, %s.",
	                       comparison->groups.split == SPLIT_WHOLE_RUNS ? "the run takes"
	                       : two                                        ? "an execution takes"
	                                                                    : "a slow execution takes",
	                       phrase_time(slow->mean_ns).text, two ? "now" : "on average",
	                       phrase_time(fast->mean_ns).text, two ? "before" : "for a fast one",
	                       format_share(change, 1).text,
	                       change < comparison->least_change ? "too little to act on" : "which chance can explain");
}

static char *say_difference(const Comparison *comparison)
{
	if (!comparison->differs)
		return say_no_difference(comparison);
	const Group *fast = &comparison->groups.fast, *slow = &comparison->groups.slow;
	const char *way = comparison->total.delta_ns > 0 ? "longer" : "less";
	ShortText gap = phrase_time(comparison->total.delta_ns);
	if (comparison_has_two_recordings(comparison))
		return g_strdup_printf("%s takes %s %s than before (%c%s): %s, against %s.",
		                       comparison->groups.split == SPLIT_WHOLE_RUNS ? "The run" : "The mean execution",
		                       gap.text, way, comparison->total.delta_ns > 0 ? '+' : '-',
		                       format_share(fabs(comparison_growth(comparison)), 1).text,
		                       phrase_time(slow->mean_ns).text, phrase_time(fast->mean_ns).text);
	return g_strdup_printf("The %s slow %s%s take%s %s %s: %s%s, against %s for the %s fast one%s.",
	                       format_count(slow->count).text, executions_noun(slow->trees->executions),
	                       plural(slow->count), slow->count == 1 ? "s" : "", gap.text, way,
	                       phrase_time(slow->mean_ns).text, slow->count == 1 ? "" : " on average",
	                       phrase_time(fast->mean_ns).text, format_count(fast->count).text, plural(fast->count));
}

char *comparison_headline(const Comparison *comparison)
{
	g_autofree char *difference = say_difference(comparison);
	const Kind *kind = comparison->groups.slow.kind;
	if (kind) {
		*difference = g_ascii_tolower(*difference);
		return g_strdup_printf("Among the requests named \"%s\", %s", kind->name, difference);
	}
	Imbalance imbalance = comparison->differs ? groups_imbalance(&comparison->groups) : (Imbalance){ 0 };
	if (!imbalance.name)
		return g_steal_pointer(&difference);
	bool two = comparison_has_two_recordings(comparison);
	return g_strdup_printf("%s The groups hold different kinds of request, which explains much of that: \"%s\" is "
	                       "%s %s and %s %s. To compare like with like, add name=NAME to --fast and --slow.",
	                       difference, imbalance.name, format_share(imbalance.slow_share, 1).text,
	                       two ? "now" : "of the slow", format_share(imbalance.fast_share, 1).text,
	                       two ? "before" : "of the fast");
}

static void say_frequency(GString *text, const Comparison *comparison, const Score *score)
{
	const Difference *difference = &score->difference;
	bool grew = difference->delta_ns > 0, two = comparison_has_two_recordings(comparison);
	uint32_t count = grew ? comparison->groups.slow.count : comparison->groups.fast.count;
	uint32_t present = grew ? difference->slow_present : difference->fast_present;
	if (two && !(grew ? difference->fast_present : difference->slow_present))
		g_string_append(text, grew ? " This is new." : " This is gone.");
	/* Whether a sample fell into an execution is luck, unless the time there spans several. */
	double each_ns = MAX(difference->fast_mean_ns, difference->slow_mean_ns) * count / MAX(present, 1);
	if (present < 0.75 * count && fabs(difference->delta_ns) > sqrt(2.0 * present) * difference->sampling_error_ns)
		g_string_append_printf(text, " It %s in %s of the %s%s %ss, for %s%s.",
		                       grew || !two ? "happens" : "happened", format_count(present).text,
		                       format_count(count).text,
		                       two    ? ""
		                       : grew ? " slow"
		                              : " fast",
		                       executions_noun(comparison->groups.slow.trees->executions),
		                       phrase_time(each_ns).text, present > 1 ? " each" : "");
	if (score->verdict == VERDICT_LIKELY)
		g_string_append(text, " The evidence is too thin to rule out chance.");
}

static GString *sentence_about(const Comparison *comparison, const Score *score, char *place)
{
	double delta_ns = score->difference.delta_ns;
	bool is_part = score_is_cause(score) && delta_ns > 0 && delta_ns < 1.1 * comparison->total.delta_ns;
	GString *text = g_string_new(NULL);
	g_string_printf(text, "%s %s is %s.", phrase_time(delta_ns).text,
	                is_part        ? "of that"
	                : delta_ns > 0 ? "more"
	                               : "less",
	                place);
	g_free(place);
	say_frequency(text, comparison, score);
	return text;
}

char *comparison_theme_sentence(const Comparison *comparison, const Score *score)
{
	GString *text = sentence_about(comparison, score, theme_describe(comparison->causes, score->index));
	if (score_is_cause(score) && score->difference.delta_ns > 0)
		say_theme_mechanism(text, comparison->causes, score->index);
	return g_string_free(text, FALSE);
}

char *comparison_cause_sentence(const Comparison *comparison, const Score *score)
{
	char *place = chain_describe(causes_at(comparison->causes, score->index)->example, NULL);
	return g_string_free(sentence_about(comparison, score, place), FALSE);
}

static char *name_group(const Group *group, const char *otherwise)
{
	if (group->filter)
		return g_strdup_printf("the %s with %s", format_count(group->count).text, group->filter);
	return g_strdup_printf("%s %s", otherwise, format_count(group->count).text);
}

static char *say_split(const Comparison *comparison)
{
	const Group *fast = &comparison->groups.fast, *slow = &comparison->groups.slow;
	const char *otherwise = comparison->groups.split == SPLIT_RECORDINGS ? "all" : "the other";
	g_autofree char *fast_name = name_group(fast, otherwise), *slow_name = name_group(slow, otherwise);
	switch (comparison->groups.split) {
	case SPLIT_AT_GAP:
		if ((double)slow->min_ns < LEAST_GAP_RATIO * (double)fast->max_ns)
			return g_strdup_printf("The durations form two clusters that touch, and the groups part at %s.",
			                       format_time(slow->min_ns).text);
		return g_strdup_printf("The groups part at a natural gap, between %s and %s.",
		                       format_time(fast->max_ns).text, format_time(slow->min_ns).text);
	case SPLIT_TAIL:
		return g_strdup_printf(
			"The durations have no natural gap, so this sets the slowest 5%% (from %s) against "
			"the faster half (up to %s).",
			format_time(slow->min_ns).text, format_time(fast->max_ns).text);
	case SPLIT_BY_FILTERS:
		return g_strdup_printf("The slow executions are %s, and the fast are %s.", slow_name, fast_name);
	case SPLIT_RECORDINGS:
		return g_strdup_printf("Of the executions, this sets %s after against %s before.", slow_name,
		                       fast_name);
	default:
		return g_strdup(
			"This compares the critical paths of two whole runs. One run a side cannot show how much "
			"runs vary, so repeat it before trusting a small change.");
	}
}

char *comparison_split_sentence(const Comparison *comparison)
{
	g_autofree char *split = say_split(comparison);
	const Kind *kind = comparison->groups.slow.kind;
	if (!kind)
		return g_steal_pointer(&split);
	return g_strdup_printf(
		"Both groups are of \"%s\", the kind of request that loses the most time to its slow ones. %s",
		kind->name, split);
}

char *comparison_remainder_sentence(const Comparison *comparison)
{
	double gap_ns = comparison->total.delta_ns, rest_ns = gap_ns - comparison->explained_ns;
	if (!comparison->differs || rest_ns / gap_ns < 0.2)
		return NULL;
	const Group *fast = &comparison->groups.fast, *slow = &comparison->groups.slow;
	double state_ns[LEAF_STATE_COUNT];
	for (int state = 0; state < LEAF_STATE_COUNT; state++)
		state_ns[state] = slow->path_ns[state] - fast->path_ns[state];
	for (guint i = 0; i < comparison->cause_scores->len; i++) {
		const Score *score = &g_array_index(comparison->cause_scores, Score, i);
		if (score_is_cause(score))
			state_ns[chain_last(causes_at(comparison->causes, score->index)->example)->state] -=
				score->difference.delta_ns;
	}
	State largest = 0;
	for (int state = 1; state < LEAF_STATE_COUNT; state++)
		largest = state_ns[state] / gap_ns > state_ns[largest] / gap_ns ? (State)state : largest;
	return g_strdup_printf("%s is too scattered or too irregular to pin on one place; the largest part has the "
	                       "state \"%s\". A longer recording%s may tell.",
	                       phrase_time(rest_ns).text, state_name(largest),
	                       largest == STATE_RUNNING ? ", or a higher -F," : "");
}

static bool matters(const Comparison *comparison, const Score *score)
{
	double size_ns = fabs(score->difference.delta_ns);
	if (score_is_cause(score))
		return size_ns >= 0.05 * fabs(comparison->total.delta_ns);
	return score->verdict == VERDICT_MOVED && size_ns >= 0.1 * comparison->total.fast_mean_ns;
}

/* Those that go the way of the whole difference come first, and on each side the largest. */
GPtrArray *comparison_told_themes(const Comparison *comparison, bool causes)
{
	enum {
		MAX_EACH_WAY = 5
	};
	const GArray *scores = comparison->theme_scores;
	GPtrArray *told = g_ptr_array_new();
	for (int side = 0; side < 2; side++) {
		bool growing = (comparison->total.delta_ns >= 0) != side;
		for (guint i = 0, limit = told->len + MAX_EACH_WAY; i < scores->len && told->len < limit; i++) {
			Score *score = &g_array_index(scores, Score, growing ? i : scores->len - 1 - i);
			if ((score->difference.delta_ns > 0) == growing && score_is_cause(score) == causes &&
			    matters(comparison, score))
				g_ptr_array_add(told, score);
		}
	}
	return told;
}

bool comparison_tells_state(const Comparison *comparison, State state)
{
	const Group *fast = &comparison->groups.fast, *slow = &comparison->groups.slow;
	return fast->path_ns[state] > fast->mean_ns / 1000 || slow->path_ns[state] > slow->mean_ns / 1000;
}

char *comparison_estimate_sentence(const Comparison *comparison)
{
	const ExecutionTrees *trees = comparison->groups.slow.trees;
	if (trees->walked >= trees->count)
		return NULL;
	return g_strdup_printf("The paths of %s stand for all %s, so counts and means are estimates.",
	                       format_count(trees->walked).text, format_count(trees->count).text);
}

static char *say_unfinished(const Executions *executions)
{
	const GArray *unfinished = executions->unfinished;
	const Execution *longest = &g_array_index(unfinished, Execution, 0);
	for (guint i = 1; i < unfinished->len; i++)
		if (g_array_index(unfinished, Execution, i).duration_ns > longest->duration_ns)
			longest = &g_array_index(unfinished, Execution, i);
	bool one = unfinished->len == 1;
	return g_strdup_printf("%s unfinished %s%s left out. %s id %u, and had lasted up to %s.",
	                       format_count(unfinished->len).text, executions_noun(executions), one ? " is" : "s are",
	                       one ? "It has" : "The longest has", longest->id, format_time(longest->duration_ns).text);
}

static void add_goroutine_caveat(GPtrArray *caveats, const Executions *executions)
{
	enum {
		NOTABLE_PERCENT = 2
	};
	double share = path_unfollowed_share(executions);
	if (share * 100 > NOTABLE_PERCENT)
		g_ptr_array_add(caveats,
		                g_strdup_printf("For %s of the %ss' time their goroutines were parked or out of sight, "
		                                "and the cause is unknown. Record with --goroutines to follow them.",
		                                format_share(share, 1).text, executions_noun(executions)));
}

GPtrArray *executions_caveats(const Executions *executions)
{
	GPtrArray *caveats = g_ptr_array_new_with_free_func(g_free);
	uint32_t lossy = executions->with_lost_events, strays = executions->stray_ends;
	if (executions->unfinished->len)
		g_ptr_array_add(caveats, say_unfinished(executions));
	if (executions->traffic)
		add_service_caveats(caveats, executions);
	add_goroutine_caveat(caveats, executions);
	if (lossy)
		g_ptr_array_add(caveats,
		                g_strdup_printf("Lost events touch %s execution%s, whose times and paths may be wrong.",
		                                format_count(lossy).text, plural(lossy)));
	if (strays)
		g_ptr_array_add(caveats,
		                g_strdup_printf("%s execution%s ended without a recorded beginning, and %s left out.",
		                                format_count(strays).text, plural(strays), strays == 1 ? "is" : "are"));
	return caveats;
}
