/* CPU time, or the events of one counter, added up per stack over the selected threads. */
#pragma once

#include "timeline/timeline.h"

typedef struct {
	int64_t amount;
	uint32_t samples;      /* 0 for a stack that the timeline gave to a short stretch without one. */
	uint32_t late_samples; /* Those that are not precise. */
} StackTally;

typedef struct {
	StackTally *stacks; /* By StackId. */
	uint32_t stack_count;
	int64_t total;
	uint64_t samples;
} Tally;

/* In nanoseconds. The total is the threads' running time. */
Tally *tally_time(const Timeline *timeline);

/* A plain name such as "cycles" adds up the counters of all kinds of core. */
Tally *tally_counter(const Timeline *timeline, const char *name);

void tally_free(Tally *tally);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tally, tally_free)

/* The names of the trace's counters, by number. NULL-terminated; the strings stay the trace's. */
const char **tally_counter_names(const Trace *trace);

/* What to call the counters that answer to this name, or NULL if none does. The result is never freed. */
const char *tally_find_counter(const Trace *trace, const char *name);

/* The first counter that has samples, if there are none of time. Otherwise NULL. */
const char *tally_sole_measure(const Timeline *timeline);
