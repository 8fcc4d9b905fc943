/* The numbers by which inferred calls are judged. docs/internals/latency.md has the method. */
#pragma once

#include "base/units.h"

/* Inference. */
enum {
	MIN_STACKS = 5, /* Fewer say nothing of calls. */
	/* An observation that was bound to happen counts as two that happened by chance. */
	EVIDENCE_CHANCE = 1,
	EVIDENCE_CERTAIN = 2,
	MAX_SURE_PERIODS = 4,    /* Samples further apart than this have lost some between them. */
	MIN_REPEATS = 2,         /* One return to a callee may be a retry. */
	MAX_THINNED_PERCENT = 2, /* With more syscalls left out, seeing one is chance. */
	/* A longer interval has samples of its own, and needs no votes. */
	MAX_INTERVAL_PERIODS = 2,
	MIN_VOTES_FOR_RETURN = 3, /* One or two stray samples must not split every like interval. */
};

/* Doubt about a count. */
enum {
	/* Calls or pauses of 1.6 sample periods are seen only once this often. None is missed until they fall to 1. */
	MAX_SEEN_ONCE_PERCENT = 40,
	/* Each call that follows thinned stacks stands for several, and a trusted count must be within a tenth. */
	MAX_AFTER_THINNING_PERCENT = 10,
	/* Pauses show if they part this many calls, and this share of all. */
	MIN_PAUSES = 2,
	MIN_PAUSED_PERCENT = 25,
	/* A wrapper with more of its time on a CPU also made calls that did not wait. */
	MAX_WRAPPER_RUNNING_PERCENT = 30,
	/* Below this length, an error of one sample period at each end is too large a part of a call. */
	MIN_PRECISE_PERIODS = 3,
};

/* Time that rests on n chance observations is bounded this many standard errors, each the root of n, away. */
static const double MARGIN_ERRORS = 4;

/* Variation. */
enum {
	MIN_CALLS = 20,     /* For a median that means something. */
	MIN_SLOW_CALLS = 3, /* One or two may be start-up. */
	/* A slow call takes this many times the median, and this many sample periods more. */
	SLOW_FACTOR = 3,
	SLOW_PERIODS = 4,
	/* Calls that merge by chance have a geometric tail, of which under 1% lies this far past the third quartile. */
	MERGED_FACTOR = 4,
	MAX_BARELY_APART_PERCENT = 10, /* With more, that tail is there even if the count is trusted. */
};
/* However fast the sampling, differences of under a millisecond are the machine's. */
#define LEAST_SLOW_PERIOD_NS (NS_PER_MS / SLOW_PERIODS)
/* The excess of the slow calls must matter both to the function and to the run. */
static const double MIN_EXCESS_OF_FUNCTION = 0.15;
static const double MIN_EXCESS_OF_RUN = 0.03;
/* A callee with this much of its caller's excess is the better one to name. */
static const double CALLEE_SHARE = 0.75;

/* Changes. One is real if it passes the first three. Runs of one program differ by about a tenth on a busy machine. */
static const double MIN_RELATIVE = 0.10;
static const double MIN_SHARE_OF_RUN = 0.005;
static const double MIN_STANDARD_ERRORS = 3;
/* One factor, the number of calls or their length, explains a difference if this much of it is its own. */
static const double MAIN_FACTOR_SHARE = 0.75;
/* A thread that waits in one place for this much of its life is filling time. */
static const double IDLE_SHARE = 0.8;
