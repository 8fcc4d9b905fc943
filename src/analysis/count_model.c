#include "analysis/count_model.h"

#include <math.h>
#include <string.h>

enum {
	CARRY_BINS = 256,
	SCAN_POINTS = 16,
	SCAN_ROUNDS = 2,
	MAX_ROUNDS_PER_STEP = 4,
	CALIBRATION_GROUP = 3,
};

static const double MIN_CYCLES = 1e-3;
static const double FINEST_STEP = 1e-3;
/* Sampled costs are not exact, so the model's skid is blurred by this fraction. That also smooths the search. */
static const double BLUR = 0.03;
static const double SKID_DOUBT = 0.15;
static const double MAX_RESIDUAL = 0.03;
static const double MAX_CALIBRATION_RESIDUAL = 0.15;
static const double HARMLESS_SENSITIVITY = 0.02;

/* What follows an iteration, for a skid that runs past its end. */
typedef enum {
	ORDER_REPEATS,
	ORDER_MIXES,
	ORDER_COUNT,
} PathOrder;

typedef struct {
	const CountLoop *loop;
	double total;
	double *observed_groups;

	double skid;
	PathOrder order;

	/* Of the last candidate. */
	double iterations[COUNT_MAX_PATHS];
	double *counts;
	double *elapsed; /* By step: cycles from the start of its path to its end. */
	double *predicted_groups;
	double carry[CARRY_BINS + 1]; /* Overflows whose skid has this much left as an iteration starts. */
} Model;

/* Each path's share of the loop's instructions. */
typedef struct {
	double shares[COUNT_MAX_PATHS];
	double error;
} Candidate;

static void model_init(Model *model, const CountLoop *loop)
{
	*model = (Model){
		.loop = loop,
		.observed_groups = g_new0(double, loop->group_count),
		.predicted_groups = g_new(double, loop->group_count),
		.counts = g_new(double, loop->instruction_count),
		.elapsed = g_new(double, loop->path_starts[loop->path_count]),
	};
	for (uint32_t i = 0; i < loop->instruction_count; i++) {
		model->observed_groups[loop->groups[i]] += loop->observed[i];
		model->total += loop->observed[i];
	}
}

static void model_clear(Model *model)
{
	g_free(model->observed_groups);
	g_free(model->predicted_groups);
	g_free(model->counts);
	g_free(model->elapsed);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Model, model_clear)

static void derive_counts(Model *model, const Candidate *candidate)
{
	const CountLoop *loop = model->loop;
	memset(model->counts, 0, loop->instruction_count * sizeof *model->counts);
	for (uint32_t path = 0; path < loop->path_count; path++) {
		uint32_t start = loop->path_starts[path], end = loop->path_starts[path + 1];
		model->iterations[path] = candidate->shares[path] * model->total / (end - start);
		for (uint32_t step = start; step < end; step++)
			model->counts[loop->steps[step]] += model->iterations[path];
	}
}

static void derive_times(Model *model, uint32_t path)
{
	const CountLoop *loop = model->loop;
	double elapsed = 0;
	for (uint32_t step = loop->path_starts[path]; step < loop->path_starts[path + 1]; step++) {
		uint32_t instruction = loop->steps[step];
		elapsed += MAX(loop->cycles[instruction] / model->counts[instruction], MIN_CYCLES);
		model->elapsed[step] = elapsed;
	}
}

static double path_cycles(const Model *model, uint32_t path)
{
	return model->elapsed[model->loop->path_starts[path + 1] - 1];
}

/* Adds samples to the instruction that is under way this many cycles into the path. */
static void land(Model *model, uint32_t path, double cycles, double amount)
{
	const CountLoop *loop = model->loop;
	uint32_t low = loop->path_starts[path], high = loop->path_starts[path + 1] - 1;
	while (low < high) {
		uint32_t middle = (low + high) / 2;
		if (model->elapsed[middle] < cycles)
			low = middle + 1;
		else
			high = middle;
	}
	model->predicted_groups[loop->groups[loop->steps[low]]] += amount;
}

static double bin_cycles(const Model *model)
{
	return model->skid * (1 + BLUR) / CARRY_BINS;
}

static void overflow_along(Model *model, uint32_t path, double skid, double amount)
{
	const CountLoop *loop = model->loop;
	uint32_t end = loop->path_starts[path + 1];
	double length = path_cycles(model, path);
	for (uint32_t step = loop->path_starts[path], reported = step; step < end; step++) {
		double due = model->elapsed[step] + skid;
		while (reported < end && model->elapsed[reported] < due)
			reported++;
		if (reported < end)
			model->predicted_groups[loop->groups[loop->steps[reported]]] += amount;
		else if (model->order == ORDER_REPEATS)
			land(model, path, fmod(due, length), amount);
		else
			model->carry[(int)fmin((due - length) / bin_cycles(model), CARRY_BINS)] += amount;
	}
}

