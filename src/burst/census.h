/* The target's processes and threads, and the CPU time that each has used. */
#pragma once

#include "burst/space.h"

#include <time.h>

typedef struct {
	pid_t pid;
	int pidfd; /* Tells when the id stops being this process's. */
	clockid_t clock;
	int64_t cpu_ns;
	GHashTable *threads;
	Space *space; /* The caller may set it, and the census frees it. */
} CensusProcess;

typedef struct {
	CensusProcess *process;
	pid_t tid;
	int64_t cpu_ns;
	int64_t recent_ns;
	int64_t owed_ns;   /* CPU time that its next burst will stand for. */
	unsigned refusals; /* In a row. Left to the caller. */
	unsigned last_seen;
	TaskActivity earlier_activity;
	double user_share;
} CensusThread;

typedef struct Census Census;

/* Starts from a process and its descendants. CPU time that they have already used is left out if `is_attached`. */
Census *census_new(pid_t pid, bool is_attached);
void census_free(Census *census);

/* Adds a descendant, if it is new. Updates find the ones that still have their parents. */
CensusProcess *census_add(Census *census, pid_t pid);

/* CensusProcess */
const GPtrArray *census_processes(const Census *census);

/* Finds new threads and processes, and frees those that have ended. */
void census_update(Census *census);

int64_t census_cpu_ns(const Census *census);

/*
 * Draws a thread by its share of the CPU time between the last two updates, and owes it all that time. `lot` is from 0
 * to 1. NULL if none ran.
 */
CensusThread *census_draw(Census *census, double lot);

/* Whether the thread is running now. Also brings its `user_share` up to date. */
bool census_is_running(CensusThread *thread);

/* Any thread of the process that is running now, or NULL. */
CensusThread *census_find_running(const CensusProcess *process);
