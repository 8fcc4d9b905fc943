#include "symbols/ranges.h"

#include "base/units.h"

/* Ranges seldom nest: a label inside an assembly function is the usual case. */
enum {
	MAX_NESTED = 32
};

static int compare_ranges(const void *left, const void *right)
{
	const Range *a = left, *b = right;
	return COMPARE(a->start, b->start) ?: COMPARE(b->end, a->end);
}

void ranges_sort(GArray *ranges)
{
	g_array_sort(ranges, compare_ranges);
}

size_t ranges_rank(GArray *ranges, uint64_t address)
{
	size_t stride = g_array_get_element_size(ranges), low = 0, high = ranges->len;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (((const Range *)(ranges->data + middle * stride))->start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void *ranges_find(GArray *ranges, uint64_t address)
{
	size_t stride = g_array_get_element_size(ranges), rank = ranges_rank(ranges, address);
	for (size_t back = 1; back <= MIN(rank, MAX_NESTED); back++) {
		Range *range = (Range *)(ranges->data + (rank - back) * stride);
		if (address < range->end)
			return range;
	}
	return NULL;
}