static void land_carried(Model *model)
{
	double all_iterations = 0;
	for (uint32_t path = 0; path < model->loop->path_count; path++)
		all_iterations += model->iterations[path];
	for (int bin = CARRY_BINS; bin >= 0; bin--) {
		double left = (bin + 0.5) * bin_cycles(model);
		for (uint32_t path = 0; model->carry[bin] > 0 && path < model->loop->path_count; path++) {
			double amount = model->carry[bin] * model->iterations[path] / all_iterations;
			if (amount <= 0)
				continue;
			if (left <= path_cycles(model, path) || bin == 0)
				land(model, path, left, amount);
			else
				model->carry[MIN((int)((left - path_cycles(model, path)) / bin_cycles(model)),
				                 bin - 1)] += amount;
		}
		model->carry[bin] = 0;
	}
}

/* Predicts the samples, and sets the candidate's error. */
static void evaluate(Model *model, Candidate *candidate)
{
	const CountLoop *loop = model->loop;
	derive_counts(model, candidate);
	memset(model->predicted_groups, 0, loop->group_count * sizeof *model->predicted_groups);
	for (uint32_t path = 0; path < loop->path_count; path++) {
		if (model->iterations[path] <= 0)
			continue;
		derive_times(model, path);
		for (int side = -1; side <= 1; side++)
			overflow_along(model, path, model->skid * (1 + side * BLUR), model->iterations[path] / 3);
	}
	if (model->order == ORDER_MIXES)
		land_carried(model);

	candidate->error = 0;
	for (uint32_t group = 0; group < loop->group_count; group++) {
		double difference = (model->predicted_groups[group] - model->observed_groups[group]) / model->total;
		candidate->error += difference * difference;
	}
}

static bool try_candidate(Model *model, Candidate *best, Candidate *candidate)
{
	evaluate(model, candidate);
	bool better = candidate->error < best->error;
	if (better)
		*best = *candidate;
	return better;
}

/* Gives one path a share, and the others the rest in their present proportions. */
static bool try_share(Model *model, Candidate *best, const Candidate *from, uint32_t path, double share)
{
	uint32_t count = model->loop->path_count;
	double rest = 0;
	for (uint32_t other = 0; other < count; other++)
		rest += other == path ? 0 : from->shares[other];
	share = CLAMP(share, 0, 1);
	Candidate candidate;
	for (uint32_t other = 0; other < count; other++)
		candidate.shares[other] = (1 - share) * (rest > 0 ? from->shares[other] / rest : 1.0 / (count - 1));
	candidate.shares[path] = share;
	return try_candidate(model, best, &candidate);
}

static bool try_transfer(Model *model, Candidate *best, uint32_t from, uint32_t to, double step)
{
	Candidate candidate = *best;
	double moved = MIN(step, candidate.shares[from]);
	candidate.shares[from] -= moved;
	candidate.shares[to] += moved;
	return from != to && moved > 0 && try_candidate(model, best, &candidate);
}

static bool improve(Model *model, Candidate *best, double step)
{
	enum {
		MAX_PARTNERS = 7
	};
	uint32_t count = model->loop->path_count;
	bool improved = false;
	for (uint32_t path = 0; path < count; path++) {
		improved |= try_share(model, best, best, path, best->shares[path] + step) ||
		            try_share(model, best, best, path, best->shares[path] - step);
		for (uint32_t i = 1; count > 2 && i <= MIN(count - 1, MAX_PARTNERS); i++)
			improved |= try_transfer(model, best, path, (path + i) % count, step);
	}
	return improved;
}

/* The error has plateaus and false dips, so each path's whole range is scanned before the steps get small. */
static Candidate search(Model *model)
{
	uint32_t count = model->loop->path_count;
	Candidate best;
	for (uint32_t path = 0; path < count; path++)
		best.shares[path] = 1.0 / count;
	evaluate(model, &best);
	for (uint32_t turn = 0; count > 1 && turn < SCAN_ROUNDS * count; turn++) {
		Candidate from = best;
		for (int point = 0; point < SCAN_POINTS; point++)
			try_share(model, &best, &from, turn % count, (point + 0.5) / SCAN_POINTS);
	}
	for (int parts = SCAN_POINTS / 2; count > 1 && parts * FINEST_STEP < 1; parts *= 2)
		for (int round = 0; round < MAX_ROUNDS_PER_STEP && improve(model, &best, 1.0 / parts);)
			round++;
	return best;
}

