#include "analysis/replay/sharing.h"

#include "analysis/replay/thresholds.h"

typedef struct {
	ThreadId leader; /* Leads, by way of others, to the one that stands for the team. */
	ThreadId next;   /* In the team's list, which starts at that one. */
	double work_ns;
	bool balanced; /* For a leader: its team shows that it shares jobs. */
} Member;

struct Teams {
	const Script *script;
	Member *members; /* By thread. */
	bool *movable;   /* By occupation: whether several threads do much of it. */
};

static const Workload *workload_at(const Script *script, uint32_t index)
{
	return &g_array_index(script->workloads, Workload, index);
}

static ThreadId leader_of(Member *members, ThreadId id)
{
	while (members[id].leader != id)
		id = members[id].leader = members[members[id].leader].leader;
	return id;
}

typedef struct {
	double ns; /* Of the thread in hand. */
	ThreadId first_doer;
	bool shared;
} Job;

static void join_teams(Teams *teams, ThreadId id, const ContextId *contexts, Job *jobs)
{
	const Script *script = teams->script;
	const Part *part = &script->parts[id];
	Member *member = &teams->members[id];
	member->leader = id;
	for (uint32_t i = part->first_workload; i < part->end_workload; i++) {
		member->work_ns += workload_at(script, i)->ns;
		jobs[contexts[workload_at(script, i)->occupation]].ns += workload_at(script, i)->ns;
	}
	for (uint32_t i = part->first_workload; i < part->end_workload; i++) {
		Job *job = &jobs[contexts[workload_at(script, i)->occupation]];
		if (job != jobs && job->ns > ALIKE_LEAST_SHARE * member->work_ns) {
			job->shared = job->first_doer;
			job->first_doer = job->first_doer ?: id;
			ThreadId leader = leader_of(teams->members, job->first_doer);
			teams->members[leader_of(teams->members, id)].leader = leader;
		}
		job->ns = 0;
	}
}

static bool is_balanced(const Teams *teams, ThreadId leader)
{
	const Thread *threads = teams->script->timeline->threads;
	for (ThreadId id = leader; id; id = teams->members[id].next) {
		double life_ns = (double)(threads[id].end_ns - threads[id].start_ns);
		if (!threads[id].finishes || teams->script->parts[id].meets ||
		    teams->script->parts[id].awaited_ns > BALANCED_MOST_WAITING * life_ns ||
		    (double)ABS(threads[id].end_ns - threads[leader].end_ns) > BALANCED_END_SHARE * life_ns)
			return false;
	}
	return true;
}

Teams *teams_find(const Script *script)
{
	const Timeline *timeline = script->timeline;
	guint count = script->occupations->len;
	Teams *teams = g_new(Teams, 1);
	*teams = (Teams){ script, g_new0(Member, timeline->thread_count), g_new0(bool, count) };
	g_autofree ContextId *contexts = g_new0(ContextId, count);
	for (guint i = 1; i < count; i++)
		if (script_occupation(script, i)->stack >= STACK_FIRST_FREE)
			contexts[i] = timeline_culprit(timeline, script_occupation(script, i)->stack);
	g_autofree Job *jobs = g_new0(Job, context_count(timeline->contexts));
	for (ThreadId id = 1; id < timeline->thread_count; id++)
		join_teams(teams, id, contexts, jobs);
	for (guint i = 1; i < count; i++)
		teams->movable[i] = jobs[contexts[i]].shared;

	Member *members = teams->members;
	for (ThreadId id = 1; id < timeline->thread_count; id++) {
		ThreadId leader = leader_of(members, id);
		if (leader != id) {
			members[id].next = members[leader].next;
			members[leader].next = id;
		}
	}
	for (ThreadId id = 1; id < timeline->thread_count; id++)
		members[id].balanced = members[id].leader == id && is_balanced(teams, id);
	return teams;
}

void teams_free(Teams *teams)
{
	g_free(teams->members);
	g_free(teams->movable);
	g_free(teams);
}

typedef struct {
	double left_ns;  /* After the change. */
	double fixed_ns; /* The part of that which no other thread does. */
} Load;

/* Each member keeps the same share of its former work, or what it alone can do if that is more. */
static double find_common_share(const Teams *teams, ThreadId leader, const Load *loads)
{
	enum {
		HALVINGS = 20
	};
	double low = 0, high = 1;
	for (int i = 0; i < HALVINGS; i++) {
		double share = (low + high) / 2, excess_ns = 0;
		for (ThreadId id = leader; id; id = teams->members[id].next)
			excess_ns += MAX(loads[id].fixed_ns, share * teams->members[id].work_ns) - loads[id].left_ns;
		*(excess_ns > 0 ? &high : &low) = share;
	}
	return high;
}

static bool share_in_team(const Teams *teams, ThreadId leader, const float *factors, Load *loads, Shift *shifts)
{
	const Script *script = teams->script;
	for (ThreadId id = leader; id; id = teams->members[id].next) {
		for (uint32_t i = script->parts[id].first_workload; i < script->parts[id].end_workload; i++) {
			const Workload *workload = workload_at(script, i);
			double ns = workload->ns * factors[workload->occupation];
			loads[id].left_ns += ns;
			loads[id].fixed_ns += teams->movable[workload->occupation] ? 0 : ns;
		}
	}
	double share = find_common_share(teams, leader, loads);
	bool moves = false;
	for (ThreadId id = leader; id; id = teams->members[id].next) {
		double work_ns = teams->members[id].work_ns, left_ns = loads[id].left_ns;
		double taken_ns = MAX(loads[id].fixed_ns, share * work_ns) - left_ns;
		moves |= ABS(taken_ns) > LEAST_MOVED * work_ns;
		if (taken_ns < 0)
			shifts[id].given_away = (float)(-taken_ns / left_ns);
		else if (work_ns > left_ns)
			shifts[id].restored = (float)MIN(taken_ns / (work_ns - left_ns), 1);
	}
	return moves;
}

Shift *teams_share(const Teams *teams, const float *factors, bool all)
{
	uint32_t count = teams->script->timeline->thread_count;
	g_autofree Load *loads = g_new0(Load, count);
	g_autofree Shift *shifts = g_new0(Shift, count);
	bool moves = false;
	for (ThreadId id = 1; id < count; id++) {
		const Member *member = &teams->members[id];
		if (member->leader == id && member->next && (all || member->balanced))
			moves |= share_in_team(teams, id, factors, loads, shifts);
	}
	return moves ? g_steal_pointer(&shifts) : NULL;
}
