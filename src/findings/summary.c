#include "analysis/interpreters.h"
#include "findings/sources.h"
#include "timeline/ownership.h"

const char *finding_kind_name(FindingKind kind)
{
	static const char *const names[] = {
		"slow_executions", "held_replies", "hang", "requests",  "path", "bottleneck", "hot", "lock",
		"spinning",        "cpu_shortage", "idle", "variation",
	};
	return names[kind];
}

static void add_hang(Summary *summary)
{
	const Timeline *timeline = summary->timeline;
	const Hang *hang = summary->hang;
	StackId stack = hang->suspect.span->stack;
	summary_add(summary, (Finding){ .kind = FINDING_HANG,
	                                .mechanism = hang->cycle->len ? MECHANISM_DEADLOCK : MECHANISM_HANG,
	                                .ns = (double)hang->silent_ns,
	                                .count = hang->cycle->len ?: hang->on_locks,
	                                .object = span_wait(timeline, hang->suspect.span)->object,
	                                .context = timeline_culprit(timeline, stack),
	                                .location = stack_culprit(timeline->trace, stack).location,
	                                .thread = hang->suspect.thread->name,
	                                .state = span_state_name(SPAN_BLOCKED) });
}

static void clear_finding(void *finding)
{
	g_clear_pointer(&((Finding *)finding)->waiters, g_array_unref);
}

Summary *summary_new(const Timeline *timeline, const char *arguments)
{
	return summary_new_for(executions_by_default(timeline), arguments, "");
}

Summary *summary_new_for(Executions *executions, const char *arguments, const char *choice)
{
	const Timeline *timeline = executions->timeline;
#if WHYSLOW_LATENCY
	VariationSearch *variations = findings_start_latency(timeline);
#endif
	Summary *summary = g_new0(Summary, 1);
	summary->timeline = timeline;
	summary->arguments = arguments;
	summary->choice = choice;
	summary->executions = executions;
	summary->trust = trust_measure(timeline);
	summary->interpreter = interpreters_find(timeline);
	summary->bottlenecks = bottlenecks_find(timeline, 0);
	summary->hang = hang_find(timeline);
	summary->rollups = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	summary->findings = g_array_new(FALSE, FALSE, sizeof(Finding));
	g_array_set_clear_func(summary->findings, clear_finding);

	findings_from_executions(summary);
	if (summary->hang)
		add_hang(summary);
	findings_from_run(summary);
#if WHYSLOW_LATENCY
	findings_from_latency(summary, variations);
#endif
	findings_rank(summary);
	return summary;
}

void summary_free(Summary *summary)
{
	g_array_unref(summary->findings);
	g_ptr_array_unref(summary->rollups);
	g_free(summary->typical_ns);
	g_clear_pointer(&summary->typical, causes_free);
	g_clear_pointer(&summary->comparison, comparison_free);
	g_clear_pointer(&summary->spread, spread_free);
	g_clear_pointer(&summary->trees, execution_trees_free);
	g_clear_pointer(&summary->executions, executions_free);
	g_clear_pointer(&summary->profile, run_profile_free);
	g_clear_pointer(&summary->hang, hang_free);
	bottlenecks_free(summary->bottlenecks);
	g_free(summary);
}