/* Leaves the model at the best candidate. */
static void fit_with_skid(Model *model, double skid)
{
	Candidate best[ORDER_COUNT];
	model->skid = skid;
	for (model->order = 0; model->order < ORDER_COUNT; model->order++)
		best[model->order] = search(model);
	model->order = best[ORDER_MIXES].error < best[ORDER_REPEATS].error ? ORDER_MIXES : ORDER_REPEATS;
	evaluate(model, &best[model->order]);
}

static double distance(const Model *model, const double *groups, const double *other_groups)
{
	double sum = 0;
	for (uint32_t group = 0; group < model->loop->group_count; group++)
		sum += fabs(groups[group] - other_groups[group]);
	return sum / 2 / model->total;
}

static double *group_counts(const Model *model)
{
	double *groups = g_new0(double, model->loop->group_count);
	for (uint32_t i = 0; i < model->loop->instruction_count; i++)
		groups[model->loop->groups[i]] += model->counts[i];
	return groups;
}

/* The residual that chance alone leaves. */
static double sampling_noise(const Model *model)
{
	double sum = 0;
	for (uint32_t group = 0; group < model->loop->group_count; group++)
		sum += sqrt(model->observed_groups[group] / model->total / (double)MAX(model->loop->samples, 1));
	return sum / sqrt(2 * G_PI);
}

CountFit count_model_fit(const CountLoop *loop, unsigned skid_cycles, double *counts)
{
	g_auto(Model) model;
	model_init(&model, loop);
	fit_with_skid(&model, skid_cycles);
	memcpy(counts, model.counts, loop->instruction_count * sizeof *counts);
	g_autofree double *fitted = group_counts(&model);
	CountFit fit = {
		.residual = distance(&model, model.predicted_groups, model.observed_groups),
		.change = distance(&model, fitted, model.observed_groups),
	};
	for (int side = -1; side <= 1; side += 2) {
		fit_with_skid(&model, skid_cycles * (1 + side * SKID_DOUBT));
		g_autofree double *other = group_counts(&model);
		fit.sensitivity = MAX(fit.sensitivity, distance(&model, fitted, other));
	}
	/* The instructions of a single path run equally often, whatever the skid does. */
	fit.fits = loop->path_count == 1 || fit.residual <= MAX_RESIDUAL + sampling_noise(&model);
	fit.is_stable = fit.sensitivity <= MAX(HARMLESS_SENSITIVITY, fit.change / 2);
	return fit;
}

/* Adds the residual of each skid, and returns what chance alone would leave. */
static double try_skids(CountLoop loop, double weight, double *residuals)
{
	g_autofree uint32_t *steps = g_new(uint32_t, loop.instruction_count),
			    *groups = g_new(uint32_t, loop.instruction_count);
	for (uint32_t i = 0; i < loop.instruction_count; i++) {
		steps[i] = i;
		groups[i] = i / CALIBRATION_GROUP;
	}
	const uint32_t path_starts[] = { 0, loop.instruction_count };
	loop.groups = groups;
	loop.group_count = loop.instruction_count / CALIBRATION_GROUP + 1;
	loop.path_count = 1;
	loop.steps = steps;
	loop.path_starts = path_starts;

	g_auto(Model) model;
	model_init(&model, &loop);
	for (unsigned skid = 1; skid <= COUNT_MAX_SKID; skid++) {
		model.skid = skid;
		evaluate(&model, &(Candidate){ .shares = { 1 } });
		residuals[skid] += weight * distance(&model, model.predicted_groups, model.observed_groups);
	}
	return weight * sampling_noise(&model);
}

CountCalibration count_model_calibrate(const CountLoop *loops, size_t count)
{
	double residuals[COUNT_MAX_SKID + 1] = { 0 }, noise = 0;
	for (size_t i = 0; i < count; i++)
		noise += try_skids(loops[i], 1 / (double)count, residuals);
	unsigned best = 1;
	for (unsigned skid = 1; skid <= COUNT_MAX_SKID; skid++)
		best = residuals[skid] < residuals[best] ? skid : best;
	CountCalibration calibration = { best, residuals[best], best, best, false };
	for (unsigned skid = 1; skid <= COUNT_MAX_SKID; skid++) {
		if (residuals[skid] > residuals[best] + noise / 2)
			continue;
		calibration.shortest_cycles = MIN(calibration.shortest_cycles, skid);
		calibration.longest_cycles = MAX(calibration.longest_cycles, skid);
	}
	calibration.is_trusted = calibration.residual <= MAX_CALIBRATION_RESIDUAL + noise &&
	                         calibration.longest_cycles - calibration.shortest_cycles <= 2 * SKID_DOUBT * best + 2;
	return calibration;
}
