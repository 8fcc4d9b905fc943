/* The summary's findings on slow executions. */
#include "base/units.h"
#include "findings/executions_words.h"
#include "findings/path_words.h"
#include "findings/summary.h"

#include <math.h>

enum {
	MAX_FINDINGS = 3
};

/* Below these, a difference between the groups or a cause's share of it is not what to fix first. */
static const double LEAST_GROWTH = 0.25;
static const double LEAST_SHARE = 0.1;

static void add_finding(Summary *summary, char *sentence, char *command, double weight_ns, Chain chain)
{
	summary_add(summary, (Finding){
				     .kind = FINDING_SLOW_EXECUTIONS,
				     .sentence = sentence,
				     .command = command,
				     .weight_ns = llround(weight_ns),
				     .context = blame_context(chain.blames, chain.id),
				     .location = chain_location(chain),
				     .thread = chain_last(chain)->thread,
				     .state = path_state_name(chain_last(chain)->state),
			     });
}

static unsigned add_causes(Summary *summary, const Comparison *comparison)
{
	unsigned added = 0;
	for (guint i = 0; i < comparison->theme_scores->len && added < MAX_FINDINGS; i++) {
		const Score *score = &g_array_index(comparison->theme_scores, Score, i);
		if (!score_is_cause(score) || score->difference.delta_ns < LEAST_SHARE * comparison->total.delta_ns)
			continue;
		g_autofree char *headline =
			added++ ? g_strdup_printf("The slow executions take %s longer.",
		                                  format_time(llround(comparison->total.delta_ns)).text)
				: comparison_headline(comparison);
		g_autofree char *cause = comparison_theme_sentence(comparison, score);
		uint32_t main_cause = causes_theme(comparison->causes, score->index)->main_cause;
		add_finding(summary, g_strjoin(" ", headline, cause, NULL), summary_command(summary, "compare", NULL),
		            score->difference.delta_ns, causes_at(comparison->causes, main_cause)->example);
	}
	return added;
}

/* With no cause for a tail, say where the time of all executions goes. */
static void add_typical(Summary *summary, const ExecutionTrees *trees, const Comparison *comparison)
{
	g_autoptr(Causes) causes = causes_new(trees->timeline, NULL);
	double mean_ns = 0;
	for (BlameId id = 1; id < trees->totals->len; id++) {
		double ns = g_array_index(trees->totals, LeafTotal, id).ns / trees->count;
		mean_ns += ns;
		if (ns)
			causes_add(causes, (Chain){ trees->blames, id }, ns);
	}
	causes_find_themes(causes, LEAST_SHARE * mean_ns);
	if (!causes->themes->len)
		return;
	uint32_t top = 0;
	for (uint32_t i = 1; i < causes->themes->len; i++)
		top = causes_theme(causes, i)->ns > causes_theme(causes, top)->ns ? i : top;

	const Theme *theme = causes_theme(causes, top);
	bool is_even = comparison && comparison_growth(comparison) < LEAST_GROWTH;
	g_autofree char *place = theme_describe(causes, top);
	g_autofree char *subject = trees->count == 1 ? g_strdup("The one execution takes")
	                                             : g_strdup_printf("The %s executions take, on average,",
	                                                               format_count(trees->count).text);
	char *sentence =
		g_strdup_printf("%s %s%s. %s of that is %s.", subject, format_time(llround(mean_ns)).text,
	                        is_even ? ", with no slow tail" : "", format_time(llround(theme->ns)).text, place);
	add_finding(summary, sentence, summary_command(summary, "executions", NULL), theme->ns,
	            causes_at(causes, theme->main_cause)->example);
}

void findings_from_executions(Summary *summary)
{
	if (!summary->timeline->markers->len)
		return;
	g_autoptr(Executions) executions = executions_from_markers(summary->timeline);
	g_ptr_array_extend_and_steal(summary->caveats, executions_caveats(executions));
	if (!executions->finished->len)
		return;
	g_autoptr(ExecutionTrees) trees = execution_trees_new(summary->timeline, executions);
	g_autoptr(Comparison) comparison = compare_new(trees, trees, &(CompareOptions){ 0 }, NULL);
	if (!comparison || comparison_growth(comparison) < LEAST_GROWTH || !add_causes(summary, comparison))
		add_typical(summary, trees, comparison);
}
