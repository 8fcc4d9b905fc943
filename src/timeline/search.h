/* Searches in arrays that are sorted by time, and whose entries each begin with their own time. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <string.h>

static inline int64_t search_time_at(const void *entries, size_t entry_size, uint32_t index)
{
	int64_t time_ns;
	memcpy(&time_ns, (const char *)entries + index * entry_size, sizeof time_ns);
	return time_ns;
}

/* The number of entries before the time, which must lie from `low` to `high`. */
static inline uint32_t search_between(const void *entries, size_t entry_size, uint32_t low, uint32_t high,
                                      int64_t time_ns)
{
	while (low < high) {
		uint32_t middle = low + (high - low) / 2;
		if (search_time_at(entries, entry_size, middle) < time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static inline uint32_t count_before(const void *entries, size_t entry_size, uint32_t count, int64_t time_ns)
{
	return search_between(entries, entry_size, 0, count, time_ns);
}

/* The number of entries at or before the time. The search widens from `*cursor`, and leaves its answer there. */
static inline uint32_t count_up_to(const void *entries, size_t entry_size, uint32_t count, int64_t time_ns,
                                   uint32_t *cursor)
{
	uint32_t low = *cursor, high = *cursor;
	for (uint64_t step = 1; low && search_time_at(entries, entry_size, low - 1) > time_ns; step *= 2) {
		high = low - 1;
		low = low > step ? low - step : 0;
	}
	for (uint64_t step = 1; high < count && search_time_at(entries, entry_size, high) <= time_ns; step *= 2) {
		low = high + 1;
		high = MIN(high + step, count);
	}
	return *cursor = search_between(entries, entry_size, low, high, time_ns + 1);
}
