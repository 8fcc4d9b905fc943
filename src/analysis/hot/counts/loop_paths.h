/* Finds the sampled loops in a trace's code, and lists the branch-free paths around each, through its callees too. */
#pragma once

#include "analysis/hot/skid_evidence.h"

enum {
	LOOP_MAX_CALL_DEPTH = 4
};

typedef enum {
	PATHS_LISTED,
	PATHS_TOO_MANY,
	PATHS_IRREGULAR, /* It holds further loops, or calls code that the trace lacks. */
} PathsOutcome;

typedef struct {
	InstructionId head;
	PathsOutcome outcome;
	uint64_t samples; /* In and beneath its body. */
	GArray *steps;    /* InstructionId: all paths, one after the other. Each runs from `head` until its return. */
	GArray *path_starts; /* uint32_t, with one more for the end. */
} LoopPaths;

/*
 * Returns LoopPaths for the loops with at least `min_samples`. `samples_beneath` has, for each instruction, the samples
 * in it and in what it calls. Listed loops of one routine share no instruction of that routine.
 */
GArray *loop_paths_find(const CodeMap *map, const Evidence *evidence, const uint64_t *samples_beneath,
                        uint64_t min_samples);
