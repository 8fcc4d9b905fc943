#include "analysis/replay/overtaking.h"

#include "analysis/path/path.h"

struct Overtaking {
	const Script *script;
	ExecutionTrees *trees;
	double *unchanged_ns;
	bool *interleaved;
};

/* Executions are in order of start, so each needs only be held against the one on its thread that ends last. */
static bool *find_interleaved(const Executions *executions)
{
	bool *interleaved = g_new0(bool, executions->finished->len);
	g_autofree const Execution **latest = g_new0(const Execution *, executions->timeline->thread_count);
	for (uint32_t i = 0; i < executions->finished->len; i++) {
		const Execution *execution = executions_at(executions, i), **other = &latest[execution->thread];
		if (*other && execution_end_ns(*other) > execution->start_ns)
			interleaved[i] = interleaved[*other - executions_at(executions, 0)] = true;
		if (!*other || execution_end_ns(*other) < execution_end_ns(execution))
			*other = execution;
	}
	return interleaved;
}

Overtaking *overtaking_new(const Script *script, double *durations)
{
	Overtaking *overtaking = g_new(Overtaking, 1);
	overtaking->script = script;
	overtaking->trees = execution_trees_new(script->timeline, script->executions);
	overtaking->unchanged_ns = durations;
	overtaking->interleaved = find_interleaved(script->executions);
	return overtaking;
}

void overtaking_free(Overtaking *overtaking)
{
	execution_trees_free(overtaking->trees);
	g_free(overtaking->unchanged_ns);
	g_free(overtaking->interleaved);
	g_free(overtaking);
}

/* The share that the change takes from each chain, which is the most that it takes from any link. */
static float *savings_by_chain(const Overtaking *overtaking, const float *factors)
{
	const Script *script = overtaking->script;
	g_autofree float *of_work = g_new0(float, script->timeline->trace->stacks->len);
	g_autofree float *of_wait = g_new0(float, script->timeline->trace->stacks->len);
	for (guint i = 1; i < script->occupations->len; i++) {
		const Occupation *occupation = script_occupation(script, i);
		bool awaits = occupation->kind == OCCUPATION_AWAITING;
		bool stays = awaits && timeline_wait(script->timeline, occupation->wait)->lock && factors[i] > 0;
		(awaits ? of_wait : of_work)[occupation->stack] = stays ? 0 : 1 - factors[i];
	}
	const Blames *blames = overtaking->trees->blames;
	float *savings = g_new0(float, blames_count(blames));
	for (BlameId id = 1; id < blames_count(blames); id++) {
		const Blame *link = blame_get(blames, id);
		const float *of_link = link->state == STATE_THREAD ? of_wait : of_work;
		savings[id] = MAX(savings[link->waiter], link->stack ? of_link[link->stack] : 0);
	}
	return savings;
}

void overtaking_apply(const Overtaking *overtaking, const float *factors, bool everywhere, double *durations)
{
	const ExecutionTrees *trees = overtaking->trees;
	g_autofree float *savings = savings_by_chain(overtaking, factors);
	for (uint32_t i = 0; i < trees->count; i++) {
		if (!everywhere && !overtaking->interleaved[i])
			continue;
		double whole_ns = 0, saved_ns = 0;
		uint32_t tree = trees->stand_ins[i];
		for (size_t leaf = trees->first_leaf[tree]; leaf < trees->first_leaf[tree + 1]; leaf++) {
			whole_ns += (double)trees->leaves[leaf].ns;
			saved_ns += (double)trees->leaves[leaf].ns * savings[trees->leaves[leaf].blame];
		}
		if (saved_ns > 0)
			durations[i] = MIN(durations[i], overtaking->unchanged_ns[i] * (1 - saved_ns / whole_ns));
	}
}
