/* Parts of sentences that all views share. Each `say_` function appends to `text`. */
#pragma once

#include "analysis/bottlenecks/bottlenecks.h"
#include "base/units.h"
#include "findings/rollup.h"

#define SAY(text, ...) g_string_append_printf(text, __VA_ARGS__)

/* One row of "where the wall time went". The rows add up to the window. */
typedef struct {
	const char *key; /* For JSON. */
	const char *label;
	int64_t ns;
} WallShare;

/* The rows that have any time, as WallShare, largest first. */
GArray *phrase_wall_shares(const Bottlenecks *bottlenecks);

/* Sums of thread time can pass any integer. */
ShortText phrase_time(double ns);

/* "once", "1,200 times" or "1.2 million times". */
ShortText phrase_times(uint64_t count);

/* A system function as its caller wrote it: sscanf for __isoc99_sscanf. NULL if it has no name. Not to be freed. */
const char *phrase_call(const char *function);

/* "412 ms (24% of the run)" */
void say_cost(GString *text, const Timeline *timeline, double ns);

/* The frame of a stack that tells most: "merge (db.c:12)", "code under deflate", "nameless code in gzip". */
void say_place(GString *text, const Timeline *timeline, StackId stack);

/* The same as the subject of a sentence, with its caller if it is a library's, and its thread or its command. */
void say_rollup(GString *text, const Timeline *timeline, const Rollup *rollup, bool name_thread);

/* "table_lock", "out.csv" or "127.0.0.1:5432". NULL if it has no name. The caller frees it. */
char *phrase_object(const Timeline *timeline, ObjectId object);

/* The same, or the address of a lock that has no name. */
char *phrase_lock_name(const Timeline *timeline, ObjectId object);

/* "the mutex table_lock", "a read-write lock", "the file lock on cache.lock"... */
void say_lock(GString *text, const Timeline *timeline, WaitMechanism mechanism, ObjectId object);

/* To follow "waiting": " for the mutex table_lock", " at a barrier", " for input"... Nothing for WAIT_OTHER. */
void say_mechanism(GString *text, const Timeline *timeline, WaitMechanism mechanism, ObjectId object);

typedef enum {
	VERB_FINITE,     /* "waits" */
	VERB_PARTICIPLE, /* "waiting" */
} VerbForm;

/* "sleeps in usleep", "waits for the disk in fsync on log.db"... `outsider` is the task that ended it, or NULL. */
void say_wait(GString *text, const Timeline *timeline, VerbForm form, StackId stack, WaitId wait, const char *outsider);

/* The same for a bottleneck's or a holder's activity. */
void say_activity(GString *text, const Timeline *timeline, const Activity *activity);

/*
 * "3 worker threads waited at a barrier in step (sim.c:40)". `awaited` names the thread for which they waited, and
 * `cause_ns` is how long there was cause to.
 */
void say_waiter(GString *text, const Timeline *timeline, const Waiter *waiter, const char *awaited, double cause_ns);
