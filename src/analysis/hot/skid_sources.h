/* Private to the skid correction: the instructions that can run just before a given one, and their shares. */
#pragma once

#include "analysis/hot/skid.h"
#include "analysis/hot/skid_evidence.h"
#include "trace/edges.h"

typedef struct {
	SkidShare share;
	/* The instruction whose frequency is that of this way in. For a callee's return it is the call. */
	InstructionId gate;
	double part; /* Of the gate's frequency. */
} Source;

typedef struct {
	const CodeMap *map;
	const Evidence *evidence;
	const EdgeSet *edges; /* Or NULL. */
	InstructionId sampled;
	FrameId caller; /* The next frame outwards, or 0. It matters only at a routine's first instruction. */
	GArray *sources;
} Question;

/* These fill `sources`, and then their fractions. */
void sources_find(Question *question);
void sources_weigh(Question *question);
