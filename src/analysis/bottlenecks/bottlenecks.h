/* Which code keeps the other threads idle: GAPP's criticality, extended as docs/internals/bottlenecks.md describes. */
#pragma once

#include "analysis/bottlenecks/contention.h"
#include "analysis/bottlenecks/criticality.h"
#include "analysis/bottlenecks/hang.h"
#include "analysis/bottlenecks/parallelism.h"

/* Over all threads, criticality_ns, runnable_share_ns and the idle time add up to the window. */
typedef struct {
	const Thread *thread;
	int64_t criticality_ns; /* Earned by running, or by a wait that held everybody up. */
	int64_t blocked_ns;     /* The part earned by such waits. */
	int64_t runnable_share_ns;
} ThreadCriticality;

/* Threads that waited in one call, directly or through others, for a bottleneck. Times are sampled. */
typedef struct {
	ContextId context; /* Down to the program's own function. */
	StackId stack;
	const Location *location;
	const char *thread; /* NULL if their names differ. */
	WaitMechanism mechanism;
	ObjectId object;  /* Of one of them. */
	bool loose;       /* They only waited for its end, or never had work. */
	uint32_t threads; /* The most at one time. */
	double waited_ns; /* Thread time. */
} Waiter;

typedef struct {
	Activity activity;
	int64_t ns;
	bool throttled;
	bool spinning;
	bool sampled; /* Running, in a stack that a sample showed. */
} BottleneckPart;

typedef struct {
	const Location *location;
	int64_t critical_ns;
} CriticalPlace;

/* Merged by thread name, state and the stack down to the program's own function. All lists are ranked. */
typedef struct {
	const char *thread;
	SpanState state;
	ContextId context;
	const Location *location; /* The first of `lines`. */
	int64_t critical_ns;
	int64_t spinning_ns;
	GArray *parts;   /* BottleneckPart: whole stacks. Never empty. */
	GArray *lines;   /* CriticalPlace */
	GArray *waiters; /* Waiter, the loose ones last. */
} Bottleneck;

/* The time in which threads queued for a CPU, other than for a quota. Sampled. */
typedef struct {
	int64_t queued_ns;
	double mean_running; /* The program's threads, during that time. */
	double mean_runnable;
	double mean_rivals;  /* CPUs that ran other tasks. */
	const Thread *rival; /* The foremost of these, if known. */
} CpuQueue;

typedef struct {
	const Timeline *timeline;
	double threshold;
	Parallelism parallelism;
	WallTimes wall; /* Of the whole program, whichever threads are selected. */
	CpuQueue queue;
	StackId *corrected;  /* By StackId: where a sampled stack's time was spent. STACK_NONE for the others. */
	int64_t critical_ns; /* The sum of the findings. */

	/* Ranked, and of the selected threads. */
	GArray *threads;   /* ThreadCriticality */
	GArray *findings;  /* Bottleneck */
	GArray *idle;      /* Bottleneck: where the program waited while it had nothing to do. */
	GArray *functions; /* CriticalPlace: the findings by function, each with its most critical line. */
	GArray *lines;     /* CriticalPlace */
	GArray *locks;     /* ContendedLock */
	GArray *spins;     /* Site */
} Bottlenecks;

/* Time is critical with fewer than `threshold` active threads. 0 chooses half the usual, from 2 up to the CPUs. */
Bottlenecks *bottlenecks_find(const Timeline *timeline, double threshold);
void bottlenecks_free(Bottlenecks *bottlenecks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bottlenecks, bottlenecks_free)

static inline const BottleneckPart *bottleneck_main_part(const Bottleneck *bottleneck)
{
	return &g_array_index(bottleneck->parts, BottleneckPart, 0);
}
