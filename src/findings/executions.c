/* The findings on slow executions. */
#include "findings/sources.h"

static void add_theme(Summary *summary, ExecutionEvidence evidence, double ns, uint64_t count)
{
	Chain chain = causes_at(evidence.causes, causes_theme(evidence.causes, evidence.theme)->main_cause)->example;
	Diagnosis diagnosis = diagnose_theme(evidence.causes, evidence.theme);
	summary_add(
		summary,
		(Finding){
			.kind = FINDING_SLOW_EXECUTIONS,
			.mechanism = diagnosis.mechanism,
			.ns = ns,
			.count = count,
			.object =
				timeline_wait(summary->timeline, blame_get(chain.blames, diagnosis.link)->wait)->object,
			.context = blame_context(chain.blames, chain.id),
			.location = chain_location(chain),
			.thread = chain_last(chain)->thread,
			.state = state_name(chain_last(chain)->state),
			.executions = evidence,
		});
}

static unsigned add_causes(Summary *summary)
{
	const Comparison *comparison = summary->comparison;
	unsigned added = 0;
	for (guint i = 0; i < comparison->theme_scores->len && added < MOST_EXECUTION_FINDINGS; i++) {
		const Score *score = &g_array_index(comparison->theme_scores, Score, i);
		if (score_is_cause(score) && score->difference.delta_ns >= LEAST_OF_GROWTH * comparison->total.delta_ns)
			add_theme(summary,
			          (ExecutionEvidence){ comparison->causes, score->index, score, .is_first = !added++ },
			          score->difference.delta_ns, score->difference.slow_present);
	}
	return added;
}

/* With no cause for a tail, say where the time of all executions goes. */
static void add_typical(Summary *summary)
{
	const ExecutionTrees *trees = summary->trees;
	Causes *causes = summary->typical = causes_new(trees->timeline, NULL);
	double mean_ns = 0;
	for (BlameId id = 1; id < trees->totals->len; id++) {
		double ns = g_array_index(trees->totals, LeafTotal, id).ns / trees->count;
		mean_ns += ns;
		if (ns)
			causes_add(causes, (Chain){ trees->blames, id }, ns);
	}
	causes_find_themes(causes, LEAST_OF_GROWTH * mean_ns);
	if (!causes->themes->len)
		return;
	uint32_t top = 0;
	for (uint32_t i = 1; i < causes->themes->len; i++)
		top = causes_theme(causes, i)->ns > causes_theme(causes, top)->ns ? i : top;
	add_theme(summary, (ExecutionEvidence){ causes, top, NULL, mean_ns, true }, causes_theme(causes, top)->ns,
	          trees->count);
}

void findings_from_executions(Summary *summary)
{
	if (!summary->timeline->markers->len)
		return;
	summary->executions = executions_from_markers(summary->timeline);
	if (!summary->executions->finished->len)
		return;
	summary->trees = execution_trees_new(summary->timeline, summary->executions);
	summary->comparison = compare_new(summary->trees, summary->trees, &(CompareOptions){ 0 }, NULL);
	if (!summary->comparison || comparison_growth(summary->comparison) < LEAST_GROWTH || !add_causes(summary))
		add_typical(summary);
}
