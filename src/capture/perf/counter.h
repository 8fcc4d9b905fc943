/* A performance counter to sample beside the timer. */
#pragma once

#include <linux/perf_event.h>

enum {
	COUNTER_MAX_PMUS = 4
};

/*
 * An event counts on one kind of core only, so a hybrid processor needs one for each. An entry of `attrs` says what to
 * count and how often: size, type, config, freq, sample_freq or sample_period, precise_ip and the exclude bits. Whoever
 * opens it adds the rest.
 */
typedef struct {
	char name[32];
	struct perf_event_attr attrs[COUNTER_MAX_PMUS];
	unsigned pmu_count;
	char lacking_pmu[32]; /* A kind of core that cannot count it, or "". */
} Counter;
