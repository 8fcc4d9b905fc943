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

unsigned findings_add_slow_causes(Summary *summary)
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

/* By BlameId. */
static double *mean_times(const ExecutionTrees *trees, const Group *group)
{
	double *ns = g_new0(double, trees->totals->len);
	for (uint32_t member = 0; member < (group ? group->member_count : trees->count); member++) {
		uint32_t index = group ? group->members[member] : member;
		for (size_t i = trees->first_leaf[index]; i < trees->first_leaf[index + 1]; i++)
			ns[trees->leaves[i].blame] += (double)trees->leaves[i].ns * trees->weights[index] /
			                              (group ? group->count : trees->count);
	}
	return ns;
}

unsigned findings_add_typical(Summary *summary, const Group *group)
{
	const ExecutionTrees *trees = summary->trees;
	const double *chain_ns = summary->typical_ns = mean_times(trees, group);
	Causes *causes = summary->typical = causes_new(trees->timeline, NULL);
	double mean_ns = 0;
	for (BlameId id = 1; id < trees->totals->len; id++) {
		double ns = chain_ns[id];
		mean_ns += ns;
		if (ns)
			causes_add(causes, (Chain){ trees->blames, id }, ns);
	}
	causes_find_themes(causes, LEAST_OF_GROWTH * mean_ns);
	if (!causes->themes->len)
		return 0;
	uint32_t top = 0;
	for (uint32_t i = 1; i < causes->themes->len; i++)
		top = causes_theme(causes, i)->ns > causes_theme(causes, top)->ns ? i : top;
	add_theme(
		summary,
		(ExecutionEvidence){ causes, top, NULL, mean_ns, .is_first = true, .kind = group ? group->kind : NULL },
		causes_theme(causes, top)->ns, group ? group->count : trees->count);
	return 1;
}

void findings_from_executions(Summary *summary)
{
	if (!summary->executions->finished->len)
		return;
	summary->trees = execution_trees_new(summary->timeline, summary->executions);
	summary->comparison = compare_new(summary->trees, summary->trees, &(CompareOptions){ 0 }, NULL);
	if (summary->executions->service)
		findings_from_requests(summary);
	else if (!summary->comparison || comparison_growth(summary->comparison) < LEAST_GROWTH ||
	         !findings_add_slow_causes(summary))
		findings_add_typical(summary, NULL);
}
