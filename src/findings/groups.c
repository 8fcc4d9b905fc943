#include "findings/groups.h"

#include "findings/thresholds.h"
#include "timeline/ownership.h"

typedef struct {
	const Summary *summary;
	const Timeline *timeline;
	GArray *groups;
	IdTable group_ids;
	IdTable locks_by_function; /* Indices into the contended locks, from 1. */
	uint32_t *lock_indices;    /* The same, by LockId. */
	IdTable disk_calls;        /* Indices into `disk_ns`, by function and call. */
	GArray *disk_ns;
	double *profiled_ns[SPAN_STATE_COUNT]; /* By culprit context. */
	bool is_confined;
} Sorter;

static MechanismGroup *find_group(Sorter *sorter, Diagnosis diagnosis, const void *key)
{
	uint32_t id = id_table_intern(&sorter->group_ids, diagnosis.mechanism, (uintptr_t)key, sorter->groups->len + 1);
	if (id > sorter->groups->len)
		g_array_append_val(sorter->groups,
		                   ((MechanismGroup){ diagnosis, .items = g_array_new(FALSE, FALSE, sizeof(RollupItem)),
		                                      .leaves = g_array_new(FALSE, FALSE, sizeof(RollupItem)) }));
	return &g_array_index(sorter->groups, MechanismGroup, id - 1);
}

static const char *function_of(const Sorter *sorter, StackId stack)
{
	return stack_culprit(sorter->timeline->trace, stack).location->function;
}

static RollupItem item_of(const Sorter *sorter, Chain chain, BlameId link, double ns)
{
	const Blame *blame = blame_get(chain.blames, link), *last = chain_last(chain);
	RollupItem item = { blame->stack,
		            blame->stack,
		            blame->thread,
		            ns,
		            blame->wait,
		            blame->rival ? STATE_RUNNING : blame->state,
		            last->rival && last != blame ? last->thread : NULL,
		            last != blame ? chain.id : 0 };
	if (item.state == STATE_RUNNING)
		item.stack = !sorter->summary->trust.has_samples ? STACK_MISSING : sorter->summary->bottlenecks->corrected[item.seen] ?: item.seen;
	return item;
}

static void index_locks(Sorter *sorter)
{
	const GArray *locks = sorter->summary->bottlenecks->locks;
	for (guint i = 0; i < locks->len; i++) {
		const ContendedLock *lock = &g_array_index(locks, ContendedLock, i);
		sorter->lock_indices[lock->id] = i + 1;
		for (guint j = 0; lock->id && j < lock->sites->len; j++)
			id_table_intern(&sorter->locks_by_function, 0,
			                (uintptr_t)g_array_index(lock->sites, Site, j).location->function, i + 1);
	}
}

static double *disk_ns_of(Sorter *sorter, StackId stack)
{
	uint32_t call = id_table_intern(&sorter->disk_calls, 0, (uintptr_t)stack_traits(sorter->timeline, stack)->entry,
	                                sorter->disk_calls.count + 1);
	uint32_t id = id_table_intern(&sorter->disk_calls, call, (uintptr_t)function_of(sorter, stack),
	                              sorter->disk_calls.count + 1);
	g_array_set_size(sorter->disk_ns, MAX(sorter->disk_ns->len, 2 * id + 2));
	return &g_array_index(sorter->disk_ns, double, 2 * (size_t)id);
}

/* Sums each call's time on the disk, and then that on the CPU. */
static void note_disk_time(Sorter *sorter, Chain chain, double ns)
{
	const Blame *leaf = blame_get(chain.blames, chain_on_path(chain));
	if (leaf->state == STATE_DISK ||
	    (leaf->state == STATE_RUNNING && stack_traits(sorter->timeline, leaf->stack)->work == WORK_SYSCALL))
		disk_ns_of(sorter, leaf->stack)[leaf->state == STATE_RUNNING] += ns;
}

