#include "import/cycles.h"

#include "base/units.h"

enum {
	MAX_RATES = 20000,
	MIN_RATES = 10,
	MIN_RATED_PERIOD = 1000, /* At a set frequency, the kernel starts from a period of 1 and feels its way up. */
};

void cycle_rate_observe(CycleRate *rate, int32_t tid, uint64_t time_ns, uint64_t period)
{
	if (!rate->rates)
		rate->rates = g_array_new(FALSE, FALSE, sizeof(double));
	/* All idle tasks share one id, and the counter stops while they sleep. */
	if (tid <= 0 || rate->rates->len == MAX_RATES || rate->last_sampled.count == MAX_RATES)
		return;
	uint32_t now = time_ns, before = id_table_find(&rate->last_sampled, tid, 0);
	id_table_set(&rate->last_sampled, tid, 0, now ?: 1);
	if (before && (!period || period >= MIN_RATED_PERIOD) && (int32_t)(now - before) > 0)
		g_array_append_vals(rate->rates, &(double){ (double)(now - before) / (double)MAX(period, 1) }, 1);
}

static int compare_rates(const void *a, const void *b)
{
	return COMPARE(*(const double *)a, *(const double *)b);
}

/* Two samples of a thread may also have a wait between them, so the truth lies below the median. */
double cycle_rate_ns(CycleRate *rate)
{
	if (!rate->rates || rate->rates->len < MIN_RATES)
		return 0;
	g_array_sort(rate->rates, compare_rates);
	return g_array_index(rate->rates, double, rate->rates->len / 4);
}

void cycle_rate_clear(CycleRate *rate)
{
	g_clear_pointer(&rate->rates, g_array_unref);
	id_table_clear(&rate->last_sampled);
}
