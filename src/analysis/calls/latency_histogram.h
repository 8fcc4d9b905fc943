/* A distribution of durations in little memory: exact while they are few, and within 2% after that. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* All zeroes is empty. */
typedef struct {
	uint64_t count;
	int64_t min_ns;
	int64_t max_ns;
	/* Private. */
	union {
		int64_t *values; /* Sorted. */
		uint32_t *buckets;
	};
	uint16_t first_bucket, bucket_count;
} Durations;

void durations_add(Durations *durations, int64_t ns);
void durations_clear(Durations *durations);

/* The least duration that this fraction of all do not exceed. 0 if there are none. */
int64_t durations_quantile(const Durations *durations, double fraction);

typedef struct {
	uint64_t count;
	int64_t total_ns;
} DurationSum;

/* Of the durations from `from_ns` up to, but without, `to_ns`. */
DurationSum durations_between(const Durations *durations, int64_t from_ns, int64_t to_ns);

typedef struct {
	int64_t from_ns;
	int64_t to_ns;
	uint64_t count;
} DurationBin;

/* For drawing: at most `max_bins` DurationBins of equal ratio, from the least duration to the greatest. */
GArray *durations_bins(const Durations *durations, unsigned max_bins);
