#include "import/schedule.h"

#include "base/units.h"

enum {
	/* How far back an inferred switch may be put. */
	PENDING_EVENTS = 1024,
};

Schedule schedule_begin(TraceWriter *writer)
{
	return (Schedule){
		.tasks = tasks_begin(writer),
		.cpus = g_array_new(FALSE, TRUE, sizeof(ScheduleCpu)),
		.pending = g_array_new(FALSE, FALSE, sizeof(Event)),
	};
}

void schedule_clear(Schedule *schedule)
{
	tasks_clear(&schedule->tasks);
	g_array_unref(schedule->cpus);
	g_array_unref(schedule->pending);
}

static void write_pending(Schedule *schedule, guint count)
{
	for (guint i = 0; i < count; i++)
		trace_writer_add_event(schedule->tasks.writer, &g_array_index(schedule->pending, Event, i));
	g_array_remove_range(schedule->pending, 0, count);
}

static void add_at(Schedule *schedule, guint place, const Event *event)
{
	g_array_insert_vals(schedule->pending, place, event, 1);
	if (schedule->pending->len == 8 * PENDING_EVENTS)
		write_pending(schedule, 7 * PENDING_EVENTS);
}

void schedule_add_event(Schedule *schedule, const Event *event)
{
	add_at(schedule, schedule->pending->len, event);
}

static void insert_event(Schedule *schedule, Event event)
{
	const Event *events = (const Event *)schedule->pending->data;
	guint count = schedule->pending->len, place = count;
	while (place && count - place < PENDING_EVENTS && events[place - 1].time_ns > event.time_ns)
		place--;
	if (count - place == PENDING_EVENTS)
		event.time_ns = events[place].time_ns;
	add_at(schedule, place, &event);
}

bool schedule_advance(Schedule *schedule, Moment *at, GError **error)
{
	if (at->time_ns < 0 || at->time_ns > INT64_MAX / 2)
		return fail(error, "an event's time is out of range");
	if (!schedule->has_events) {
		schedule->has_events = true;
		schedule->first_ns = schedule->now_ns = at->time_ns;
	}
	if (at->time_ns - schedule->first_ns > TRACE_MAX_DURATION_NS)
		return fail(error, "the recording passes the limit of 104 days");
	if (at->cpu < CPU_UNKNOWN || at->cpu >= TRACE_MAX_CPUS)
		return fail(error, "the recording passes the limit of %d CPUs", TRACE_MAX_CPUS);
	if (!import_check_threads(schedule->tasks.all->len, error))
		return false;

	/* The clocks of two CPUs may differ by a little. */
	schedule->late_events += schedule->now_ns - at->time_ns > NS_PER_MS;
	at->time_ns = schedule->now_ns = MAX(schedule->now_ns, at->time_ns);
	return true;
}

ScheduleCpu *schedule_cpu(Schedule *schedule, int32_t cpu)
{
	guint index = MAX(cpu, 0);
	if (index >= schedule->cpus->len)
		g_array_set_size(schedule->cpus, index + 1);
	return &g_array_index(schedule->cpus, ScheduleCpu, index);
}

/* Where the log names no CPU, a task takes the first that is free. */
static uint16_t cpu_of(Schedule *schedule, const Moment *at)
{
	if (at->cpu != CPU_UNKNOWN)
		return at->cpu;
	if (at->task && at->task->running)
		return at->task->cpu;
	uint16_t cpu = 0;
	while (cpu < TRACE_MAX_CPUS - 1 && schedule_cpu(schedule, cpu)->task)
		cpu++;
	return cpu;
}

static void set_running(Schedule *schedule, uint16_t number, int64_t time_ns, Task *task, bool known)
{
	ScheduleCpu *cpu = schedule_cpu(schedule, number);
	if (cpu->task) {
		cpu->task->running = false;
		cpu->task->changed_ns = time_ns;
	}
	*cpu = (ScheduleCpu){ .task = task, .known = known, .switched_ns = time_ns, .logged_ns = cpu->logged_ns };
	if (task) {
		task->known = task->running = true;
		task->cpu = number;
		task->changed_ns = task->seen_ns = time_ns;
	}
}

