/* How far a trace can be trusted. */
#pragma once

#include "timeline/timeline.h"

/* Sums over the selected threads. They are doubles because any number of long lives must add up. */
typedef struct {
	uint32_t threads;
	uint32_t processes;
	uint32_t unselected_threads; /* Alive in the window, but left out by --thread. */
	double thread_ns;
	double state_ns[SPAN_STATE_COUNT];
	double whole_ns; /* With a stack that reaches the outermost frame. */
	double truncated_ns;
	double missing_ns;
	double estimated_ns; /* With a stack drawn from like spans. Also counted above. */
	int64_t gap_ns;      /* The part of the window in which events were lost. */
	bool has_samples;
	bool names_differ; /* Whether a name tells threads apart. */
} Trust;

Trust trust_measure(const Timeline *timeline);

/* Sentences on what the trace lacks and how to record it, the weightiest first. The array frees them. */
GPtrArray *trust_limitations(const Timeline *timeline);
