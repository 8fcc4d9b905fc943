/* The figures by which a recording is turned into a script, and its replay is judged. */
#pragma once

#include "base/units.h"

/* So short a wait for a CPU is the price of the wake-up itself, whoever had that CPU. */
#define WAKE_UP_NS (20 * NS_PER_US)
/* Of a longer one, so many of the last turns on the CPU stand for all. */
#define MOST_TURNS_READ 16

/* Between a wake-up and the read of the request that caused it, a thread does few things that matter to others. */
#define MOST_CUES_BEFORE_READ 8

/* A program that is started under an affinity mask spends its first moments on any CPU. */
#define LEAST_CPU_USE 0.02

/* A thread that ends this shortly before its creator, and is not waited for, was ended with its process. */
#define SWEPT_ALONG_NS (5 * NS_PER_MS)

/* A ticker is woken by others only to start and to stop, and it stops within so many beats of being asked. */
#define TICKER_MOST_HAND_OFFS 2
#define TICKER_FEWEST_BEATS 4
#define TICKER_BEATS_TO_STOP 2

/*
 * Code lies under a lock if so many samples, and this share of its time, fall in known holds, and if it runs during
 * other threads' holds for no more than the last share of that. A sample can fall on the wrong side of a release.
 */
#define GUARD_FEWEST_SAMPLES 5
#define GUARD_LEAST_INSIDE 0.2
#define GUARD_MOST_OUTSIDE 0.1

/* Threads are alike if each spends this share of its work in one calling context. */
#define ALIKE_LEAST_SHARE 0.1
/* They show that they take jobs from each other by ending this close together, with so little waiting. */
#define BALANCED_END_SHARE 0.02
#define BALANCED_MOST_WAITING 0.05
/* To move less of a thread's work than this changes nothing that matters. */
#define LEAST_MOVED 0.01

/* The recorded order of locks is preferred if it comes closer to the recording by this share of its length. */
#define ORDER_FITS_BETTER 0.05

/* Two runs of one program differ by about this share, and a change disturbs caches in proportion to its effect. */
#define MARGIN_OF_RUN 0.02
#define MARGIN_OF_EFFECT 0.08
/* CPUs share caches, memory and often a core, so more of them give less than they promise. */
#define MARGIN_OF_MORE_CPUS 0.2

/* Beyond these shares of the run, a prediction would mislead. */
#define MOST_MISMATCH 0.3
#define MOST_LOST 0.1

/* Arrivals set the pace if this share of the run is left when all work takes no time. */
#define PACED_LEAST_LEFT 0.8

/* Each ranked function costs replays of its own. One with less than this share of the run cannot gain more. */
#define MOST_RANKED 12
#define LEAST_RANKED 0.01
/* The next limit is a function only if it has this share of the run to give. */
#define LEAST_NEXT_GAIN 0.02
