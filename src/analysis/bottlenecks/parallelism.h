/* How many threads were active over time. Heartbeats are not counted. */
#pragma once

#include "analysis/bottlenecks/precedence.h"

typedef struct {
	float running;
	float runnable;
} ParallelismPoint;

typedef struct {
	uint32_t usual; /* The 95th percentile of the number of active threads. */
	double mean_running;
	double mean_runnable;
	int64_t step_ns; /* Each point is the mean of one step of the window. The last may be shorter. */
	GArray *curve;   /* ParallelismPoint: at most 1,024. */
} Parallelism;

Parallelism parallelism_measure(const Timeline *timeline);
