/* How the durations of executions are distributed. */
#pragma once

#include "analysis/executions.h"

typedef struct {
	int64_t from_ns;
	int64_t to_ns; /* Not included. */
	uint32_t count;
} Bin;

typedef struct {
	uint32_t count;
	uint32_t *order; /* Indices of the finished executions: shortest first, then by start. */
	double mean_ns;
	int64_t min_ns, p50_ns, p90_ns, p99_ns, p999_ns, max_ns;
	GArray *bins; /* Bin, of equal width on a logarithmic scale. */
} Spread;

/* There must be a finished execution. */
Spread *spread_new(const Executions *executions);
void spread_free(Spread *spread);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Spread, spread_free)

/* The place, among `count` sorted values, of the least that is not below `percent` of them. */
uint32_t percentile_rank(uint32_t count, double percent);
