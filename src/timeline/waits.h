/*
 * The graph of waits. Each blocked span has been classified once: how its thread waited, on which object, to what
 * purpose, and for whom. Analyses ask here, and read neither syscalls nor wake-ups themselves.
 */
#pragma once

#include "timeline/timeline.h"

/* What took the time. */
typedef enum {
	STATE_RUNNING,
	STATE_RUNNABLE,
	STATE_THROTTLED,
	STATE_TIMER,
	STATE_DISK,
	STATE_PAGE_FAULT,
	STATE_NETWORK,
	STATE_OUTSIDE, /* A task outside the target: the span's blocker. */
	STATE_UNKNOWN,
	LEAF_STATE_COUNT,
	STATE_THREAD = LEAF_STATE_COUNT, /* Another thread of the target, in whose state a path goes on. */
} State;

/* How a thread waited. */
typedef enum {
	WAIT_OTHER,
	WAIT_MUTEX,
	WAIT_RWLOCK,
	WAIT_FILE_LOCK,
	WAIT_ADDRESS_SPACE, /* The kernel's lock on a process's mappings. */
	WAIT_OWN_LOCK,      /* A lock that the program has built from another kind of wait. */
	WAIT_CONDITION,
	WAIT_BARRIER,
	WAIT_SEMAPHORE,
	WAIT_FUTEX,
	WAIT_PAUSE, /* Its runtime has stopped it, as for a garbage collection. */
	WAIT_JOIN,
	WAIT_CHILD,
	WAIT_SLEEP,
	WAIT_SIGNAL,
	WAIT_POLL,
	WAIT_INPUT,
	WAIT_ACCEPT,
	WAIT_CONNECT,
	WAIT_REPLY,
	WAIT_OUTPUT,
	WAIT_SYNC,
	WAIT_SPIN, /* No span has it, since the thread does not block. */
	/* Nor these, since it is a request that waits. */
	WAIT_UNREAD,
	WAIT_SET_ASIDE,  /* By an event loop, for an event that is no socket's. */
	WAIT_UNFOLLOWED, /* In a goroutine that its thread has left. */
	WAIT_MECHANISM_COUNT,
} WaitMechanism;

typedef enum {
	PURPOSE_IDLE,     /* For work that does not come, or that comes from outside. */
	PURPOSE_PACING,   /* Until deadlines that keep a steady beat. */
	PURPOSE_SLEEP,    /* For a given time. */
	PURPOSE_JOIN,     /* For a thread or a process to end. */
	PURPOSE_HAND_OFF, /* For what another thread of the target produces. */
	PURPOSE_STALL,    /* In the middle of work: for a lock, the disk, a reply, or room to write. */
} WaitPurpose;

typedef uint32_t LockId; /* From 1. */

/* Spans that are alike in all of this share one. Entry 0, for spans that are not blocked, is blank. */
typedef struct {
	/* Stands for its like: the words of one condition, or the connections of one port. 0 if unknown. */
	ObjectId object;
	LockId lock;
	uint8_t state;     /* State */
	uint8_t mechanism; /* WaitMechanism */
	uint8_t purpose;   /* WaitPurpose */
	uint8_t socket;    /* SocketState */
	bool timed_out;
	bool endless; /* It never got what it waited for: the recording ended first, or its process did. */
} Wait;

/* From `start_ns` until the next turn. The holder is 0 while nobody waits, or if it is unknown. */
typedef struct __attribute__((packed, aligned(4))) {
	int64_t start_ns;
	ThreadId holder;
} LockTurn;

typedef struct {
	ObjectId
		object; /* If 0, the lock is known only by who takes it, and its holder is inferred from the wake-up. */
	WaitMechanism mechanism;
	const char *title; /* As timeline_object_title(). */
	GArray *turns;     /* LockTurn. Empty unless it has_turns. */
	bool has_turns;    /* It has an object, or its waiters park and each release wakes one of them. */
	bool shows_holder; /* Some waiter saw who held it. */
} Lock;

/* A thread's sleeps in one stack, which keep a steady beat. Of the whole recording. */
typedef struct {
	ThreadId thread;
	StackId stack;
	int64_t period_ns;
	uint64_t beats;
	uint64_t missed;
} Pace;

static inline const Wait *timeline_wait(const Timeline *timeline, WaitId id)
{
	return &g_array_index(timeline->waits, Wait, id);
}

enum {
	WAIT_ID_UNREAD = 1,
	WAIT_ID_SET_ASIDE,
	WAIT_ID_UNFOLLOWED,
	WAIT_ID_FIRST_FREE,
};

/* How a request waits for bytes on this connection, on which there was a transfer, while no thread sleeps there. */
static inline WaitId timeline_socket_wait(const Timeline *timeline, ObjectId socket)
{
	return g_array_index(timeline->socket_waits, WaitId, socket);
}

static inline WaitId span_wait_id(const Span *span)
{
	return span->state == SPAN_BLOCKED ? span->wait : 0;
}

static inline const Wait *span_wait(const Timeline *timeline, const Span *span)
{
	return timeline_wait(timeline, span_wait_id(span));
}

static inline State span_state(const Timeline *timeline, const Span *span)
{
	return span->state == SPAN_BLOCKED    ? (State)timeline_wait(timeline, span->wait)->state
	       : span->state == SPAN_RUNNING  ? STATE_RUNNING
	       : span->flags & SPAN_THROTTLED ? STATE_THROTTLED
	                                      : STATE_RUNNABLE;
}

/* What its runtime calls the object of a Wait, such as "the GIL" or "a monitor". Or NULL. */
static inline const char *timeline_object_title(const Timeline *timeline, ObjectId object)
{
	return object < timeline->titles->len ? timeline->titles->pdata[object] : NULL;
}

static inline const Lock *timeline_lock(const Timeline *timeline, LockId id)
{
	return &g_array_index(timeline->locks, Lock, id);
}

/* Readers that share a lock leave no trace but for the last one's wake-up. */
static inline bool lock_holder_is_inferred(const Lock *lock)
{
	return !lock->object || lock->mechanism == WAIT_RWLOCK;
}

static inline bool wait_is_for_lock(WaitMechanism mechanism)
{
	return mechanism >= WAIT_MUTEX && mechanism <= WAIT_OWN_LOCK;
}

/* A wake-up edge: for whom a span waits, and until when that stays so. */
typedef struct {
	ThreadId thread;
	int64_t until_ns;
} Blocker;

/* The span's blocker, or for a lock the holder at that time. */
Blocker wait_blocker_at(const Timeline *timeline, ThreadId waiter, const Span *blocked, int64_t time_ns);

/* The thread for which an endless wait was still waiting at its end, if the trace proves it. Or 0. */
ThreadId wait_last_blocker(const Timeline *timeline, const Span *blocked);

/* Where its blocker ended the wait, or STACK_NONE. */
static inline StackId wait_release_stack(const Span *blocked)
{
	return span_waker(blocked) == blocked->blocker ? span_waker_stack(blocked) : STACK_NONE;
}

/* Whether a thread can wait in this span's syscall several times before the call returns. */
bool wait_call_may_sleep_again(const Span *span);

/* "running", "runnable", "throttled", "timer", "disk", "page fault", "network", "outside task", "unknown", "thread" */
const char *state_name(State state);

/* The same with underscores, for JSON keys and filters. */
const char *state_key(State state);
