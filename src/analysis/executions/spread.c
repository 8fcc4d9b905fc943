#include "analysis/executions/executions.h"

#include <math.h>

enum {
	MAX_BINS = 14,
	DIGIT_BITS = 11,
};

uint32_t percentile_rank(uint32_t count, double percent)
{
	return (uint32_t)CLAMP(ceil(count * percent / 100 - 1e-9), 1, count) - 1;
}

/* A radix sort, because qsort would take longer than finding all the paths. */
static uint32_t *order_by_duration(const Executions *executions)
{
	uint32_t count = executions->finished->len;
	g_autofree int64_t *durations = g_new(int64_t, count);
	g_autofree uint32_t *spare = g_new0(uint32_t, count);
	uint32_t *order = g_new(uint32_t, count);
	int64_t bits = 0;
	for (uint32_t i = 0; i < count; i++) {
		bits |= durations[i] = executions_at(executions, i)->duration_ns;
		order[i] = i;
	}
	for (int shift = 0; shift < 63 && bits >> shift; shift += DIGIT_BITS) {
		uint32_t starts[(1 << DIGIT_BITS) + 1] = { 0 }, mask = (1 << DIGIT_BITS) - 1;
		for (uint32_t i = 0; i < count; i++)
			starts[(durations[i] >> shift & mask) + 1]++;
		for (uint32_t digit = 0; digit < mask; digit++)
			starts[digit + 1] += starts[digit];
		for (uint32_t i = 0; i < count; i++)
			spare[starts[durations[order[i]] >> shift & mask]++] = order[i];
		memcpy(order, spare, count * sizeof *order);
	}
	return order;
}

static int64_t duration_at(const Spread *spread, const Executions *executions, uint32_t rank)
{
	return executions_at(executions, spread->order[rank])->duration_ns;
}

static void fill_bins(Spread *spread, const Executions *executions)
{
	const double narrowest = 1.02;
	double low = (double)MAX(spread->min_ns, 1), range = (double)(spread->max_ns + 1) / low;
	int count = (int)CLAMP(ceil(log(range) / log(narrowest)), 1, MIN(MAX_BINS, spread->count));
	int64_t from_ns = spread->min_ns;
	for (uint32_t i = 1, rank = 0; (int)i <= count; i++) {
		Bin bin = { from_ns,
			    (int)i == count ? spread->max_ns + 1 : llround(low * pow(range, (double)i / count)), 0 };
		for (; rank < spread->count && duration_at(spread, executions, rank) < bin.to_ns; rank++)
			bin.count++;
		if (bin.to_ns > bin.from_ns)
			g_array_append_val(spread->bins, bin);
		from_ns = MAX(from_ns, bin.to_ns);
	}
}

Spread *spread_new(const Executions *executions)
{
	Spread *spread = g_new0(Spread, 1);
	uint32_t count = spread->count = executions->finished->len;
	spread->order = order_by_duration(executions);
	for (uint32_t i = 0; i < count; i++)
		spread->mean_ns += (double)executions_at(executions, i)->duration_ns;
	spread->mean_ns /= count;
	spread->min_ns = duration_at(spread, executions, 0);
	spread->p50_ns = duration_at(spread, executions, percentile_rank(count, 50));
	spread->p90_ns = duration_at(spread, executions, percentile_rank(count, 90));
	spread->p99_ns = duration_at(spread, executions, percentile_rank(count, 99));
	spread->p999_ns = duration_at(spread, executions, percentile_rank(count, 99.9));
	spread->max_ns = duration_at(spread, executions, count - 1);
	spread->bins = g_array_new(FALSE, FALSE, sizeof(Bin));
	fill_bins(spread, executions);
	return spread;
}

void spread_free(Spread *spread)
{
	g_array_unref(spread->bins);
	g_free(spread->order);
	g_free(spread);
}
