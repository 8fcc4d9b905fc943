/* The figures by which paths are followed and told. */
#pragma once

#include "base/units.h"

/* Longer chains leave out their middle. */
#define MOST_WAITS_IN_CHAIN 12

/*
 * A thread that arrives late was behind before anybody waited for it. The run's path stays on it, further back, for up
 * to this many times the length of the waits for it. That finds a stage that is a tenth slower than the next, and keeps
 * a brief wait from handing the whole run to a background thread. Stretches under the given part of a sample are not
 * worth it.
 */
#define LOOK_BACK_FACTOR 9
#define LOOK_BACK_LEAST_PERIODS 0.02

/* A request is followed through so many waits within waits, each for a recorded peer. */
#define MOST_TIERS 8

/* A goroutine that another has just readied runs within microseconds. One that comes this much later is a stranger. */
#define HELPER_LAG_NS NS_PER_MS

/*
 * Paths are walked for all executions while that takes about this many segments, or a second. Past that, the slowest
 * are, and ever fewer of the faster ones. The cost is judged from a few of them.
 */
#define MOST_SEGMENTS 8e6
#define TRIAL_WALKS 64
#define FEWEST_WALKED_IN_FULL 128

/* Overlapping executions share the totals of blocks of time. The least has about this many spans, of all threads. */
#define SPANS_IN_BLOCK 16

/* Parts of a theme below this share do not change how it is told. */
#define NOTABLE_SHARE 0.1

/* Large functions without source are one job if a caller of both is within so many frames, in the stack's inner half.
 */
#define JOB_MOST_FRAMES 6u
#define MOST_JOB_PARTS 64

/* A step must last this fraction of the path to stand alone, and may absorb interruptions of that one of itself. */
#define STEP_DIVISOR 25
#define BLIP_DIVISOR 20
/* Functions with less than this fraction of the path may be gathered under their caller. */
#define SMALL_DIVISOR 10

/* The profile counts threads at work in so many ticks, and follows about so many short stretches of work. */
#define PROFILE_TICKS (1 << 16)
#define PROFILE_STRETCHES 20000
/* With less of the window free of the path, other threads' work cannot add up to a finding. */
#define PROFILE_LEAST_OPEN 0.02
