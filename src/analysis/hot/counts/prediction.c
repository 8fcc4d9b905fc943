#include "analysis/hot/counts/prediction.h"

#include <math.h>
#include <string.h>

enum {
	BLUR_SIDES = 3
};

static const double MIN_CYCLES = 1e-3;
/* Sampled costs are not exact, and a small error can move a whole pile of samples. So the skid is blurred this much. */
static const double BLUR = 0.025;
static const double CENTRE_WEIGHT = 0.01;
/* Errors count relative to a bin's sampling noise, as if every bin had at least this share. */
static const double LEAST_BIN_SHARE = 0.01;

void prediction_init(Prediction *prediction, const CountLoop *loop, uint32_t stride)
{
	uint32_t bin_count = (loop->instruction_count + stride - 1) / stride;
	*prediction = (Prediction){
		.loop = loop,
		.stride = stride,
		.bin_count = bin_count,
		.observed = g_new0(double, bin_count),
		.sides = g_new(double, BLUR_SIDES *(size_t)bin_count),
		.counts = g_new(double, loop->instruction_count),
		.elapsed = g_new(double, loop->path_starts[loop->path_count]),
	};
	for (uint32_t i = 0; i < loop->instruction_count; i++) {
		prediction->observed[i / stride] += loop->observed[i];
		prediction->total += loop->observed[i];
	}
}

void prediction_clear(Prediction *prediction)
{
	g_free(prediction->observed);
	g_free(prediction->sides);
	g_free(prediction->counts);
	g_free(prediction->elapsed);
}

double prediction_noise(const Prediction *prediction)
{
	double sum = 0;
	for (uint32_t bin = 0; bin < prediction->bin_count; bin++)
		sum += sqrt(prediction->observed[bin] / prediction->total / (double)MAX(prediction->loop->samples, 1));
	return sum / sqrt(2 * G_PI);
}

static void derive_counts(Prediction *prediction, const Candidate *candidate)
{
	const CountLoop *loop = prediction->loop;
	memset(prediction->counts, 0, loop->instruction_count * sizeof *prediction->counts);
	for (uint32_t path = 0; path < loop->path_count; path++) {
		uint32_t start = loop->path_starts[path], end = loop->path_starts[path + 1];
		prediction->iterations[path] = candidate->shares[path] * prediction->total / (end - start);
		for (uint32_t step = start; step < end; step++)
			prediction->counts[loop->steps[step]] += prediction->iterations[path];
	}
}

static void derive_times(Prediction *prediction, uint32_t path)
{
	const CountLoop *loop = prediction->loop;
	double elapsed = 0;
	for (uint32_t step = loop->path_starts[path]; step < loop->path_starts[path + 1]; step++) {
		uint32_t instruction = loop->steps[step];
		elapsed += MAX(loop->cycles[instruction] / prediction->counts[instruction], MIN_CYCLES);
		prediction->elapsed[step] = elapsed;
	}
}

static double path_cycles(const Prediction *prediction, uint32_t path)
{
	return prediction->elapsed[prediction->loop->path_starts[path + 1] - 1];
}

/* Adds samples to the instruction that is under way this many cycles into the path. */
static void land(Prediction *prediction, uint32_t path, double cycles, double amount)
{
	const CountLoop *loop = prediction->loop;
	uint32_t low = loop->path_starts[path], high = loop->path_starts[path + 1] - 1;
	while (low < high) {
		uint32_t middle = (low + high) / 2;
		if (prediction->elapsed[middle] < cycles)
			low = middle + 1;
		else
			high = middle;
	}
	prediction->predicted[loop->steps[low] / prediction->stride] += amount;
}

static double bin_cycles(const Prediction *prediction)
{
	return prediction->skid * (1 + BLUR) / CARRY_BINS;
}

static void overflow_along(Prediction *prediction, uint32_t path, double skid, double amount)
{
	const CountLoop *loop = prediction->loop;
	uint32_t end = loop->path_starts[path + 1];
	double length = path_cycles(prediction, path);
	for (uint32_t step = loop->path_starts[path], reported = step; step < end; step++) {
		double due = prediction->elapsed[step] + skid;
		while (reported < end && prediction->elapsed[reported] < due)
			reported++;
		if (reported < end)
			prediction->predicted[loop->steps[reported] / prediction->stride] += amount;
		else if (prediction->order == ORDER_REPEATS)
			land(prediction, path, fmod(due, length), amount);
		else
			prediction->carry[(int)fmin((due - length) / bin_cycles(prediction), CARRY_BINS)] += amount;
	}
}

static void land_carried(Prediction *prediction)
{
	double all_iterations = 0;
	for (uint32_t path = 0; path < prediction->loop->path_count; path++)
		all_iterations += prediction->iterations[path];
	for (int bin = CARRY_BINS; bin >= 0; bin--) {
		double left = (bin + 0.5) * bin_cycles(prediction);
		for (uint32_t path = 0; prediction->carry[bin] > 0 && path < prediction->loop->path_count; path++) {
			double amount = prediction->carry[bin] * prediction->iterations[path] / all_iterations;
			prediction->work++;
			if (left <= path_cycles(prediction, path) || bin == 0)
				land(prediction, path, left, amount);
			else
				prediction->carry[MIN(
					(int)((left - path_cycles(prediction, path)) / bin_cycles(prediction)),
					bin - 1)] += amount;
		}
		prediction->carry[bin] = 0;
	}
}

static void predict(Prediction *prediction)
{
	const CountLoop *loop = prediction->loop;
	for (uint32_t path = 0; path < loop->path_count; path++)
		derive_times(prediction, path);
	memset(prediction->sides, 0, BLUR_SIDES * sizeof(double) * prediction->bin_count);
	for (int side = 0; side < BLUR_SIDES; side++) {
		prediction->work += loop->path_starts[loop->path_count];
		prediction->predicted = prediction->sides + side * prediction->bin_count;
		for (uint32_t path = 0; path < loop->path_count; path++)
			overflow_along(prediction, path, prediction->skid * (1 + (side - 1) * BLUR),
			               prediction->iterations[path]);
		if (prediction->order == ORDER_MIXES)
			land_carried(prediction);
	}
}

/* Samples within the range of the blurred sides count as explained. */
void prediction_evaluate(Prediction *prediction, Candidate *candidate)
{
	uint32_t count = prediction->bin_count;
	derive_counts(prediction, candidate);
	predict(prediction);
	candidate->error = candidate->residual = 0;
	for (uint32_t bin = 0; bin < count; bin++) {
		double shorter = prediction->sides[bin], middle = prediction->sides[count + bin],
		       longer = prediction->sides[2 * count + bin];
		double observed = prediction->observed[bin];
		double least = MIN(middle, MIN(shorter, longer)), most = MAX(middle, MAX(shorter, longer));
		double outside = (observed - CLAMP(observed, least, most)) / prediction->total;
		double off_centre = (observed - (shorter + middle + longer) / BLUR_SIDES) / prediction->total;
		candidate->error += (outside * outside + CENTRE_WEIGHT * off_centre * off_centre) /
		                    (observed / prediction->total + LEAST_BIN_SHARE);
		candidate->residual += fabs(outside) / 2;
	}
}
