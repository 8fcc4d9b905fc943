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

/* `counter` is the `detail` of its samples. */
Tally *tally_counter(const Timeline *timeline, unsigned counter);

void tally_free(Tally *tally);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tally, tally_free)

/* The names of the trace's counters, by number. NULL-terminated; the strings stay the trace's. */
const char **tally_counter_names(const Trace *trace);

/* The number of the counter with this name, or -1. A suffix such as ":u" in the trace does not count. */
int tally_find_counter(const Trace *trace, const char *name);
