/* Finds the program's functions whose calls in one context are usually quick and sometimes far slower. */
#pragma once

#include "timeline/timeline.h"

typedef struct {
	ContextId context;
	uint64_t calls;
	uint64_t slow_calls;
	bool counted;      /* False if the usual calls are too short to be counted or timed. */
	int64_t usual_ns;  /* The median. */
	int64_t slow_ns;   /* The median of the slow ones. */
	int64_t excess_ns; /* What the slow calls took beyond the usual. */
} Variation;

/* It runs on a thread of its own, while other analyses use the timeline. Each start needs one finish. */
typedef struct VariationSearch VariationSearch;
VariationSearch *variation_search_start(const Timeline *timeline);

/*
 * Returns Variation, ranked by excess, and none inside another. Waiting for a CPU or for work does not count: those
 * vary in every healthy program.
 */
GArray *variation_search_finish(VariationSearch *search);
