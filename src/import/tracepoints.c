#include "import/tracepoints.h"

#include "base/units.h"

/* Bits of prev_state. Linux 4.14 changed the meaning of those from 0x40 up. */
enum {
	STATE_SLEEPING = 0x1,
	STATE_UNINTERRUPTIBLE = 0x2,
	STATE_STOPPED = 0x4 | 0x8,
	STATE_EXITED = 0x10 | 0x20,
	STATE_DEAD_OR_PARKED = 0x40,
	STATE_NOT_RUNNABLE = 0xff,
	STATE_OLD_PARKED = 0x200,
	STATE_OLD_NO_LOAD = 0x400,
};

enum {
	SOFTIRQ_TIMER = 1,
	SOFTIRQ_NET_TX = 2,
	SOFTIRQ_NET_RX = 3,
	SOFTIRQ_BLOCK = 4,
	SOFTIRQ_HRTIMER = 8,
};

const TracepointType tracepoint_types[TRACEPOINT_KIND_COUNT] = {
	[TRACEPOINT_OTHER] = { "other events", NULL, NULL, NULL },
	[TRACEPOINT_SWITCH] = { "sched_switch", "next_pid", "next_comm", "prev_state" },
	[TRACEPOINT_WAKING] = { "sched_waking", "pid", "comm", NULL },
	[TRACEPOINT_WAKEUP] = { "sched_wakeup", "pid", "comm", NULL },
	[TRACEPOINT_WAKEUP_NEW] = { "sched_wakeup_new", "pid", "comm", NULL },
	[TRACEPOINT_FORK] = { "sched_process_fork", "child_pid", "child_comm", NULL },
	[TRACEPOINT_RUNTIME] = { "sched_stat_runtime", "pid", "comm", "runtime" },
	[TRACEPOINT_IRQ_ENTRY] = { "irq_handler_entry", NULL, "name", NULL },
	[TRACEPOINT_IRQ_EXIT] = { "irq_handler_exit", NULL, NULL, NULL },
	[TRACEPOINT_SOFTIRQ_ENTRY] = { "softirq_entry", NULL, NULL, "vec" },
	[TRACEPOINT_SOFTIRQ_EXIT] = { "softirq_exit", NULL, NULL, NULL },
	[TRACEPOINT_TIMER_ENTRY] = { "hrtimer_expire_entry", NULL, NULL, NULL },
	[TRACEPOINT_TIMER_EXIT] = { "hrtimer_expire_exit", NULL, NULL, NULL },
	[TRACEPOINT_DISK_DONE] = { "block_rq_complete", NULL, NULL, NULL },
};

TracepointKind tracepoint_kind(const char *name)
{
	for (TracepointKind kind = TRACEPOINT_OTHER + 1; kind < TRACEPOINT_KIND_COUNT; kind++)
		if (g_str_equal(name, tracepoint_types[kind].name))
			return kind;
	return TRACEPOINT_OTHER;
}

int64_t tracepoint_state_number(const char *letters)
{
	switch (letters[0]) {
	case 'R':
		return 0;
	case 'D':
		return g_str_has_prefix(letters, "D|N") ? STATE_SLEEPING : STATE_UNINTERRUPTIBLE;
	case 'T':
	case 't':
		return STATE_STOPPED;
	case 'X':
	case 'Z':
		return STATE_EXITED;
	case 'x':
		return STATE_DEAD_OR_PARKED;
	default:
		return STATE_SLEEPING;
	}
}

static ThreadState state_of(const Task *task, int64_t bits)
{
	bool can_park = task && task_is_kernel_thread(task);
	if (!(bits & STATE_NOT_RUNNABLE))
		return bits == STATE_OLD_PARKED && can_park ? THREAD_SLEEPING : THREAD_PREEMPTED;
	if (bits & STATE_EXITED || (bits & STATE_DEAD_OR_PARKED && !can_park))
		return THREAD_DEAD;
	if (bits & STATE_STOPPED)
		return THREAD_STOPPED;
	return bits & STATE_UNINTERRUPTIBLE && !(bits & STATE_OLD_NO_LOAD) ? THREAD_UNINTERRUPTIBLE : THREAD_SLEEPING;
}

static WakeCause cause_of_softirq(int64_t number)
{
	switch (number) {
	case SOFTIRQ_TIMER:
	case SOFTIRQ_HRTIMER:
		return WAKE_TIMER;
	case SOFTIRQ_NET_TX:
	case SOFTIRQ_NET_RX:
		return WAKE_NETWORK;
	case SOFTIRQ_BLOCK:
		return WAKE_DISK;
	default:
		return WAKE_INTERRUPT;
	}
}

