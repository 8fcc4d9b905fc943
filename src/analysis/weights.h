/* Time per thread and stack: what flame graphs and profiles are drawn from. */
#pragma once

#include "timeline/timeline.h"

typedef enum {
	WEIGHT_WALL,
	WEIGHT_CPU,
	WEIGHT_WAIT,
	WEIGHT_CRITICALITY,
} Weight;

typedef struct {
	ThreadId thread;
	NameId name;
	StackId stack;
	SpanState state;
	int64_t ns; /* Never 0. */
} StackWeight;

/*
 * Returns a StackWeight for each selected thread, name, stack and state that has any weight, sorted by those.
 * Criticality includes the share of runnable threads, and adds up to the window less its idle time.
 */
GArray *weights_collect(const Timeline *timeline, Weight weight);

/* The stack's context beneath `parent`, ending in "[runnable]" where that is the state. */
ContextId weight_context(const Timeline *timeline, ContextId parent, const StackWeight *weight);

/* "wall", "cpu", "wait" or "criticality". */
const char *weight_name(Weight weight);
