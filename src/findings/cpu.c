/* What uses the CPU, and why threads that are ready get none. */
#include "base/text.h"
#include "base/units.h"
#include "findings/summary.h"
#include "timeline/places.h"

static const double LEAST_CPU_SHARE = 0.1;
static const double NOTABLE_BENEATH = 0.03; /* Of a function's time. */
/* Shares of the window. */
static const double LEAST_HOT = 0.05;
static const double LEAST_THROTTLED = 0.05;
static const double LEAST_QUEUED = 0.2;

enum {
	MAX_HOT_FINDINGS = 3,
	FEWEST_SAMPLES = 5,
};

/* Threads of one name share their items. */
static void add_running(const Summary *summary, const Thread *thread, GArray *items, IdTable *ids)
{
	const Bottlenecks *bottlenecks = summary->bottlenecks;
	Slices slices = slices_of(thread, thread->start_ns, thread->end_ns);
	for (Slice slice; slices_next(&slices, &slice);) {
		if (slice.span->state != SPAN_RUNNING || standings_spins(bottlenecks->standings, slice.stack))
			continue;
		StackId stack = summary->trust.has_samples ? bottlenecks->corrected[slice.stack] : STACK_MISSING;
		if (!stack)
			continue;
		uint32_t id = id_table_intern(ids, thread->namesake, stack, items->len + 1);
		if (id > items->len)
			g_array_append_vals(items, &(RollupItem){ .stack = stack, .thread = thread->name }, 1);
		g_array_index(items, RollupItem, id - 1).ns += (double)(slice.end_ns - slice.start_ns);
	}
}

static GArray *roll_up_cpu(const Summary *summary, double least_ns)
{
	const Timeline *timeline = summary->timeline;
	g_autoptr(GArray) items = g_array_new(FALSE, FALSE, sizeof(RollupItem));
	g_auto(IdTable) ids = { 0 };
	for (ThreadId id = 1; id < timeline->thread_count; id++) {
		const Thread *thread = &timeline->threads[id];
		const Role *role = &summary->bottlenecks->standings->roles[id];
		bool ticks =
			role->heartbeat && !role->main &&
			(double)thread->state_ns[SPAN_RUNNING] < LEAST_HOT * (double)timeline_duration_ns(timeline);
		if (thread->selected && !ticks)
			add_running(summary, thread, items, &ids);
	}
	return rollup_gather(timeline, items, least_ns);
}

static char *hot_command(const Summary *summary, const Rollup *rollup)
{
	if (rollup->kind == ROLLUP_THREAD)
		return summary_command(summary, "info", NULL);
	bool has_own_lines =
		rollup->kind == ROLLUP_FUNCTION && rollup->location->line && 2 * rollup->callee_ns <= rollup->ns;
	char *annotate =
		has_own_lines ? summary_command_on(summary, "hot", "--annotate", rollup->location->function) : NULL;
	return annotate ?: summary_command(summary, "hot", NULL);
}

/* `hot` lists the system code and nameless code beneath a function apart, and so gives it a smaller figure. */
static void explain_difference_from_hot(GString *text, const Rollup *rollup, bool names_callee)
{
	double told_ns = names_callee ? MAX(rollup->callee_ns, rollup->kernel_ns) : 0;
	bool is_one_function = rollup->kind == ROLLUP_FUNCTION && 2 * rollup->nameless_ns <= rollup->ns;
	if (is_one_function && rollup->ns - rollup->self_ns - told_ns >= NOTABLE_BENEATH * rollup->ns)
		g_string_append_printf(text, " Without the %s that it calls, as 'hot' counts, it uses %s.",
		                       rollup->nameless_ns > 0 ? "system and nameless code" : "system code",
		                       format_time((int64_t)rollup->self_ns).text);
}

static void add_hot(Summary *summary, const Rollup *rollup, double wall_per_cpu)
{
	const Timeline *timeline = summary->timeline;
	g_autofree char *subject = phrase_rollup(timeline, rollup, summary->trust.names_differ);
	g_autofree char *inside = phrase_inside(rollup);
	GString *text = g_string_new(subject);
	double weight_ns = rollup->ns * wall_per_cpu;
	double run_share = weight_ns / (double)timeline_duration_ns(timeline);
	g_string_append_printf(text, " uses %s of the CPU time (%s)%s.",
	                       format_share(rollup->ns, summary->trust.state_ns[SPAN_RUNNING]).text,
	                       format_time((int64_t)rollup->ns).text, inside);
	if (run_share < 0.9 * rollup->ns / summary->trust.state_ns[SPAN_RUNNING])
		g_string_append_printf(text, " That is about %s of the wall time.", format_share(run_share, 1).text);
	explain_difference_from_hot(text, rollup, *inside);
	const Module *module = context_get(timeline->contexts, rollup->context)->module;
	if (module && module->kind == MODULE_GENERATED && g_str_equal(rollup->location->function, module->name))
		g_string_append(text,
		                " To name it, have the runtime write a perf map, as node --perf-basic-prof does.");
	else if (rollup->kind == ROLLUP_MODULE && 2 * rollup->callee_ns < rollup->ns)
		g_string_append(text, " Its debug symbols would show which function.");

	bool named = rollup->kind != ROLLUP_THREAD;
	summary_add(summary, (Finding){ .kind = FINDING_HOT,
	                                .sentence = g_string_free(text, FALSE),
	                                .command = hot_command(summary, rollup),
	                                .weight_ns = (int64_t)(rollup->kind == ROLLUP_REST ? weight_ns / 2 : weight_ns),
	                                .context = named ? rollup->context : CONTEXT_ROOT,
	                                .location = named ? rollup->location : NULL,
	                                .thread = rollup->thread,
	                                .state = span_state_name(SPAN_RUNNING) });
}

