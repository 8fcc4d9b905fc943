/* What threads lose to each other at any degree of parallelism: time on locks, and time spent spinning. */
#pragma once

#include "analysis/bottlenecks/standing.h"

/* A stack, and how a thread waited in it if it did. */
typedef struct {
	StackId stack;
	uint16_t syscall;
	uint8_t target; /* WaitTarget */
	ThreadId waker; /* One that ended such a wait, or 0. */
} Activity;

/* What the thread at the end of the waiters' chains of wakers was doing. Sampled. */
typedef struct {
	uintptr_t lock; /* A contention_key(). */
	ContextId context;
	SpanState state;
	Activity activity;
	double ns; /* Of the waiters' time. 0 if nothing is known. */
} Holder;

/* One of the program's own functions that locks or spins, whoever calls it. Times are thread time. */
typedef struct {
	ContextId context;        /* Of its costliest stack, down to the function. */
	const Location *location; /* Its costliest line. */
	WaitMechanism mechanism;  /* Of a lock. */
	uint32_t threads;
	uint64_t waits;
	double waited_ns;  /* Blocked on the lock, then waiting for a CPU. */
	double blocked_ns; /* The first part of that. */
	double cpu_ns;     /* Running inside the lock's functions, or spinning. */
	Holder holder;     /* The foremost, of a lock. Left for the bottleneck analysis to fill in. */
} Contention;

/* Equal for the contexts that one Contention covers. */
static inline uintptr_t contention_key(const Timeline *timeline, ContextId culprit)
{
	return (uintptr_t)context_get(timeline->contexts, culprit)->name;
}

/* Both lists hold Contention, costliest first, for the selected threads. */
void contention_find(const Standings *standings, GArray **locks, GArray **spins);
