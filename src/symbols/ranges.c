#include "symbols/ranges.h"

#include "base/units.h"

#include <string.h>

/* Ranges seldom nest: a label inside an assembly function is the usual case. */
enum {
	MAX_NESTED = 32
};

static int compare_ranges(const void *left, const void *right)
{
	const Range *a = left, *b = right;
	return COMPARE(a->start, b->start) ?: COMPARE(b->end, a->end);
}

static Range *range_at(GArray *ranges, size_t stride, size_t index)
{
	return (Range *)(ranges->data + index * stride);
}

/* Many arrays are in order but for a few additions. So only what follows the sorted head is sorted, and merged in. */
void ranges_sort(GArray *ranges)
{
	size_t stride = g_array_get_element_size(ranges), head = MIN(ranges->len, 1);
	while (head < ranges->len &&
	       compare_ranges(range_at(ranges, stride, head - 1), range_at(ranges, stride, head)) <= 0)
		head++;
	if (head == ranges->len)
		return;
	g_autoptr(GArray) rest = g_array_new(FALSE, FALSE, stride);
	g_array_append_vals(rest, range_at(ranges, stride, head), ranges->len - head);
	g_array_sort(rest, compare_ranges);
	for (size_t left = rest->len; left;) {
		const Range *next = range_at(rest, stride, left - 1);
		if (head && compare_ranges(range_at(ranges, stride, head - 1), next) > 0)
			next = range_at(ranges, stride, --head);
		else
			left--;
		memcpy(range_at(ranges, stride, head + left), next, stride);
	}
}

size_t ranges_rank(GArray *ranges, uint64_t address)
{
	size_t stride = g_array_get_element_size(ranges), low = 0, high = ranges->len;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (range_at(ranges, stride, middle)->start <= address)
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
		Range *range = range_at(ranges, stride, rank - back);
		if (address < range->end)
			return range;
	}
	return NULL;
}
