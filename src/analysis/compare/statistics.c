#include "analysis/compare/statistics.h"

#include <glib.h>
#include <math.h>

/* The usual culprit is absent from every fast execution, which would make its deviation 0. */
static const double DEVIATION_FLOOR = 0.01;
/* With one execution a side, nothing shows their spread. Assume this much of the quantity. */
static const double ASSUMED_SPREAD = 0.02;

static double squared_deviations(Moments moments, GroupSize size)
{
	return MAX(moments.sum_of_squares - moments.sum * moments.sum / size.count, 0);
}

/* The variance of the group's mean, if samples fall on the quantity by a binomial draw. */
static double sampling_variance(double mean_ns, GroupSize size, double resolution_ns)
{
	return resolution_ns * mean_ns * MAX(1 - mean_ns / MAX(size.mean_ns, 1), 0) / size.count;
}

Difference difference_of(Moments fast, GroupSize fast_size, Moments slow, GroupSize slow_size, double resolution_ns)
{
	Difference result = {
		.fast_mean_ns = fast.sum / fast_size.count,
		.slow_mean_ns = slow.sum / slow_size.count,
		.fast_present = fast.present,
		.slow_present = slow.present,
	};
	result.delta_ns = result.slow_mean_ns - result.fast_mean_ns;
	double floor_ns = DEVIATION_FLOOR * MAX(fast_size.mean_ns, 1);
	result.z = result.delta_ns / MAX(sqrt(squared_deviations(fast, fast_size) / fast_size.count), floor_ns);

	double from_sampling = sampling_variance(result.fast_mean_ns, fast_size, resolution_ns) +
	                       sampling_variance(result.slow_mean_ns, slow_size, resolution_ns);
	result.sampling_error_ns = sqrt(from_sampling);

	/* Student's test. Its variance is pooled because the hypothesis is that both groups have one distribution. */
	double freedom = (double)fast_size.count + slow_size.count - 2;
	double pooled = freedom ? (squared_deviations(fast, fast_size) + squared_deviations(slow, slow_size)) / freedom
	                        : pow(ASSUMED_SPREAD * MAX(result.fast_mean_ns, result.slow_mean_ns), 2);
	double variance = MAX(pooled, floor_ns * floor_ns) * (1.0 / fast_size.count + 1.0 / slow_size.count);
	double t_squared = result.delta_ns * result.delta_ns / MAX(variance, from_sampling);
	result.p = freedom ? pow(1 + t_squared / freedom, -freedom / 2) : exp(-t_squared / 2);
	return result;
}
