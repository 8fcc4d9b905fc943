/*
 * How strong a claim a thread has to be what the program is waiting for. Each moment of the run is shared among the
 * threads of the highest precedence. While any thread is active that is GAPP's rule; the levels below it find the wait
 * that holds everybody up when none is. docs/internals/bottlenecks.md gives the reasons for their order.
 */
#pragma once

#include "timeline/slices.h"
#include "timeline/stack_traits.h"

typedef enum {
	PRECEDENCE_NONE,             /* Waits for another thread of the program, or for a runtime's next chore. */
	PRECEDENCE_FORGOTTEN,        /* Idle: waits for a wake-up that never comes. */
	PRECEDENCE_BYSTANDER,        /* Mostly sleeps, and nobody waits for it. */
	PRECEDENCE_PARKED,           /* Idle: waits for a signal, for work or for something unknown. */
	PRECEDENCE_LISTENING,        /* Idle: waits for input that does not come. */
	PRECEDENCE_MAIN_SLEEP,       /* The main thread, which mostly sleeps. */
	PRECEDENCE_JOINED_HEARTBEAT, /* A heartbeat for whose end a thread waits. */
	PRECEDENCE_RECEIVING,        /* Idle: waits for input that comes, or for its next beat. */
	PRECEDENCE_JOINED_SLEEP,     /* Mostly sleeps, and a thread waits for its end. */
	PRECEDENCE_STALLED,          /* A stall or a sleep in the middle of work. */
	PRECEDENCE_AWAITED,          /* Sleeps while a thread waits for its output. */
	PRECEDENCE_NEEDED_STALL,     /* A stall of the main thread, or of one that is waited for. */
	PRECEDENCE_HOLDS_LOCK,       /* Any wait, while a thread waits for its lock. */
	PRECEDENCE_SPINNING,
	PRECEDENCE_ACTIVE,
	PRECEDENCE_COUNT,
} Precedence;

/* How many threads wait for one, apart from those that want its locks. */
typedef struct {
	uint32_t for_output;
	uint32_t loosely; /* For its end, or as pool threads that never get work. */
} WaiterCounts;

Precedence precedence_of(const Timeline *timeline, const Thread *thread, const Slice *slice, WaiterCounts waiters);

/* Whether another thread's precedence stands for this one's. */
static inline bool wait_defers_to_blocker(const Wait *wait)
{
	return wait->state == STATE_THREAD && !wait->endless;
}

static inline bool wait_is_loose(const Wait *wait)
{
	return wait->purpose < PURPOSE_HAND_OFF;
}

static inline bool precedence_is_idle(Precedence precedence)
{
	return precedence <= PRECEDENCE_FORGOTTEN || precedence == PRECEDENCE_PARKED ||
	       precedence == PRECEDENCE_LISTENING || precedence == PRECEDENCE_RECEIVING;
}
