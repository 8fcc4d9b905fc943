#include "analysis/count_model.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
	CARRY_BINS = 256,
	BLUR_SIDES = 3,
	STARTS = 4,
	MAX_WORK = 200000000, /* Steps and bins visited in one fit: about a second. */
	SCAN_POINTS = 16,
	SCAN_ROUNDS = 2,
	MAX_ROUNDS_PER_STEP = 8,
	CALIBRATION_STRIDE = 3,
};

static const double MIN_CYCLES = 1e-3;
static const double MIN_SHARE = 1e-4;
static const double FINEST_STEP = 1e-3;
/* Sampled costs are not exact, so the model's skid is blurred by this fraction. */
static const double BLUR = 0.025;
static const double CENTRE_WEIGHT = 0.01;
/* Errors count in proportion to a bin's sampling noise, but no bin weighs more than one with this share. */
static const double LEAST_BIN_SHARE = 0.01;
static const double SKID_DOUBT = 0.15;
static const double MAX_RESIDUAL = 0.06;
static const double MAX_CALIBRATION_RESIDUAL = 0.15;
static const double HARMLESS_SENSITIVITY = 0.02;

/* What follows an iteration, for a skid that runs past its end. */
typedef enum {
	ORDER_REPEATS,
	ORDER_MIXES,
	ORDER_COUNT,
} PathOrder;

typedef uint32_t PathSet;
G_STATIC_ASSERT(COUNT_MAX_PATHS <= 8 * sizeof(PathSet));

typedef struct {
	const CountLoop *loop;
	double total;
	uint32_t stride, bin_count; /* Samples are compared in bins of this many instructions. */
	double *observed;
	/* PathSet: the coordinates of the search. The first are all the paths through one block. Then come single
	 * paths. */
	GArray *path_sets;
	guint block_set_count;

	double skid;
	PathOrder order;
	uint64_t work;

	/* Of the last candidate. */
	double iterations[COUNT_MAX_PATHS];
	double *counts;
	double *elapsed;              /* By step: cycles from the start of its path to its end. */
	double *predictions;          /* By side of the blur, then by group. */
	double *predicted;            /* The side that is being filled. */
	double carry[CARRY_BINS + 1]; /* Overflows whose skid has this much left as an iteration starts. */
} Model;

/* Each path's share of the loop's instructions. */
typedef struct {
	double shares[COUNT_MAX_PATHS];
	double error;
	double residual;
} Candidate;

static void add_path_set(GArray *sets, PathSet set, PathSet all)
{
	for (guint i = 0; i < sets->len; i++)
		if (g_array_index(sets, PathSet, i) == set || g_array_index(sets, PathSet, i) == (all & ~set))
			return;
	if (set != all && sets->len < 2 * COUNT_MAX_PATHS)
		g_array_append_val(sets, set);
}

static void list_path_sets(Model *model)
{
	const CountLoop *loop = model->loop;
	g_autofree PathSet *through = g_new0(PathSet, loop->instruction_count);
	PathSet all = 0;
	for (uint32_t path = 0; path < loop->path_count; path++) {
		all |= 1U << path;
		for (uint32_t step = loop->path_starts[path]; step < loop->path_starts[path + 1]; step++)
			through[loop->steps[step]] |= 1U << path;
	}
	GArray *sets = model->path_sets = g_array_new(FALSE, FALSE, sizeof(PathSet));
	for (uint32_t i = 0; i < loop->instruction_count; i++)
		add_path_set(sets, through[i], all);
	model->block_set_count = sets->len;
	for (uint32_t path = 0; path < loop->path_count; path++)
		add_path_set(sets, 1U << path, all);
}

static void model_init(Model *model, const CountLoop *loop, uint32_t stride)
{
	uint32_t bin_count = (loop->instruction_count + stride - 1) / stride;
	*model = (Model){
		.loop = loop,
		.stride = stride,
		.bin_count = bin_count,
		.observed = g_new0(double, bin_count),
		.predictions = g_new(double, BLUR_SIDES *(size_t)bin_count),
		.counts = g_new(double, loop->instruction_count),
		.elapsed = g_new(double, loop->path_starts[loop->path_count]),
	};
	for (uint32_t i = 0; i < loop->instruction_count; i++) {
		model->observed[i / stride] += loop->observed[i];
		model->total += loop->observed[i];
	}
	list_path_sets(model);
}

static void model_clear(Model *model)
{
	g_free(model->observed);
	g_array_unref(model->path_sets);
	g_free(model->predictions);
	g_free(model->counts);
	g_free(model->elapsed);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Model, model_clear)