/* CPU time that is part of the price of a lock or of the disk goes to that. Returns the index of the lock, or 0. */
static uint32_t reassign_cpu_time(Sorter *sorter, Chain chain, Diagnosis *diagnosis)
{
	StackId stack = chain_last(chain)->stack;
	StackTraits traits = *stack_traits(sorter->timeline, stack);
	bool locks = wait_is_for_lock(traits.primitive) || (traits.work == WORK_ATOMIC && traits.entry);
	uint32_t lock = locks ? id_table_find(&sorter->locks_by_function, 0, (uintptr_t)function_of(sorter, stack)) : 0;
	if (lock)
		diagnosis->mechanism = MECHANISM_LOCK;
	else if (traits.work == WORK_EXCEPTION)
		diagnosis->mechanism = MECHANISM_EXCEPTIONS;
	else if (traits.work == WORK_SPIN)
		diagnosis->mechanism = MECHANISM_SPINNING;
	else if (chain_last(chain)->rival && sorter->is_confined)
		diagnosis->mechanism = MECHANISM_AFFINITY;
	else if (traits.work == WORK_SYSCALL &&
	         disk_ns_of(sorter, stack)[0] > LEAST_WAIT_BESIDE_CPU * disk_ns_of(sorter, stack)[1])
		diagnosis->mechanism = MECHANISM_DISK;
	return lock;
}

static void add_chain(Sorter *sorter, Chain chain, double ns)
{
	const Timeline *timeline = sorter->timeline;
	Diagnosis diagnosis = diagnose_chain(chain);
	const Wait *wait = timeline_wait(timeline, blame_get(chain.blames, diagnosis.link)->wait);
	uint32_t lock = diagnosis.mechanism == MECHANISM_CPU ? reassign_cpu_time(sorter, chain, &diagnosis)
	                : wait->lock                         ? sorter->lock_indices[wait->lock]
	                                                     : 0;
	bool is_lock = diagnosis.mechanism == MECHANISM_LOCK || diagnosis.mechanism == MECHANISM_STARVATION;
	RollupItem leaf =
		item_of(sorter, chain, diagnosis.mechanism == MECHANISM_CPU ? chain.id : chain_on_path(chain), ns);
	if (leaf.state == STATE_RUNNING || leaf.state > STATE_THROTTLED)
		sorter->profiled_ns[leaf.state == STATE_RUNNING ? SPAN_RUNNING : SPAN_BLOCKED]
				   [timeline_culprit(timeline, leaf.stack)] += ns;
	if ((is_lock && !lock) || (wait->endless && sorter->summary->hang))
		return;

	const ContendedLock *contended =
		is_lock ? &g_array_index(sorter->summary->bottlenecks->locks, ContendedLock, lock - 1) : NULL;
	bool by_site = diagnosis.mechanism >= MECHANISM_HERD && diagnosis.mechanism <= MECHANISM_RETRANSMISSION;
	MechanismGroup *group = find_group(sorter, diagnosis,
	                                   is_lock            ? (const void *)contended
	                                   : diagnosis.spawns ? (const void *)diagnosis.spawns
	                                   : by_site          ? diagnosis.site
	                                                      : NULL);
	group->lock = contended;
	group->ns += ns;
	group->fork_ns += stack_traits(timeline, leaf.seen)->syscall_kind == SYSCALL_SPAWN ? ns : 0;
	RollupItem item = item_of(sorter, chain, diagnosis.link, ns);
	g_array_append_val(group->items, item);
	if (diagnosis.link != chain_on_path(chain) && diagnosis.link != chain.id)
		g_array_append_val(group->leaves, leaf);
}

static void add_part(Sorter *sorter, Mechanism mechanism, const Bottleneck *bottleneck, const BottleneckPart *part,
                     double ns)
{
	const Timeline *timeline = sorter->timeline;
	const Activity *activity = &part->activity;
	State state = bottleneck->state == SPAN_BLOCKED ? (State)timeline_wait(timeline, activity->wait)->state
	                                                : STATE_RUNNING;
	RollupItem item = { activity->stack,
		            activity->stack,
		            bottleneck->thread,
		            ns,
		            activity->wait,
		            state,
		            state == STATE_OUTSIDE ? timeline->threads[activity->blocker].name : NULL,
		            0 };
	MechanismGroup *group = find_group(sorter, (Diagnosis){ .mechanism = mechanism }, NULL);
	group->ns += ns;
	g_array_append_val(group->items, item);
}

static bool is_spun_for(const Bottleneck *bottleneck)
{
	for (guint i = 0; i < bottleneck->waiters->len; i++)
		if (g_array_index(bottleneck->waiters, Waiter, i).mechanism == WAIT_SPIN)
			return true;
	return false;
}

/*
 * Two things hold a program up that no chain shows: a sleep while nobody else is at work, and code for which others
 * spin. The criticality of each makes up what the profile lacks of it.
 */