static void find_hot_code(Summary *summary)
{
	const Timeline *timeline = summary->timeline;
	const int64_t *wall_ns = summary->bottlenecks->wall.ns;
	double cpu_ns = summary->trust.state_ns[SPAN_RUNNING];
	double busy_ns = (double)(wall_ns[WALL_PARALLEL] + wall_ns[WALL_TAKING_TURNS] + wall_ns[WALL_SERIAL] +
	                          wall_ns[WALL_SPINNING]);
	if (cpu_ns <= 0 || busy_ns <= 0)
		return;
	double program_cpu_ns = 0;
	for (ThreadId id = 1; id < timeline->thread_count; id++)
		program_cpu_ns += (double)timeline->threads[id].state_ns[SPAN_RUNNING];
	double wall_per_cpu = busy_ns / program_cpu_ns;

	/* In a service that is mostly idle, what matters is the time that it does work. */
	double at_work_ns =
		summary->trust.unselected_threads ? 0 : (double)(timeline_duration_ns(timeline) - wall_ns[WALL_IDLE]);
	double least_ns = MAX(LEAST_CPU_SHARE * cpu_ns, LEAST_HOT * at_work_ns / wall_per_cpu);
	g_autoptr(GArray) rollups =
		roll_up_cpu(summary, MAX(least_ns, FEWEST_SAMPLES * (double)timeline->sample_period_ns));
	for (guint i = 0; i < MIN(rollups->len, MAX_HOT_FINDINGS); i++)
		add_hot(summary, &g_array_index(rollups, Rollup, i), wall_per_cpu);
}

static void add_shortage(Summary *summary, char *sentence, double weight_ns)
{
	summary_add(summary, (Finding){ .kind = FINDING_CPU_SHORTAGE,
	                                .sentence = sentence,
	                                .command = summary_command(summary, "path", NULL),
	                                .weight_ns = (int64_t)weight_ns,
	                                .state = span_state_name(SPAN_RUNNABLE) });
}

static bool blames_a_lock(const Summary *summary)
{
	for (guint i = 0; i < summary->findings->len; i++)
		if (g_array_index(summary->findings, Finding, i).blocks_lock)
			return true;
	return false;
}

static void find_queueing(Summary *summary)
{
	const Timeline *timeline = summary->timeline;
	const CpuQueue *queue = &summary->bottlenecks->queue;
	double ready = queue->mean_running + queue->mean_runnable;
	double lost_ns = ready > 0 ? (double)queue->queued_ns * queue->mean_runnable / ready : 0;
	if (lost_ns < LEAST_QUEUED * (double)timeline_duration_ns(timeline))
		return;

	double cpus = (double)MAX(trace_number(timeline->trace, PROPERTY_CPU_COUNT), timeline->cpu_count);
	double usable = MAX(MIN(ready, cpus) - queue->mean_running, 0);
	g_autofree char *cause = NULL;
	if (queue->mean_running >= 0.85 * cpus) {
		cause = g_strdup("The program keeps every CPU busy, so more threads will not help.");
	} else if (queue->rival && queue->mean_rivals >= 0.5 * usable) {
		cause = g_strdup_printf("Other programs take the CPUs, above all %s.", queue->rival->name);
	} else if (timeline->has_wakers && !blames_a_lock(summary)) {
		/* Threads that hand a lock around queue like this too, and then the lock is the answer. */
		cause = g_strdup_printf("The machine has %.0f CPU%s, so look at CPU affinity, other load, and how "
		                        "often threads wake each other.",
		                        cpus, plural((guint64)cpus));
	} else {
		return;
	}
	g_autofree char *cost = phrase_cost(timeline, (double)queue->queued_ns);
	/* Only as much is lost as the machine could have given. */
	add_shortage(summary,
	             g_strdup_printf("Threads queue for a CPU for %s: on average %.1f are ready and %.1f run. %s", cost,
	                             ready, queue->mean_running, cause),
	             (double)queue->queued_ns * usable / MAX(MIN(ready, cpus), 1));
}

void findings_from_cpu(Summary *summary)
{
	const Timeline *timeline = summary->timeline;
	find_hot_code(summary);
	find_queueing(summary);

	double throttled_ns = (double)summary->bottlenecks->wall.ns[WALL_THROTTLED];
	if (throttled_ns <= LEAST_THROTTLED * (double)timeline_duration_ns(timeline))
		return;
	g_autofree char *cost = phrase_cost(timeline, throttled_ns);
	add_shortage(summary,
	             g_strdup_printf("The CPU quota of its cgroup stops the program for %s. Raise cpu.max, or the "
	                             "container's CPU limit.",
	                             cost),
	             throttled_ns);
}
