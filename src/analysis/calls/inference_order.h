/*
 * Private to the inference: which places of a function can follow which within one call, judged by its machine code.
 * Exceptions and longjmp are not followed.
 */
#pragma once

#include "trace/trace.h"

typedef struct Order Order;

Order *order_new(const Trace *trace);
void order_free(Order *order);

/* False only if the trace has the code, and no path through it leads from one frame's address to the other's. */
bool order_may_follow(Order *order, FrameId before, FrameId after);

typedef enum {
	REPETITION_UNKNOWN,
	REPETITION_ONCE,
	REPETITION_LOOP,
} Repetition;

/* Whether one call of the function can reach the frame's address twice. */
Repetition order_repetition(Order *order, FrameId frame);

/* True only if the trace has the code, and a path leads from the frame's address back to it that avoids the other's. */
bool order_loops_without(Order *order, FrameId frame, FrameId avoided);