static void add_unchained(Sorter *sorter, const Bottleneck *bottleneck)
{
	bool runs = bottleneck->state == SPAN_RUNNING;
	if (bottleneck->state == SPAN_RUNNABLE || (runs && !is_spun_for(bottleneck)))
		return;
	double *profiled_ns = &sorter->profiled_ns[bottleneck->state][bottleneck->context];
	double lacking = runs ? 1 - *profiled_ns / (double)bottleneck->critical_ns : !*profiled_ns;
	for (guint i = 0; lacking > 0 && i < bottleneck->parts->len; i++) {
		const BottleneckPart *part = &g_array_index(bottleneck->parts, BottleneckPart, i);
		if (runs ? !part->spinning
		         : timeline_wait(sorter->timeline, part->activity.wait)->purpose == PURPOSE_SLEEP)
			add_part(sorter, runs ? MECHANISM_CPU : MECHANISM_SLEEP, bottleneck, part,
			         lacking * (double)part->ns);
	}
}

static void add_idle(Sorter *sorter, const Bottleneck *idle)
{
	for (guint i = 0; idle->state == SPAN_BLOCKED && i < idle->parts->len; i++) {
		const BottleneckPart *part = &g_array_index(idle->parts, BottleneckPart, i);
		bool paces = timeline_wait(sorter->timeline, part->activity.wait)->purpose == PURPOSE_PACING;
		add_part(sorter, paces ? MECHANISM_PACING : MECHANISM_IDLE, idle, part, (double)part->ns);
	}
}

/* Whether its threads queue behind each other on fewer CPUs than the machine has. */
static bool is_confined(const Summary *summary)
{
	const Timeline *timeline = summary->timeline;
	double cpus = (double)trace_number(timeline->trace, PROPERTY_CPU_COUNT);
	for (ThreadId id = 1; id < timeline->thread_count; id++) {
		uint32_t allowed = trace_thread(timeline->trace, id)->settings.allowed_cpus;
		if (allowed && allowed < cpus &&
		    (double)timeline->threads[id].state_ns[SPAN_RUNNABLE] >
		            LEAST_COST * (double)timeline_duration_ns(timeline))
			return summary->bottlenecks->queue.mean_running + summary->bottlenecks->queue.mean_rivals <=
			       cpus - 0.5;
	}
	return false;
}

static void clear_group(void *data)
{
	MechanismGroup *group = data;
	g_array_unref(group->items);
	g_array_unref(group->leaves);
}

static void add_profile(Sorter *sorter, const RunProfile *profile)
{
	const double *wall_ns = (const double *)profile->wall_ns->data;
	for (BlameId id = 1; id < profile->wall_ns->len; id++)
		if (wall_ns[id] > 0)
			note_disk_time(sorter, (Chain){ profile->blames, id }, wall_ns[id]);
	for (BlameId id = 1; id < profile->wall_ns->len; id++)
		if (wall_ns[id] > 0)
			add_chain(sorter, (Chain){ profile->blames, id }, wall_ns[id]);
}

GArray *mechanism_groups_new(const Summary *summary)
{
	const Timeline *timeline = summary->timeline;
	const Bottlenecks *bottlenecks = summary->bottlenecks;
	/* The tree grows on use, so it must be whole before tables are sized by it. */
	for (StackId stack = 1; stack < timeline->trace->stacks->len; stack++)
		timeline_context(timeline, stack);
	g_autofree double *running_ns = g_new0(double, context_count(timeline->contexts)),
			  *blocked_ns = g_new0(double, context_count(timeline->contexts));
	g_autofree uint32_t *lock_indices = g_new0(uint32_t, timeline->locks->len);
	g_autoptr(GArray) disk_ns = g_array_new(FALSE, TRUE, sizeof(double));
	Sorter sorter = { summary,
		          timeline,
		          g_array_new(FALSE, FALSE, sizeof(MechanismGroup)),
		          .lock_indices = lock_indices,
		          .disk_ns = disk_ns,
		          .profiled_ns = { [SPAN_RUNNING] = running_ns, [SPAN_BLOCKED] = blocked_ns },
		          .is_confined = is_confined(summary) };
	g_array_set_clear_func(sorter.groups, clear_group);
	index_locks(&sorter);
	add_profile(&sorter, summary->profile);
	for (guint i = 0; timeline->has_schedule && i < bottlenecks->findings->len; i++)
		add_unchained(&sorter, &g_array_index(bottlenecks->findings, Bottleneck, i));
	for (guint i = 0; timeline->has_schedule && !summary->hang && i < bottlenecks->idle->len; i++)
		add_idle(&sorter, &g_array_index(bottlenecks->idle, Bottleneck, i));
	id_table_clear(&sorter.group_ids);
	id_table_clear(&sorter.locks_by_function);
	id_table_clear(&sorter.disk_calls);
	return sorter.groups;
}
