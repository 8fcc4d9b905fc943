/* Whether one quantity differs between two groups of executions. docs/internals/executions.md gives the formulas. */
#pragma once

#include <stdint.h>

/* Sums over the executions of a group. One that lacks the quantity counts as 0. */
typedef struct {
	double sum;
	double sum_of_squares;
	uint32_t present;
} Moments;

static inline void moments_add(Moments *moments, double value, uint32_t weight)
{
	moments->sum += weight * value;
	moments->sum_of_squares += weight * value * value;
	moments->present += weight;
}

typedef struct {
	uint32_t count;
	double mean_ns; /* Of whole executions. */
} GroupSize;

typedef struct {
	double fast_mean_ns;
	double slow_mean_ns;
	double delta_ns;
	uint32_t fast_present; /* How many executions have any of it. */
	uint32_t slow_present;
	double z;                 /* In standard deviations of the fast group, floored. */
	double p;                 /* An upper bound on the chance of this difference, if the groups were alike. */
	double sampling_error_ns; /* The standard error of `delta_ns` from sampling alone. */
} Difference;

/* `resolution_ns` is the time that one observation of the quantity stands for: 0 if it was measured exactly. */
Difference difference_of(Moments fast, GroupSize fast_size, Moments slow, GroupSize slow_size, double resolution_ns);
