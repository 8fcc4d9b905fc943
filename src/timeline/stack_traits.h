/* What the system code at the inner end of a stack shows. Names of system functions are read here, and only here. */
#pragma once

#include "os/syscalls.h"
#include "runtime/reading.h"
#include "timeline/waits.h"

/* What CPU time in a stack is. */
typedef enum {
	WORK_OWN,
	WORK_LIBRARY, /* In libc or a language's runtime. */
	WORK_SYSCALL,
	WORK_PAGE_FAULT,
	WORK_KERNEL, /* An interrupt, or a syscall that is not known. */
	WORK_EXCEPTION,
	WORK_COLLECTION, /* Of garbage. */
	WORK_LOADING,    /* A runtime finds, reads and compiles code. */
	WORK_ATOMIC,
	WORK_SPIN, /* At a pause instruction, in a spin lock or in sched_yield. */
	WORK_COUNT,
} Work;

typedef struct {
	/* The function through which the program's own code entered the system, such as pthread_cond_wait, or NULL. */
	const char *entry;
	const RuntimeSign *sign; /* What a wait here is to a managed runtime, or NULL. */
	const char *syscall;     /* For WORK_SYSCALL. */
	uint8_t syscall_kind;    /* Likewise. */
	uint8_t work;
	uint8_t primitive; /* The WaitMechanism whose functions it is in, or WAIT_FUTEX. */
	bool locks_within; /* The entry is no locking function, but takes a lock of its own, as rand does. */
	bool has_own_code;
	bool in_loader; /* A process is being started or ended. */
	bool known;
} StackTraits;

void stack_traits_fill(const Timeline *timeline, StackId stack);

/* Valid until the next call. One thread at a time. */
static inline const StackTraits *stack_traits(const Timeline *timeline, StackId stack)
{
	if (stack >= timeline->traits->len || !g_array_index(timeline->traits, StackTraits, stack).known)
		stack_traits_fill(timeline, stack);
	return &g_array_index(timeline->traits, StackTraits, stack);
}

static inline bool stack_spins(const Timeline *timeline, StackId stack)
{
	return stack_traits(timeline, stack)->work == WORK_SPIN;
}

/* Among the innermost `depth` functions of the program's own, the outermost with "lock" as a word in its name. */
const char *stack_locking_function(const Trace *trace, StackId stack, unsigned depth);

/* Whether the thread is ending its process. */
bool stack_exits(const Trace *trace, StackId stack);