/* The task's switch-out went unlogged, so it ran only as long as it was seen to. */
static void take_off_cpu(Schedule *schedule, Task *task)
{
	if (!task || !task->running)
		return;
	task->unseen_switches++;
	if (task->followed)
		insert_event(schedule, (Event){ .kind = EVENT_SWITCH,
		                                .time_ns = task->seen_ns,
		                                .thread = task->id,
		                                .cpu = task->cpu,
		                                .detail = THREAD_SLEEPING });
	set_running(schedule, task->cpu, task->seen_ns, NULL, false);
}

static void put_on_cpu(Schedule *schedule, uint16_t number, int64_t time_ns, Task *task)
{
	take_off_cpu(schedule, task);
	take_off_cpu(schedule, schedule_cpu(schedule, number)->task);
	time_ns = MAX(MAX(time_ns, schedule->first_ns),
	              MAX(task->changed_ns, schedule_cpu(schedule, number)->switched_ns));
	Event event = { .time_ns = time_ns, .cpu = number };
	if (task->known) {
		event.kind = EVENT_SWITCH;
		event.other = task->id;
		event.value = 1; /* Who had the CPU until now is unknown. */
	} else {
		event.kind = EVENT_PRESENT;
		event.thread = task->id;
	}
	insert_event(schedule, event);
	set_running(schedule, number, time_ns, task, true);
}

void schedule_running(Schedule *schedule, const Moment *at, int64_t for_ns)
{
	uint16_t number = cpu_of(schedule, at);
	Task *task = at->task;
	schedule_cpu(schedule, number)->logged_ns = at->time_ns;
	if (!task) {
		take_off_cpu(schedule, schedule_cpu(schedule, number)->task);
		return;
	}
	if (!task->running || task->cpu != number) {
		schedule->inferred_switches += task->known && task->followed;
		task->unseen_switches += schedule_cpu(schedule, number)->switched_ns != 0;
		put_on_cpu(schedule, number, at->time_ns - for_ns, task);
	}
	task->seen_ns = at->time_ns;
}

void schedule_enter(Schedule *schedule, const Moment *at)
{
	uint16_t number = cpu_of(schedule, at);
	Task *task = at->task;
	if (task && (!task->running || task->cpu != number))
		put_on_cpu(schedule, number, at->time_ns, task);
}

static void change_tasks(Schedule *schedule, const Moment *at, ThreadState state, Task *next, bool next_is_known)
{
	Task *task = at->task;
	schedule_running(schedule, at, 0);
	uint16_t number = task ? task->cpu : cpu_of(schedule, at);
	if (next != task)
		take_off_cpu(schedule, next);

	const ScheduleCpu *cpu = schedule_cpu(schedule, number);
	schedule->switches++;
	schedule->switches_from_idle += !task;
	schedule_add_event(schedule, &(Event){ .kind = EVENT_SWITCH,
	                                       .time_ns = at->time_ns,
	                                       .thread = task_id(task),
	                                       .other = task_id(next),
	                                       .cpu = number,
	                                       .detail = task ? state : THREAD_PREEMPTED,
	                                       .value = !cpu->known && cpu->switched_ns });
	set_running(schedule, number, at->time_ns, next, next_is_known);
	if (next)
		next->switches++;
	if (!task)
		return;

	StackId stack = at->stack ? at->stack : task->next_wait_stack;
	if (stack && state != THREAD_DEAD)
		schedule_add_event(schedule, &(Event){ .kind = EVENT_WAIT_STACK,
		                                       .time_ns = at->time_ns,
		                                       .thread = task->id,
		                                       .stack = stack });
	task->next_wait_stack = STACK_NONE;
	task->switches++;
	task->dead = state == THREAD_DEAD;
}

