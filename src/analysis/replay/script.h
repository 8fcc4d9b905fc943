/* Private to replay/: each thread as a list of steps, with its waits for a CPU left out. */
#pragma once

#include "analysis/replay/replay.h"

typedef enum {
	STEP_RUN,       /* For `ns` of CPU time. */
	STEP_DELAY,     /* For `ns`. */
	STEP_UNTIL,     /* Until the time `ns`. */
	STEP_IDLE,      /* The same, for something from outside. It came `target` microseconds after the wait began. */
	STEP_KEEP_TIME, /* Until the time `ns`, but only where arrivals are kept. */
	STEP_SIGNAL,    /* Gives the signal `target`. */
	STEP_WAIT,      /* For the signal `target`. It took `ns`. */
	STEP_WAIT_ORDERED, /* The same, but only where the recorded order is kept. */
	STEP_WAIT_CLIENT,  /* The same, but only where arrivals are not kept. */
	STEP_WAIT_LOOP,    /* The same where the recorded order is kept, and otherwise a delay. */
	STEP_DOZE,         /* For `ns`, or until the signal `target` if that is sooner. */
	STEP_DOZE_UNTIL,   /* The same, until the time `ns`. */
	STEP_ACQUIRE,      /* The lock `target`. A thread holds one at most, and none while it waits for a signal. */
	STEP_RELEASE,
	STEP_BEGIN, /* The execution whose index is `target`. It arrived at the time `ns`. */
	STEP_END,
} StepKind;

enum {
	STEP_TARGET_LIMIT = 1 << 28
};

typedef struct {
	double ns; /* Times count from the start of the window. */
	uint32_t occupation;
	uint32_t kind : 4;
	uint32_t target : 28;
} Step;

typedef struct {
	uint32_t occupation;
	double ns;
} Workload;

typedef struct {
	size_t first_step, end_step;
	uint32_t first_workload, end_workload;
	double awaited_ns; /* Blocked for other threads. */
	int64_t done_ns;   /* When it took its last step in the recording. */
	int64_t beat_ns;   /* If it loops and sleeps, and is given no work: the time of one round. Otherwise 0. */
	bool ticks;        /* It does little else, so it goes on for as long as the rest of the program does. */
	bool meets;        /* It waits at a barrier. */
	bool serves;       /* It waits for work to be given to it. */
	bool decides;      /* The run lasts until all such threads are done. */
} Part;

typedef struct {
	const Timeline *timeline;
	const Executions *executions; /* Or NULL. */
	Step *steps;
	size_t step_count;
	Part *parts;         /* By ThreadId. */
	GArray *occupations; /* Occupation */
	GArray *workloads;   /* Workload: each thread's running and delays. */
	uint32_t signal_count;
	uint32_t cpus;
	double tail_ns; /* From the last deciding step to the end of the window. */
	bool has_order; /* Whether keeping the recorded order can make a difference. */
	bool has_idle;
	bool arrivals_queue; /* An execution can arrive before its thread turns to it. */
	double throttled_ns;
} Script;

Script *script_new(const Timeline *timeline, const Executions *executions);
void script_free(Script *script);

static inline const Occupation *script_occupation(const Script *script, uint32_t id)
{
	return &g_array_index(script->occupations, Occupation, id);
}
