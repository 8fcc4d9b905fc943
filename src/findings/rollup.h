/*
 * Gathers weighted stacks into the few places that a person would name. Time goes to the program's own function
 * where that is large enough. Code without symbols goes to the exported function through which it was entered, or
 * else to its module. What is left climbs the call tree until a caller has enough.
 */
#pragma once

#include "timeline/stack_traits.h"

typedef struct {
	StackId stack;
	StackId seen; /* The same, before a sample's skid was corrected. */
	const char *thread;
	double ns;
	WaitId wait;
	State state;
	const char
		*rival; /* The task that has its CPU or its disk, or that it waits for outside the target. Or NULL. */
	uint32_t explained_by; /* The BlameId of its whole chain, if that goes on to other threads. Otherwise 0. */
} RollupItem;

typedef enum {
	ROLLUP_FUNCTION, /* With the system code and nameless code that it calls. */
	ROLLUP_SUBTREE,  /* A function and everything beneath it. */
	ROLLUP_REST,     /* The same, less the places beneath it that stand by themselves. */
	ROLLUP_MODULE,   /* Several functions without symbols. `context` is the largest. */
	ROLLUP_THREAD,   /* No stack is known. */
} RollupKind;

typedef struct {
	RollupKind kind;
	ContextId context;
	const Location *location; /* The function's heaviest line. */
	const char *thread;       /* NULL if the names differ. */
	double ns;
	const char *callee; /* The system function that takes most of the time beneath it, or NULL. */
	double callee_ns;
	const char *leaf; /* Likewise the innermost one. */
	double leaf_ns;
	double work_ns[WORK_COUNT];
	double nameless_ns;        /* In functions without symbols. */
	GArray *items;             /* RollupItem, the heaviest first. */
	const RollupItem *typical; /* The heaviest in the state that has most of the time. */
	IdTable culprits;          /* Private. */
} Rollup;

/* Returns the places with at least `least_ns`, as Rollup, largest first. No item is in two of them. */
GArray *rollup_gather(const Timeline *timeline, const GArray *items, double least_ns);

/* Whether the stack has the same culprit function as one of the items. */
bool rollup_covers(const Timeline *timeline, const Rollup *rollup, StackId stack);