/* The residual that chance alone leaves. */
static double sampling_noise(const Model *model)
{
	double sum = 0;
	for (uint32_t bin = 0; bin < model->bin_count; bin++)
		sum += sqrt(model->observed[bin] / model->total / (double)MAX(model->loop->samples, 1));
	return sum / sqrt(2 * G_PI);
}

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
	model->predicted[loop->steps[low] / model->stride] += amount;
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
			model->predicted[loop->steps[reported] / model->stride] += amount;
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
			model->work++;
			if (left <= path_cycles(model, path) || bin == 0)
				land(model, path, left, amount);
			else
				model->carry[MIN((int)((left - path_cycles(model, path)) / bin_cycles(model)),
				                 bin - 1)] += amount;
		}
		model->carry[bin] = 0;
	}
}

static void predict(Model *model)
{
	const CountLoop *loop = model->loop;
	for (uint32_t path = 0; path < loop->path_count; path++)
		derive_times(model, path);
	memset(model->predictions, 0, BLUR_SIDES * sizeof(double) * model->bin_count);
	for (int side = 0; side < BLUR_SIDES; side++) {
		model->work += loop->path_starts[loop->path_count];
		model->predicted = model->predictions + side * model->bin_count;
		for (uint32_t path = 0; path < loop->path_count; path++)
			overflow_along(model, path, model->skid * (1 + (side - 1) * BLUR), model->iterations[path]);
		if (model->order == ORDER_MIXES)
			land_carried(model);
	}
}

/* Samples within the range of the blurred predictions count as explained. */
static void evaluate(Model *model, Candidate *candidate)
{
	uint32_t count = model->bin_count;
	derive_counts(model, candidate);
	predict(model);
	candidate->error = candidate->residual = 0;
	for (uint32_t bin = 0; bin < count; bin++) {
		double shorter = model->predictions[bin], middle = model->predictions[count + bin],
		       longer = model->predictions[2 * count + bin];
		double observed = model->observed[bin];
		double least = MIN(middle, MIN(shorter, longer)), most = MAX(middle, MAX(shorter, longer));
		double outside = (observed - CLAMP(observed, least, most)) / model->total;
		double off_centre = (observed - (shorter + middle + longer) / BLUR_SIDES) / model->total;
		candidate->error += (outside * outside + CENTRE_WEIGHT * off_centre * off_centre) /
		                    (observed / model->total + LEAST_BIN_SHARE);
		candidate->residual += fabs(outside) / 2;
	}
}

static double share_of(const Candidate *candidate, PathSet set)
{
	double sum = 0;
	for (; set; set &= set - 1)
		sum += candidate->shares[__builtin_ctz(set)];
	return sum;
}

/* Gives a set of paths a share, and the others the rest. Within each side, proportions stay. */
static bool try_share(Model *model, Candidate *best, const Candidate *from, PathSet set, double share)
{
	if (model->work > MAX_WORK)
		return false;
	PathSet others = (PathSet)((UINT64_C(1) << model->loop->path_count) - 1) & ~set;
	share = CLAMP(share, MIN_SHARE, 1 - MIN_SHARE);
	double inside = share / share_of(from, set), outside = (1 - share) / share_of(from, others);
	Candidate candidate = { 0 };
	for (uint32_t path = 0; path < model->loop->path_count; path++)
		candidate.shares[path] = fmax(from->shares[path] * (set >> path & 1 ? inside : outside), DBL_EPSILON);
	evaluate(model, &candidate);
	bool better = candidate.error < best->error;
	if (better)
		*best = candidate;
	return better;
}

static bool improve(Model *model, Candidate *best, guint set_count, double step)
{
	bool improved = false;
	for (guint i = 0; i < set_count; i++) {
		PathSet set = g_array_index(model->path_sets, PathSet, i);
		double share = share_of(best, set);
		improved |= try_share(model, best, best, set, share + step) ||
		            try_share(model, best, best, set, share - step);
	}
	return improved;
}

/* The error has plateaus and false dips, so each coordinate's whole range is scanned before the steps get small. */
static Candidate search(Model *model, Candidate best, guint set_count)
{
	GArray *sets = model->path_sets;
	evaluate(model, &best);
	for (uint32_t turn = 0; turn < SCAN_ROUNDS * set_count; turn++) {
		Candidate from = best;
		for (int point = 0; point < SCAN_POINTS; point++)
			try_share(model, &best, &from, g_array_index(sets, PathSet, turn % set_count),
			          (point + 0.5) / SCAN_POINTS);
	}
	for (int parts = SCAN_POINTS; parts * FINEST_STEP < 1; parts *= 2)
		for (int round = 0; round < MAX_ROUNDS_PER_STEP && improve(model, &best, set_count, 1.0 / parts);)
			round++;
	return best;
}

