/* Lets a managed runtime unwind the frames that no table describes. */
#pragma once

#include "unwind/frame.h"

struct Takeover {
	const UnwindInput *input; /* For stack_read(). */
	const CodeRegion *region; /* Where the frame stands. Generated code has no `cfi`. */
	const Frame *frame;
	StopKind stop;
	UnwoundStack *stack; /* It ends with this frame, which may be replaced, or dropped by lowering the count. */

	Frame *caller;        /* Needs its instruction and stack pointers, and their bits in `known`. */
	StopKind caller_stop; /* STOP_CALL unless it is changed. */
	uint64_t memo[4];     /* The runtime's own. Zero at the start of a walk. */
};
