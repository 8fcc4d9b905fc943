/* What threads lose to each other at any degree of parallelism: time on locks, and time spent spinning. */
#pragma once

#include "analysis/standing.h"

/* Times are thread time. */
typedef struct {
	ContextId context;        /* Down to the program's own function that locks or spins. */
	const Location *location; /* Its costliest line. */
	WaitMechanism mechanism;  /* Of a lock. */
	uint32_t threads;
	uint64_t waits;
	double waited_ns;  /* Blocked on the lock, then waiting for a CPU. */
	double blocked_ns; /* The first part of that. */
	double cpu_ns;     /* Running inside the lock's functions, or spinning. */
} Contention;

/* Both lists hold Contention, costliest first, for the selected threads. */
void contention_find(const Standings *standings, GArray **locks, GArray **spins);
