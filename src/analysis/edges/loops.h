/* Loops in the control flow that was seen. A backward branch alone is no proof of one: cold code jumps back too. */
#pragma once

#include "trace/edges.h"

typedef struct {
	ModuleId module;
	uint64_t branch;   /* The one that most often ends the loop, or else the one that repeats it. */
	double iterations; /* Runs of its first instruction. */
	double entries;
	uint64_t observed_entries;
} EdgeLoop;

/* Returns EdgeLoop. A cycle with several entries has no trip count, so only its inner loops are listed. */
GArray *edge_loops_find(const EdgeSet *set);