/* Drivers that complete block requests inside their hard interrupt. */
static WakeCause cause_of_irq(Cursor name)
{
	static const char *const disks[] = { "nvme", "ahci", "-req." };
	for (size_t i = 0; i < G_N_ELEMENTS(disks) && cursor_left(&name); i++)
		if (memmem(name.at, cursor_left(&name), disks[i], strlen(disks[i])))
			return WAKE_DISK;
	return WAKE_INTERRUPT;
}

static void follow_interrupts(ScheduleCpu *cpu, const Tracepoint *point)
{
	switch (point->kind) {
	case TRACEPOINT_IRQ_ENTRY:
		cpu->hard_cause = cause_of_irq(point->name);
		break;
	case TRACEPOINT_IRQ_EXIT:
		cpu->hard_cause = WAKE_UNKNOWN;
		break;
	case TRACEPOINT_SOFTIRQ_ENTRY:
		cpu->soft_cause = cause_of_softirq(point->number);
		break;
	case TRACEPOINT_SOFTIRQ_EXIT:
		cpu->soft_cause = WAKE_UNKNOWN;
		break;
	case TRACEPOINT_TIMER_ENTRY:
	case TRACEPOINT_TIMER_EXIT:
		cpu->in_timer = point->kind == TRACEPOINT_TIMER_ENTRY;
		break;
	case TRACEPOINT_DISK_DONE:
		if (cpu->hard_cause)
			cpu->hard_cause = WAKE_DISK;
		else if (cpu->soft_cause)
			cpu->soft_cause = WAKE_DISK;
		break;
	default:
		break;
	}
}

static Task *named_task(Schedule *schedule, const Tracepoint *point)
{
	Task *task = tasks_get(&schedule->tasks, point->tid);
	task_set_name(task, (const char *)point->name.at, cursor_left(&point->name));
	return task;
}

void tracepoint_apply(Schedule *schedule, TracepointTally *tally, const Moment *at, const Tracepoint *point)
{
	tally->counts[point->kind]++;
	if (point->kind == TRACEPOINT_SWITCH) {
		schedule_switch(schedule, at, state_of(at->task, point->number), named_task(schedule, point));
		return;
	}
	/* perf also reports an outsider that wakes a followed task, and nothing else of it. */
	if (at->task && at->task->followed) {
		bool charged = point->kind == TRACEPOINT_RUNTIME && point->tid == at->task->tid;
		schedule_running(schedule, at, charged ? CLAMP(point->number, 0, NS_PER_S) : 0);
	}

	/* sched_wakeup repeats sched_waking, at times from the woken task's CPU. */
	if (point->kind == TRACEPOINT_WAKING || (point->kind == TRACEPOINT_WAKEUP && !tally->counts[TRACEPOINT_WAKING]))
		schedule_wake(schedule, at, named_task(schedule, point));
	else if (point->kind == TRACEPOINT_FORK || point->kind == TRACEPOINT_WAKEUP_NEW)
		task_set_name(schedule_fork(schedule, at, point->tid), (const char *)point->name.at,
		              cursor_left(&point->name));
	else
		follow_interrupts(schedule_cpu(schedule, at->cpu), point);
}

void tracepoints_note_limits(Import *import, const Schedule *schedule, const TracepointTally *tally,
                             const char *record_with)
{
	if (!schedule->wakes)
		import_limitation(import, "wakers",
		                  "There are no wake-ups, so path and compare cannot follow a wait to its cause, and "
		                  "waiting for a CPU after a sleep counts as blocked. Record them with: %s",
		                  record_with);
	else if (!tally->counts[TRACEPOINT_WAKING])
		import_limitation(import, "wakers",
		                  "Wake-ups come from sched_wakeup, which can fire on the woken task's CPU and then "
		                  "hides the waker. Record sched_waking with: %s",
		                  record_with);
	if (schedule->wakes_without_context && !tally->counts[TRACEPOINT_TIMER_ENTRY])
		import_limitation(import, "interrupts",
		                  "Nothing marks interrupts, so a task that was only interrupted may be named as a "
		                  "waker. Keep the flags column, or record interrupts with: %s",
		                  record_with);
	if (schedule->late_events)
		import_limitation(import, "order",
		                  "Events are out of order: %s had to be moved forward by more than 1 ms, so times "
		                  "near them are wrong.",
		                  format_count(schedule->late_events).text);
}
