#include "analysis/calls/latency_histogram.h"

#include <math.h>
#include <string.h>

enum {
	MAX_EXACT = 128,
	/* Each doubling of duration has 1 << STEP_BITS buckets. */
	STEP_BITS = 5,
	STEPS = 1 << STEP_BITS,
};

/* Narrower bins would only draw the noise of the estimates. */
static const double MIN_BIN_RATIO = 1.25;

static unsigned bucket_of(int64_t ns)
{
	unsigned shift = MAX(g_bit_storage(ns), STEP_BITS + 1) - (STEP_BITS + 1);
	return shift * STEPS + (ns >> shift);
}

static int64_t middle_of(unsigned bucket)
{
	unsigned shift = MAX(bucket / STEPS, 1) - 1;
	return ((int64_t)(bucket - shift * STEPS) << shift) + (INT64_C(1) << shift) / 2;
}

static void count_in_bucket(Durations *durations, int64_t ns)
{
	unsigned bucket = bucket_of(ns);
	if (bucket - durations->first_bucket >= durations->bucket_count) {
		unsigned first = bucket_of(durations->min_ns) / STEPS * STEPS;
		unsigned count = (bucket_of(durations->max_ns) / STEPS + 1) * STEPS - first;
		uint32_t *wider = g_new0(uint32_t, count);
		if (durations->bucket_count)
			memcpy(wider + durations->first_bucket - first, durations->buckets,
			       durations->bucket_count * sizeof *wider);
		g_free(durations->buckets);
		durations->buckets = wider;
		durations->first_bucket = first;
		durations->bucket_count = count;
	}
	durations->buckets[bucket - durations->first_bucket]++;
}

void durations_add(Durations *durations, int64_t ns)
{
	uint64_t before = durations->count++;
	durations->min_ns = before ? MIN(durations->min_ns, ns) : ns;
	durations->max_ns = MAX(durations->max_ns, ns);
	if (before < MAX_EXACT) {
		if (!(before & (before - 1)))
			durations->values = g_renew(int64_t, durations->values, MAX(2 * before, 1));
		for (; before && durations->values[before - 1] > ns; before--)
			durations->values[before] = durations->values[before - 1];
		durations->values[before] = ns;
		return;
	}
	if (before == MAX_EXACT) {
		g_autofree int64_t *values = g_steal_pointer(&durations->values);
		for (int i = 0; i < MAX_EXACT; i++)
			count_in_bucket(durations, values[i]);
	}
	count_in_bucket(durations, ns);
}

void durations_clear(Durations *durations)
{
	g_free(durations->values);
	*durations = (Durations){ 0 };
}

/* Values and buckets alike are entries: a duration, and how often it occurred. */
static unsigned entry_count(const Durations *durations)
{
	return durations->bucket_count ? durations->bucket_count : durations->count;
}

static int64_t entry_ns(const Durations *durations, unsigned index)
{
	if (!durations->bucket_count)
		return durations->values[index];
	return CLAMP(middle_of(durations->first_bucket + index), durations->min_ns, durations->max_ns);
}

static uint32_t entry_weight(const Durations *durations, unsigned index)
{
	return durations->bucket_count ? durations->buckets[index] : 1;
}

int64_t durations_quantile(const Durations *durations, double fraction)
{
	uint64_t rank = MAX(1, ceil(fraction * (double)durations->count - 1e-9)), passed = 0;
	for (unsigned i = 0; i < entry_count(durations) && rank < durations->count; i++) {
		passed += entry_weight(durations, i);
		if (passed >= rank)
			return entry_ns(durations, i);
	}
	return durations->max_ns;
}

DurationSum durations_between(const Durations *durations, int64_t from_ns, int64_t to_ns)
{
	DurationSum sum = { 0 };
	for (unsigned i = 0; i < entry_count(durations); i++) {
		int64_t ns = entry_ns(durations, i);
		if (ns >= from_ns && ns < to_ns) {
			sum.count += entry_weight(durations, i);
			sum.total_ns += ns * entry_weight(durations, i);
		}
	}
	return sum;
}

GArray *durations_bins(const Durations *durations, unsigned max_bins)
{
	GArray *bins = g_array_new(FALSE, FALSE, sizeof(DurationBin));
	double least_ns = (double)MAX(durations->min_ns, 1);
	double ratio = MAX(MIN_BIN_RATIO, pow((double)(durations->max_ns + 1) / least_ns, 1.0 / max_bins));
	for (int64_t from_ns = durations->min_ns; durations->count && from_ns <= durations->max_ns;) {
		DurationBin bin = { from_ns, MAX(from_ns + 1, llround(least_ns * pow(ratio, bins->len + 1))), 0 };
		if (bins->len + 1 == max_bins || bin.to_ns > durations->max_ns)
			bin.to_ns = durations->max_ns + 1;
		bin.count = durations_between(durations, bin.from_ns, bin.to_ns).count;
		g_array_append_val(bins, bin);
		from_ns = bin.to_ns;
	}
	return bins;
}
