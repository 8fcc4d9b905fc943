/* Threads that were still waiting, after a long time, when the recording ended or the program was killed. */
#pragma once

#include "timeline/waits.h"

/* Threads of one name that wait in one stack. */
typedef struct {
	const Thread *thread; /* The one that has waited longest. */
	const Span *span;     /* Its wait. */
	uint32_t threads;
} StuckThreads;

typedef struct {
	/* StuckThreads, one each. Each waits for the next, and the last for the first. Empty unless it is proved. */
	GArray *cycle;
	bool whole_program;   /* No thread but heartbeats ran. */
	int64_t silent_ns;    /* For how long none of the stuck threads has run. */
	uint32_t on_locks;    /* Threads. */
	GArray *stuck;        /* StuckThreads: those on locks first, then the longest. */
	StuckThreads suspect; /* The one that best explains the others. */
} Hang;

/* NULL if nothing hangs. */
Hang *hang_find(const Timeline *timeline);
void hang_free(Hang *hang);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Hang, hang_free)
