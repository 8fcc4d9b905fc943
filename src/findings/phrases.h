/* Parts of sentences that the summary and the bottlenecks view share. The caller frees each string. */
#pragma once

#include "analysis/bottlenecks/bottlenecks.h"
#include "analysis/rollup.h"

/* One row of "where the wall time went". The rows add up to the window. */
typedef struct {
	const char *key; /* For JSON. */
	const char *label;
	int64_t ns;
} WallShare;

/* The rows that have any time, as WallShare, largest first. */
GArray *phrase_wall_shares(const Bottlenecks *bottlenecks);

/* "412 ms (24% of the run)" */
char *phrase_cost(const Timeline *timeline, double ns);

/* "merge (db.c:12)", "code without symbols in liblzma.so.5", "Thread worker"... */
char *phrase_rollup(const Timeline *timeline, const Rollup *rollup, bool name_thread);

/* "sleeps in usleep", "waits for the disk in fsync", "waits for a mutex"... */
char *phrase_wait(const Timeline *timeline, const Activity *wait);

/*
 * "3 worker threads waited at a barrier in step (sim.c:40)". `awaited` names the thread for which they waited, and
 * `cause_ns` is how long there was cause to.
 */
char *phrase_waiter(const Timeline *timeline, const Waiter *waiter, const char *awaited, double cause_ns);

/* A sentence on what a lock's waiters were held up by, or NULL if nothing dominates. */
char *phrase_holder(const Timeline *timeline, const Contention *lock);

/* "a mutex", "a read-write lock" or "a file lock". Static. */
const char *phrase_lock(WaitMechanism mechanism);

/* For running code: ", 80% of it in write", ", mostly in the kernel" or "". */
char *phrase_inside(const Rollup *rollup);
