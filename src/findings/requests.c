/* The findings on a service: why its slow requests are slow, and what the typical one spends its time on. */
#include "findings/sources.h"

static bool has_tail(const Comparison *comparison)
{
	if (!comparison || !comparison->differs)
		return false;
	double growth = comparison_growth(comparison), delta_ns = comparison->total.delta_ns;
	return (growth >= TAIL_LEAST_GROWTH && delta_ns >= TAIL_LEAST_NS) ||
	       (growth >= STEEP_TAIL_GROWTH && delta_ns >= STEEP_TAIL_LEAST_NS);
}

/* Two kinds of quick request can part more clearly than the quick do from the few slow ones. */
static void compare_slowest(Summary *summary)
{
	g_autoptr(Filter) fast = filter_parse(TYPICAL_FILTER, NULL), slow = filter_parse(SLOWEST_FILTER, NULL);
	g_autoptr(Comparison) comparison =
		compare_new(summary->trees, summary->trees, &(CompareOptions){ .fast = fast, .slow = slow }, NULL);
	if (!has_tail(comparison) || groups_imbalance(&comparison->groups).name)
		return;
	g_clear_pointer(&summary->comparison, comparison_free);
	summary->comparison = g_steal_pointer(&comparison);
}

static void explain_peer(const Summary *summary, Finding *finding)
{
	const Causes *causes = finding->executions.causes;
	Chain chain = causes_at(causes, causes_theme(causes, finding->executions.theme)->main_cause)->example;
	const Blame *last = blame_get(chain.blames, chain_on_path(chain));
	const Wait *wait = timeline_wait(summary->timeline, last->wait);
	for (const Finding *earlier = (const Finding *)summary->findings->data; earlier < finding; earlier++)
		if (earlier->executions.peer.address == trace_object(summary->timeline->trace, wait->object)->peer_name)
			return;
	if (wait->mechanism == WAIT_REPLY && !wait->socket && last->state > STATE_THROTTLED)
		finding->executions.peer = peer_measure(summary->timeline, wait->object);
}

/* Running its own code is what a request is for. Waiting is a problem once it is long. */
static void judge_typical(Finding *finding)
{
	const ExecutionEvidence *evidence = &finding->executions;
	const Blame *last = chain_last(
		causes_at(evidence->causes, causes_theme(evidence->causes, evidence->theme)->main_cause)->example);
	bool works = last->state == STATE_RUNNING && !last->waiter && finding->mechanism == MECHANISM_CPU;
	if (works || finding->ns < TAIL_LEAST_NS)
		finding->kind = FINDING_REQUESTS;
}

/* A mean over several kinds would describe no request, so the kind that takes the most time stands for them. */
static void add_typical(Summary *summary, bool tail_is_explained)
{
	const Kinds *kinds = summary->executions->kinds;
	bool has_kinds = kinds && kinds->count > 1;
	g_auto(Group) costliest = has_kinds ? group_of_kind(summary->trees, kinds->at) : (Group){ 0 };
	const Group *fast = summary->has_tail ? &summary->comparison->groups.fast : NULL;
	if (!findings_add_typical(summary, has_kinds ? &costliest : fast))
		return;
	Finding *finding = &g_array_index(summary->findings, Finding, summary->findings->len - 1);
	judge_typical(finding);
	/* What a long kind always does must not outrank what makes some requests slow. */
	if (has_kinds && tail_is_explained)
		finding->kind = FINDING_REQUESTS;
}

void findings_from_requests(Summary *summary)
{
	const Executions *executions = summary->executions;
	const Service *service = executions->service;
	summary->spread = spread_new(executions);
	if (!has_tail(summary->comparison) && executions->finished->len >= FEWEST_FOR_SLOWEST)
		compare_slowest(summary);
	const Comparison *comparison = summary->comparison;
	summary->has_tail = has_tail(comparison);

	/* With its clients in the recording, a service may be only a small part of the job. */
	summary->service_leads = 2 * service->own_clients <= service->answered;
	bool tail_matters =
		summary->has_tail &&
		(summary->service_leads || (executions->finished->len >= FEWEST_OWN_REQUESTS &&
	                                    comparison->total.delta_ns * comparison->groups.slow.count >=
	                                            MAJOR_COST * (double)timeline_duration_ns(summary->timeline)));
	bool tail_is_explained = tail_matters && findings_add_slow_causes(summary);
	summary->service_leads |= tail_matters;
	if (summary->service_leads)
		add_typical(summary, tail_is_explained);
	for (guint i = 0; i < summary->findings->len; i++)
		explain_peer(summary, &g_array_index(summary->findings, Finding, i));
	if (summary->service_leads && service->held >= MAX(FEWEST_HELD, LEAST_HELD * service->answered))
		summary_add(summary, (Finding){ FINDING_HELD_REPLIES, MECHANISM_NAGLE, service->held_ns / service->held,
		                                .count = service->held });
}
