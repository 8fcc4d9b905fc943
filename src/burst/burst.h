/* One burst: catch a thread in user mode, run it translated for a while, and give it back. */
#pragma once

#include "burst/space.h"

typedef struct {
	int64_t length_ns;     /* Of the thread's CPU time. It may be held at stops for as long again. */
	int64_t delay_ns;      /* Of its CPU time, before the start. */
	int64_t patience_ns;   /* How long to wait for a thread that has gone to sleep. */
	int inherited_filters; /* Seccomp filters that are known to be ours too. */
	double ns_per_tick;
} BurstPlan;

typedef enum {
	BURST_DONE,
	BURST_MISSED, /* The thread was not caught, or its code was not ready. */
	BURST_UNTRANSLATABLE,
	BURST_REFUSED, /* With an error that says why. */
} BurstOutcome;

typedef struct {
	BurstOutcome outcome;
	int64_t start_ns;
	int64_t translated_ns;  /* Spent in translated code. */
	bool lacked_code;       /* It ended early, or could not begin, for want of translations. */
	bool is_still_attached; /* The calling thread must end: see tracee.h. */
} BurstResult;

/* Why a thread in this state must be left alone, as a clause about "it". NULL if there is no reason. */
const char *burst_obstacle(const ThreadStatus *status, int inherited_filters);

/*
 * The counts are left for space_take_edges(). A signal must interrupt the calling thread now and then, or its patience
 * has no end.
 */
BurstResult burst_run(Space *space, pid_t pid, pid_t tid, const BurstPlan *plan, GError **error);

/* Catches a thread in the same way, to have it unmap the cache. */
BurstResult burst_remove_cache(Space *space, pid_t pid, pid_t tid, const BurstPlan *plan);
