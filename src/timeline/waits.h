/* What a blocked span was waiting for, in the user's terms. */
#pragma once

#include "timeline/timeline.h"

typedef enum {
	WAIT_FOR_THREAD,  /* Another thread of the target: span->waker. */
	WAIT_FOR_OUTSIDE, /* A task outside the target: span->waker. */
	WAIT_FOR_TIMER,
	WAIT_FOR_DISK,
	WAIT_FOR_PAGE_FAULT,
	WAIT_FOR_NETWORK,
	WAIT_FOR_UNKNOWN,
} WaitTarget;

WaitTarget wait_target(const Timeline *timeline, const Span *blocked);

/* "thread", "outside task", "timer", "disk", "page fault", "network" or "unknown". */
const char *wait_target_name(WaitTarget target);

typedef enum {
	WAIT_MUTEX,
	WAIT_RWLOCK,
	WAIT_CONDITION,
	WAIT_BARRIER,
	WAIT_SEMAPHORE,
	WAIT_JOIN,
	WAIT_FUTEX,
	WAIT_FILE_LOCK,
	WAIT_CHILD,
	WAIT_SLEEP,
	WAIT_SIGNAL,
	WAIT_POLL,
	WAIT_INPUT,
	WAIT_OUTPUT,
	WAIT_SYNC,
	WAIT_OTHER,
} WaitMechanism;

/* For timeline_new(): learns from a thread's waits which stacks are joins. Its stacks must not be estimated yet. */
void waits_note_endings(Timeline *timeline, const Thread *thread);

/* How the thread waited, judged by its syscall and the system functions at the inner end of its stack. */
WaitMechanism wait_mechanism(const Timeline *timeline, StackId stack, uint16_t syscall);

static inline bool wait_is_for_lock(WaitMechanism mechanism)
{
	return mechanism == WAIT_MUTEX || mechanism == WAIT_RWLOCK || mechanism == WAIT_FILE_LOCK;
}

/* To follow "waiting": "for a mutex", "at a barrier", "for input"... NULL for WAIT_OTHER. */
const char *wait_mechanism_phrase(WaitMechanism mechanism);

/* The function through which the program's own code entered the system, such as pthread_cond_wait, or NULL. */
const char *wait_entry_point(const Trace *trace, StackId stack);
