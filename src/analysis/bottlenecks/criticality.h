/*
 * Divides wall time among threads, in one pass over all of them in order of time. Each moment is shared equally by
 * its leaders, the threads of the highest precedence (see precedence.h). It keeps nothing per event.
 */
#pragma once

#include "analysis/bottlenecks/precedence.h"

/* What the program as a whole was doing. */
typedef enum {
	WALL_PARALLEL,
	WALL_TAKING_TURNS, /* Enough threads are active, but only one has a CPU. */
	WALL_SERIAL,       /* Running, with fewer active threads than the threshold. */
	WALL_SPINNING,
	WALL_NO_CPU, /* Ready, with no thread on a CPU. */
	WALL_THROTTLED,
	WALL_SLEEP,
	WALL_DISK,
	WALL_BLOCKED,
	WALL_IDLE,
	WALL_KIND_COUNT,
} WallKind;

/* What a thread earned in a slice, or in a part of one. */
typedef struct {
	const Thread *thread;
	const Slice *slice;
	double share_ns;    /* Never 0. */
	double critical_ns; /* The part of the share that was earned below the threshold. */
	bool idle;          /* The share is of idle time, and so no blame. */
} Charge;

typedef struct {
	Slice slice; /* Its span is NULL outside the thread's life. */
	Precedence precedence;
	const Wait *deferring; /* Its wait, if its blocker stands for it. */
} ThreadMoment;

/* One of some thousands of moments spread evenly over the window, for questions that concern all threads at once. */
typedef struct {
	int64_t time_ns;
	int64_t weight_ns;
	const ThreadMoment *threads; /* By ThreadId. */
	Precedence leading;
	bool critical;
	uint32_t running, runnable;
} Moment;

typedef struct {
	void (*charge)(const Charge *charge, void *data);
	void (*moment)(const Moment *moment, void *data); /* May be NULL. */
	void *data;
} SweepVisitor;

typedef struct {
	int64_t ns[WALL_KIND_COUNT]; /* They add up to the window. */
} WallTimes;

/* Covers every thread of the target, selected or not. Time is critical with fewer than `threshold` active threads. */
WallTimes criticality_sweep(const Timeline *timeline, double threshold, const SweepVisitor *visitor);
