/* Threads that were still waiting, after a long time, when the recording ended or the program was killed. */
#pragma once

#include "analysis/bottlenecks/standing.h"

/* Threads of one name that wait in one stack. */
typedef struct {
	const Thread *thread; /* The one that has waited longest. */
	const Span *span;     /* Its wait. */
	uint32_t threads;
	WaitMechanism mechanism;
	bool endless; /* It never got what it waited for. */
} StuckThreads;

typedef struct {
	bool whole_program; /* No thread but heartbeats ran. Otherwise some threads hang on locks. */
	int64_t silent_ns;  /* For how long none of the stuck threads has run. */
	uint32_t on_locks;  /* Threads. */
	GArray *stuck;      /* StuckThreads: those on locks first, then the longest. */
} Hang;

/* NULL if nothing hangs. */
Hang *hang_find(const Standings *standings);
void hang_free(Hang *hang);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Hang, hang_free)