void schedule_switch(Schedule *schedule, const Moment *at, ThreadState state, Task *next)
{
	change_tasks(schedule, at, state, next, true);
}

void schedule_leave(Schedule *schedule, const Moment *at, ThreadState state)
{
	change_tasks(schedule, at, state, NULL, false);
}

/* Inside an interrupt, the task on the CPU is a bystander. */
static WakeCause wake_cause(const ScheduleCpu *cpu, const Moment *at)
{
	if (at->irq != IRQ_NONE && cpu->in_timer)
		return WAKE_TIMER;
	if (at->irq == IRQ_HARD || (at->irq == IRQ_UNKNOWN && cpu->hard_cause))
		return cpu->hard_cause ? cpu->hard_cause : WAKE_INTERRUPT;
	if (at->irq == IRQ_SOFT || (at->irq == IRQ_UNKNOWN && cpu->soft_cause))
		return cpu->soft_cause ? cpu->soft_cause : WAKE_INTERRUPT;
	return at->task ? WAKE_THREAD : WAKE_INTERRUPT;
}

static void add_waker_stack(Schedule *schedule, const Moment *at, const Task *woken)
{
	if (at->stack && at->task)
		schedule_add_event(schedule, &(Event){ .kind = EVENT_WAKER_STACK,
		                                       .time_ns = woken->changed_ns,
		                                       .thread = at->task->id,
		                                       .other = woken->id,
		                                       .stack = at->stack });
}

void schedule_wake(Schedule *schedule, const Moment *at, Task *woken)
{
	if (!woken)
		return;
	WakeCause cause = wake_cause(schedule_cpu(schedule, at->cpu), at);
	schedule->wakes++;
	schedule->wakes_without_context += cause == WAKE_THREAD && at->irq == IRQ_UNKNOWN;
	schedule_add_event(schedule, &(Event){ .kind = EVENT_WAKE,
	                                       .time_ns = at->time_ns,
	                                       .thread = woken->id,
	                                       .other = cause == WAKE_THREAD ? at->task->id : 0,
	                                       .detail = cause });
	woken->known = true;
	woken->changed_ns = at->time_ns;
	if (cause == WAKE_THREAD)
		add_waker_stack(schedule, at, woken);
}

Task *schedule_fork(Schedule *schedule, const Moment *at, int32_t tid)
{
	Task *child = tasks_get(&schedule->tasks, tid);
	if (!child || child == at->task)
		return NULL;
	if (child->seen_ns) {
		/* The id's last owner is gone, though its exit was not logged. */
		take_off_cpu(schedule, child);
		child = tasks_add(&schedule->tasks, tid);
	}
	if (!child->known) {
		child->known = true;
		child->changed_ns = at->time_ns;
		schedule_add_event(schedule, &(Event){ .kind = EVENT_FORK,
		                                       .time_ns = at->time_ns,
		                                       .thread = child->id,
		                                       .other = task_id(at->task) });
	}
	if (!*child->name && at->task)
		task_set_name(child, at->task->name, sizeof at->task->name);
	add_waker_stack(schedule, at, child);
	return child;
}

void schedule_loss(Schedule *schedule, const Moment *at, LossKind kind, uint64_t count)
{
	ScheduleCpu *cpu = schedule_cpu(schedule, at->cpu);
	schedule_add_event(schedule, &(Event){ .kind = EVENT_LOSS,
	                                       .time_ns = at->time_ns,
	                                       .detail = kind,
	                                       .count = MIN(count, UINT32_MAX),
	                                       .value = at->time_ns - MAX(cpu->logged_ns, schedule->first_ns) });
	cpu->hard_cause = cpu->soft_cause = WAKE_UNKNOWN;
	cpu->in_timer = false;
}

void schedule_finish(Schedule *schedule)
{
	schedule_add_event(schedule, &(Event){ .kind = EVENT_CLOCK, .time_ns = schedule->now_ns });
	write_pending(schedule, schedule->pending->len);
	tasks_finish(&schedule->tasks);
}
