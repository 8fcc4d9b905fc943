/* A performance counter to sample beside the timer. */
#pragma once

#include <linux/perf_event.h>

/*
 * `attr` says what to count and how often: size, type, config, freq, sample_freq or sample_period, precise_ip and the
 * exclude bits. Whoever opens it adds the rest.
 */
typedef struct {
	char name[32];
	struct perf_event_attr attr;
} Counter;