/* Every path equally often, and then the branches biased at random. */
static Candidate draw_start(const Model *model, GRand *random, double bias)
{
	const CountLoop *loop = model->loop;
	Candidate start = { 0 };
	for (uint32_t path = 0; path < loop->path_count; path++)
		start.shares[path] = loop->path_starts[path + 1] - loop->path_starts[path];
	for (guint i = 0; i < model->block_set_count; i++) {
		double factor = exp(bias * g_rand_double_range(random, -1, 1));
		for (PathSet set = g_array_index(model->path_sets, PathSet, i); set; set &= set - 1)
			start.shares[__builtin_ctz(set)] *= factor;
	}
	double sum = share_of(&start, ~0U);
	for (uint32_t path = 0; path < loop->path_count; path++)
		start.shares[path] /= sum;
	return start;
}

/*
 * Samples pile up on a few slow instructions, often too few to settle every path. So branches count as independent
 * unless the paths, each on its own, fit far better.
 */
static Candidate search_paths(Model *model)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	Candidate best = search(model, draw_start(model, random, 0), model->block_set_count);
	for (int start = 1; model->block_set_count > 1 && start < STARTS; start++) {
		Candidate found = search(model, draw_start(model, random, 2), model->block_set_count);
		best = found.error < best.error ? found : best;
	}
	if (model->path_sets->len == model->block_set_count || best.residual <= sampling_noise(model))
		return best;
	Candidate correlated = search(model, best, model->path_sets->len);
	return correlated.error < best.error / 3 ? correlated : best;
}

/* Leaves the model at the best candidate. */
static Candidate fit_with_skid(Model *model, double skid)
{
	Candidate best[ORDER_COUNT];
	model->skid = skid;
	for (model->order = 0; model->order < ORDER_COUNT; model->order++)
		best[model->order] = search_paths(model);
	model->order = best[ORDER_MIXES].error < best[ORDER_REPEATS].error ? ORDER_MIXES : ORDER_REPEATS;
	evaluate(model, &best[model->order]);
	return best[model->order];
}

/* The fraction of the instructions that two profiles put in different groups. */
static double distance(const Model *model, const double *counts, const double *other_counts)
{
	const CountLoop *loop = model->loop;
	g_autofree double *differences = g_new0(double, loop->group_count);
	for (uint32_t i = 0; i < loop->instruction_count; i++)
		differences[loop->groups[i]] += counts[i] - other_counts[i];
	double sum = 0;
	for (uint32_t group = 0; group < loop->group_count; group++)
		sum += fabs(differences[group]);
	return sum / 2 / model->total;
}

CountFit count_model_fit(const CountLoop *loop, unsigned skid_cycles, double *counts)
{
	g_auto(Model) model;
	model_init(&model, loop, 1);
	Candidate best = fit_with_skid(&model, skid_cycles);
	memcpy(counts, model.counts, loop->instruction_count * sizeof *counts);
	CountFit fit = { .residual = best.residual, .change = distance(&model, counts, loop->observed) };
	/* A skid that fits clearly worse is refuted by the samples, and casts no doubt. */
	for (int side = -1; side <= 1; side += 2) {
		Candidate rival = fit_with_skid(&model, skid_cycles * (1 + side * SKID_DOUBT));
		if (rival.residual <= 2 * best.residual + sampling_noise(&model))
			fit.sensitivity = MAX(fit.sensitivity, distance(&model, counts, model.counts));
	}
	/* The instructions of a single path run equally often, whatever the skid does. */
	fit.fits = loop->path_count == 1 || fit.residual <= MAX_RESIDUAL + sampling_noise(&model);
	fit.is_stable = fit.sensitivity <= MAX(HARMLESS_SENSITIVITY, fit.change / 2);
	fit.finished = model.work <= MAX_WORK;
	return fit;
}

/* Adds the residual of each skid, and returns what chance alone would leave. */
static double try_skids(CountLoop loop, double weight, double *residuals)
{
	g_autofree uint32_t *steps = g_new(uint32_t, loop.instruction_count);
	for (uint32_t i = 0; i < loop.instruction_count; i++)
		steps[i] = i;
	const uint32_t path_starts[] = { 0, loop.instruction_count };
	loop.path_count = 1;
	loop.steps = steps;
	loop.path_starts = path_starts;

	g_auto(Model) model;
	model_init(&model, &loop, CALIBRATION_STRIDE);
	for (unsigned skid = 1; skid <= COUNT_MAX_SKID; skid++) {
		model.skid = skid;
		Candidate only = { .shares = { 1 } };
		evaluate(&model, &only);
		residuals[skid] += weight * only.residual;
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
