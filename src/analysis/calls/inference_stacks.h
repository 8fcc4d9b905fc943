/* Private to the inference: what one stack, or two in succession, say about calls. Depths count inlined functions. */
#pragma once

#include "analysis/calls/inference_order.h"
#include "timeline/timeline.h"

typedef struct {
	ContextId context;
	uint32_t depth;
	StackId user_stack;     /* Without kernel frames. */
	uint32_t user_depth;    /* Likewise. */
	uint32_t wrapper_depth; /* At a syscall, deeper functions do nothing but make it. */
	uint32_t repeat_depth;  /* Deeper functions cannot make it twice in one call. */
	bool cut;
} StackFacts;

typedef struct {
	const Timeline *timeline;
	Order *order;
	StackFacts *facts; /* By StackId, filled on use. */
} Stacks;

void stacks_init(Stacks *stacks, const Timeline *timeline);
void stacks_clear(Stacks *stacks);

void stacks_learn(Stacks *stacks, StackId stack);

static inline const StackFacts *stacks_facts(Stacks *stacks, StackId stack)
{
	if (!stacks->facts[stack].context)
		stacks_learn(stacks, stack);
	return &stacks->facts[stack];
}

/* How many of the outer calls of `before` can still be going on in `after`. */
uint32_t stacks_shared_depth(Stacks *stacks, StackId before, StackId after);

/* Whether the function in which `site` ends can come there again without passing the place where `pause` has it. */
bool stacks_can_skip_pause(Stacks *stacks, StackId site, StackId pause);

/* Whether the wait is of a kind after which its syscall returns. Writes and disk reads can wait many times. */
bool stacks_wait_ends_syscall(const Span *wait);
