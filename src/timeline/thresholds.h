/* The figures by which the timeline judges waits and threads. */
#pragma once

#include "base/units.h"

/* One futex call wakes its threads some microseconds apart, even across virtual CPUs. */
#define BATCH_GAP_NS (50 * NS_PER_US)

/* Once its packet is delivered, a write returns within this much running. */
#define END_OF_WRITE_NS (30 * NS_PER_US)

/* A short reply comes whole, or as a head and a body. */
#define MOST_PARTS_OF_REPLY 2

/* A new thread bears its creator's name until it is given its own. For so short a time, that is noise. */
#define INHERITED_NAME_NS (2 * NS_PER_MS)

/* A thread that runs no longer than this between two sleeps on one object has only looked and tried again. */
#define RETRY_RUNNING_NS (100 * NS_PER_US)

/* The most that it takes from a fatal signal, or the wake-up of an exit, to the end of a thread or the recording. */
#define DYING_NS (50 * NS_PER_MS)

/* A shorter last wait is not worth doubting, whatever ended it. */
#define LONG_LAST_WAIT_NS (100 * NS_PER_MS)

/* Pacing: of at least this many beats, this share comes this close to the period before it. */
#define PACE_FEWEST_BEATS 4
#define PACE_STEADY_SHARE 0.6
#define PACE_TOLERANCE 0.02

/* Shares of a thread's life, and for the second, of its blocked time. */
#define SLEEPER_MOST_RUNNING 0.15
#define SLEEPER_LEAST_ON_TIMERS 0.5
#define HEARTBEAT_MOST_AWAITED 0.02
#define IDLE_WORKER_MOST_RUNNING 0.01
#define HEARTBEAT_FEWEST_BEATS 4

/* A semaphore or a bare futex is a lock if its own waiters end this share of at least so many waits, one at a time. */
#define LOCK_LIKE_SHARE 0.8
#define LOCK_LIKE_FEWEST_WAITS 8

/* A server's lock manager reaches its sleep through a few helpers. A condition is waited on more directly. */
#define LOCK_MANAGER_DEPTH 6
#define LOCK_CONDITION_DEPTH 2
