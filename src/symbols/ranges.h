/* Arrays of structs that begin with a Range, searched by address. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
	uint64_t start;
	uint64_t end;
} Range;

static inline bool range_holds(const Range *range, uint64_t address)
{
	return range->start <= address && address < range->end;
}

/* By start, then the longer first. The sort is stable. */
void ranges_sort(GArray *ranges);

/* How many of the sorted ranges start at or below the address. */
size_t ranges_rank(GArray *ranges, uint64_t address);

/* The innermost of the sorted ranges that holds the address, or NULL. */
void *ranges_find(GArray *ranges, uint64_t address);
