/* The threads of an imported recording, by their ids in it. */
#pragma once

#include "base/id_table.h"
#include "import/import.h"

enum {
	TASK_NAME_SIZE = 64,
	/* Added to an id from outside the recording's PID namespace, which could equal one inside it. */
	TASK_FOREIGN = 1 << 30,
};

typedef struct {
	ThreadId id;
	int32_t tid;
	int32_t pid; /* 0 if unknown. */
	char name[TASK_NAME_SIZE];
	bool followed; /* The recording covers it. Any other task only woke or displaced one that it covers. */

	/* The rest is the schedule's. */
	bool known, running, exiting, dead;
	uint16_t cpu;
	uint32_t switches;
	uint32_t unseen_switches;
	int64_t changed_ns; /* When it was last created, woken or switched. */
	int64_t seen_ns;    /* When it was last known to run. */
	StackId next_wait_stack;
} Task;

typedef struct {
	TraceWriter *writer;
	GPtrArray *all; /* Task, by ThreadId minus 1. */
	IdTable by_tid;
} Tasks;

Tasks tasks_begin(TraceWriter *writer);
void tasks_clear(Tasks *tasks);

/* The living task with this id, or NULL. */
Task *tasks_find(const Tasks *tasks, int32_t tid);

/* Likewise, but made if there is none. NULL for the idle task and for negative ids. */
Task *tasks_get(Tasks *tasks, int32_t tid);

/* A new task that takes over the id. */
Task *tasks_add(Tasks *tasks, int32_t tid);

/* `task` may be NULL. The name ends at a zero byte, if it holds one. */
void task_set_name(Task *task, const char *name, size_t size);

bool task_is_kernel_thread(const Task *task);

/* Gives the trace each task's last name and ids. */
void tasks_finish(Tasks *tasks);

static inline ThreadId task_id(const Task *task)
{
	return task ? task->id : 0;
}
