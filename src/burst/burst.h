/* One burst: catch the thread that the scout has drawn, run it translated for a while, and give it back. */
#pragma once

#include "burst/obstacles.h"
#include "burst/space.h"

typedef struct {
	Scout *scout;
	const Obstacles *obstacles;
	int64_t length_ns; /* Of the thread's CPU time. */
	double ns_per_tick;
	bool wants_sample;
} BurstPlan;

typedef enum {
	BURST_DONE,
	BURST_MISSED, /* The thread was not caught. */
	BURST_UNREADY,
	BURST_UNTRANSLATABLE,
	BURST_REFUSED, /* With an error that says why. */
} BurstOutcome;

typedef struct {
	BurstOutcome outcome;
	int64_t start_ns;
	int64_t translated_ns; /* Spent on what was counted. */
	int64_t native_ns;     /* What that would have taken, if the thread's system calls tell. Else 0. */
	int64_t delay_ns;      /* From the first stop to the last, less the thread's own calls. */
	int64_t tracer_ns;     /* Our CPU time in that span. */
	double unready_share;  /* How much of its length it lost for want of translations. */
	bool is_paced;         /* The thread was making system calls often. */
	bool is_sampled;       /* Whether `sample` was sought, at a random moment of the burst's full length. */
	CodeRole sample;
	bool is_still_attached; /* The calling thread must end: see tracee.h. */
} BurstResult;

/* `status` is the thread's. The counts are left for space_take_edges(). Needs tracer_begin(). */
BurstResult burst_run(Space *space, const ThreadStatus *status, const BurstPlan *plan, GError **error);
