/* What the names in a trace mean to the managed runtimes. */
#pragma once

#include "trace/format.h"

#include <stdbool.h>

typedef struct {
	ModuleKind kind;
	const char *module; /* The last part of its path. */
	const char *function;
	const char *file; /* Or "". */
	const char *module_path;
} RuntimeCode;

typedef enum {
	/* What a thread that blocks beneath the function waits for. */
	SENSE_LOCK,
	SENSE_SOLE_LOCK,    /* A process has one lock of this name, however many futexes it is made of. */
	SENSE_PARKING_LOCK, /* Each waiter has a futex of its own, so the function that takes the lock stands for it. */
	SENSE_SEMAPHORE,    /* It counts as a lock if those who wait for it also release it. */
	SENSE_BARE_LOCK, /* A parking lock. It and a semaphore give way to a sign further out, which is built on them.
	                  */
	SENSE_CONDITION,
	SENSE_JOIN,
	SENSE_SLEEP,
	SENSE_PAUSE, /* The runtime has stopped the thread. */
	SENSE_IDLE,  /* A thread of the runtime has nothing to do. */
	/* What CPU time beneath the function is. */
	SENSE_COLLECTS,
	SENSE_LOADS, /* Finds, reads and compiles code. */
	SENSE_SPINS,
	/* The function only passes a call on, so it does not say what the program called. */
	SENSE_FORWARDS,
	/* The function runs a script whose own functions the stack lacks. The sign's name is the language. */
	SENSE_INTERPRETS,
} RuntimeSense;

/* In the system code at the inner end of a stack, the innermost sign of a wait counts, and the innermost of work. */
typedef struct {
	const char *function; /* A final * matches any rest. */
	RuntimeSense sense;
	const char *name; /* What a sentence calls the thing waited for: "the GIL", "a monitor". May be NULL. */
} RuntimeSign;

static inline bool sense_is_wait(RuntimeSense sense)
{
	return sense <= SENSE_IDLE;
}

/* Whether the code is a runtime's plumbing, its standard library or an installed package. */
bool runtimes_own(const RuntimeCode *code);

/* NULL if the function means nothing. */
const RuntimeSign *runtimes_sign(const char *function);

/* Whether a thread of this name does a runtime's chores. */
bool runtimes_keep_house(const char *thread_name);
