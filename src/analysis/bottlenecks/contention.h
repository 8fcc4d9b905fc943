/* What threads lose to each other at any degree of parallelism: time on locks, and time spent spinning. */
#pragma once

#include "timeline/waits.h"

/* A stack, and how a thread waited in it if it did. */
typedef struct {
	StackId stack;
	WaitId wait;
	ThreadId blocker; /* One for which it waited so, or 0. */
} Activity;

/* What the thread at the end of the waiters' chains of blockers was doing. Sampled. */
typedef struct {
	LockId lock;
	const char *thread; /* NULL if the names differ. */
	ContextId context;
	SpanState state;
	Activity activity;
	double ns; /* Of the waiters' time. */
} Holder;

/* One of the program's own functions that locks or spins, whoever calls it. Times are thread time. */
typedef struct {
	ContextId context;        /* Of its costliest stack, down to the function. */
	const Location *location; /* Its costliest line. */
	uint32_t threads;
	uint64_t waits;    /* Sleeps that follow each other on one lock count once. */
	double waited_ns;  /* Blocked on the lock, then waiting for a CPU. */
	double blocked_ns; /* The first part of that. */
	double cpu_ns;     /* Running inside the lock's functions, or spinning. */
} Site;

typedef struct {
	LockId id; /* 0 for locking that costs CPU time, where nobody ever slept. */
	WaitMechanism mechanism;
	Site total;      /* With the place of its first site. */
	GArray *sites;   /* Site, costliest first. Those that only released it to a waiter have no time. */
	GArray *holders; /* Holder, ranked. Left for the bottleneck analysis to fill in. */
} ContendedLock;

/* Lists of ContendedLock and of Site, costliest first, for the selected threads. */
void contention_find(const Timeline *timeline, GArray **locks, GArray **spins);
