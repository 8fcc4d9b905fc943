/*
 * Turns what a kernel logged of its scheduler into trace events. Such logs have holes: they may cover some tasks only,
 * or lose events. A task that acts while it is thought to be off the CPU is therefore switched in, and one whose CPU
 * is taken by another is switched out. Call in order of time. A NULL task is the idle task.
 */
#pragma once

#include "import/tasks.h"

enum {
	CPU_UNKNOWN = -1
};

typedef enum {
	IRQ_UNKNOWN, /* The log has no flags. */
	IRQ_NONE,
	IRQ_SOFT,
	IRQ_HARD,
} IrqContext;

/* Where and when something was logged. */
typedef struct {
	int64_t time_ns;
	int32_t cpu; /* Below TRACE_MAX_CPUS, or CPU_UNKNOWN. */
	Task *task;
	IrqContext irq;
	StackId stack;
} Moment;

typedef struct {
	Task *task;
	bool known;
	int64_t switched_ns;
	int64_t logged_ns;
	/* What a wake-up would be due to inside the handlers that are running. WAKE_UNKNOWN where none is. */
	WakeCause hard_cause, soft_cause;
	bool in_timer;
} ScheduleCpu;

typedef struct {
	Tasks tasks;
	GArray *cpus;
	GArray *pending; /* Event: the newest, among which an inferred switch may still be put. */
	bool has_events;
	int64_t first_ns;
	int64_t now_ns;

	uint64_t switches, inferred_switches, switches_from_idle;
	uint64_t wakes, wakes_without_context;
	uint64_t late_events;
} Schedule;

Schedule schedule_begin(TraceWriter *writer);
void schedule_clear(Schedule *schedule);

/* Call before each event. It checks the limits, and moves a time that lies in the past up to the present. */
bool schedule_advance(Schedule *schedule, Moment *at, GError **error);

ScheduleCpu *schedule_cpu(Schedule *schedule, int32_t cpu);

/* Passes on an event that the schedule has no say in. */
void schedule_add_event(Schedule *schedule, const Event *event);

/* The moment's task is on the CPU, and has been for about `for_ns`. */
void schedule_running(Schedule *schedule, const Moment *at, int64_t for_ns);

/* The moment's task leaves the CPU to `next`. */
void schedule_switch(Schedule *schedule, const Moment *at, ThreadState state, Task *next);

/* The moment's task leaves the CPU to some task that the log does not name. */
void schedule_leave(Schedule *schedule, const Moment *at, ThreadState state);

/* The moment's task takes the CPU from such a task. */
void schedule_enter(Schedule *schedule, const Moment *at);

void schedule_wake(Schedule *schedule, const Moment *at, Task *woken);

/* The moment's task creates one. The same birth may be reported several times. */
Task *schedule_fork(Schedule *schedule, const Moment *at, int32_t tid);

/* Events were lost on the moment's CPU since the last that it logged. */
void schedule_loss(Schedule *schedule, const Moment *at, LossKind kind, uint64_t count);

/* Writes out the events and the tasks. */
void schedule_finish(Schedule *schedule);
