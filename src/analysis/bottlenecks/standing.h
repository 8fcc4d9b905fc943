/*
 * How strong a claim a thread has to be what the program is waiting for. Each moment of the run is shared among the
 * threads of the highest standing. While any thread is active that is GAPP's rule; the standings below it find the
 * wait that holds everybody up when none is. docs/bottlenecks.md gives the reasons for their order.
 */
#pragma once

#include "timeline/slices.h"
#include "timeline/waits.h"

typedef enum {
	STANDING_NONE,             /* Waits for another thread of the program. */
	STANDING_FORGOTTEN,        /* Idle: waits for a wake-up that never comes. */
	STANDING_BYSTANDER,        /* Mostly sleeps, and nobody waits for it. */
	STANDING_PARKED,           /* Idle: waits for a signal, for work or for something unknown. */
	STANDING_LISTENING,        /* Idle: waits for input that does not come. */
	STANDING_MAIN_SLEEP,       /* The main thread, which mostly sleeps. */
	STANDING_JOINED_HEARTBEAT, /* A heartbeat for whose end a thread waits. */
	STANDING_RECEIVING,        /* Idle: waits for input that comes. */
	STANDING_JOINED_SLEEP,     /* Mostly sleeps, and a thread waits for its end. */
	STANDING_OWN_WAIT,         /* A sleep or I/O in the middle of work. */
	STANDING_AWAITED,          /* Sleeps while a thread waits for its output. */
	STANDING_NEEDED_WAIT,      /* An own wait of the main thread, or of one that is waited for. */
	STANDING_HOLDS_LOCK,       /* Any wait, while a thread waits for its lock. */
	STANDING_SPINNING,
	STANDING_ACTIVE,
	STANDING_COUNT,
} Standing;

/* How much it means that one thread waits for another. */
typedef enum {
	TIE_NONE,
	TIE_LOOSE, /* For its end, or as a pool thread that never gets work. */
	TIE_WORK,
	TIE_LOCK,
	TIE_COUNT,
} Tie;

typedef struct {
	bool main;
	bool sleeper;   /* Uses little CPU, and spends most of its life on timers. */
	bool heartbeat; /* A sleeper that wakes often and delays nobody. It never counts as active. */
} Role;

typedef struct {
	uint16_t syscall;
	uint8_t mechanism;
	bool knows_mechanism : 1;
	bool knows_spinning : 1;
	bool spins : 1;
} StackTraits;

typedef struct {
	const Timeline *timeline;
	Role *roles;              /* By ThreadId. */
	StackTraits *traits;      /* By StackId, filled on use. */
	const Span **fatal_waits; /* From endings_find(). */
} Standings;

Standings *standings_new(const Timeline *timeline);
void standings_free(Standings *standings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Standings, standings_free)

/* `waiters` counts, by Tie, the threads whose present wait this thread will end. */
Standing standing_of(const Standings *standings, const Thread *thread, const Slice *slice,
                     const uint32_t waiters[TIE_COUNT]);

/* TIE_NONE unless the span is a wait that another thread of the program ends. */
Tie standings_tie(const Standings *standings, const Thread *thread, const Span *span);

/* wait_target(), without regard to a wake-up that only ended the process. */
WaitTarget standings_target(const Standings *standings, const Thread *thread, const Span *wait);

/* wait_mechanism(), cached. */
WaitMechanism standings_mechanism(const Standings *standings, StackId stack, uint16_t syscall);

/* Whether the stack is at a pause instruction, in a spin lock or in sched_yield. */
bool standings_spins(const Standings *standings, StackId stack);

/* Whether the thread never got what it waited for: the recording ended first, or its process did. */
static inline bool standings_endless(const Standings *standings, const Thread *thread, const Span *wait)
{
	return wait->cause == WAKE_NEVER || wait == standings->fatal_waits[thread->id];
}

static inline bool standing_is_idle(Standing standing)
{
	return standing <= STANDING_FORGOTTEN || standing == STANDING_PARKED || standing == STANDING_LISTENING ||
	       standing == STANDING_RECEIVING;
}
