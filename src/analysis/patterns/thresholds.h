/* The figures by which counts become patterns. */
#pragma once

#include "base/units.h"

/* Below this many waits, their number is not the problem. */
#define MANY_WAITS 200

/* With longer waits the answer matters, and not the trip. One wait in so many is checked for taking turns. */
#define ROUND_TRIP_LONGEST_NS (2 * NS_PER_MS)
#define ROUND_TRIP_LEAST_ALTERNATING 0.5
#define ALTERNATION_STRIDE 16

/* Waking, looking at a queue and sleeping again takes some microseconds. */
#define FUTILE_RUNNING_NS (25 * NS_PER_US)
#define HERD_LEAST_BATCH 3.0
#define HERD_LEAST_FUTILE 0.6

/* A pool is too small if this many callers queue for each of its threads. One thread is no pool. */
#define POOL_LEAST_QUEUE 2.0
#define POOL_FEWEST_THREADS 2

/* A waiter starves if it is overtaken for most of its waiting. On a mutex that takes many lost races. */
#define STARVED_LEAST_SHARE 0.5
#define STARVED_FEWEST_RETRIES 8
/* How far back a releaser's spans are searched for one outside the lock. */
#define OVERTAKING_SEARCH 64

/* Starting a process costs about a millisecond, and a thread less, which matters only to many short ones. */
#define MANY_PROCESSES 20
#define SHORT_PROCESS_NS (50 * NS_PER_MS)
