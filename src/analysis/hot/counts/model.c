#include "analysis/hot/counts/model.h"

#include "analysis/hot/counts/prediction.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
	STARTS = 6,
	SCAN_POINTS = 16,
	SCAN_ROUNDS = 2,
	MAX_ROUNDS_PER_STEP = 8,
	MAX_WORK = 200000000, /* For one fit: about a second. */
	CALIBRATION_STRIDE = 3,
};

static const double MIN_SHARE = 1e-4;
static const double FINEST_STEP = 1e-3;
static const double SKID_DOUBT = 0.1;
static const double MAX_RESIDUAL = 0.08;
static const double MAX_CALIBRATION_RESIDUAL = 0.15;
static const double HARMLESS_SENSITIVITY = 0.02;

typedef uint32_t PathSet;
G_STATIC_ASSERT(COUNT_MAX_PATHS <= 8 * sizeof(PathSet));

typedef struct {
	Prediction prediction;
	/* PathSet: the coordinates. The first are each all the paths through one block. Then come single paths. */
	GArray *path_sets;
	guint block_set_count;
} Search;

static void add_path_set(GArray *sets, PathSet set, PathSet all)
{
	for (guint i = 0; i < sets->len; i++)
		if (g_array_index(sets, PathSet, i) == set || g_array_index(sets, PathSet, i) == (all & ~set))
			return;
	if (set != all && sets->len < 2 * COUNT_MAX_PATHS)
		g_array_append_val(sets, set);
}

static void list_path_sets(Search *search, const CountLoop *loop)
{
	g_autofree PathSet *through = g_new0(PathSet, loop->instruction_count);
	PathSet all = 0;
	for (uint32_t path = 0; path < loop->path_count; path++) {
		all |= 1U << path;
		for (uint32_t step = loop->path_starts[path]; step < loop->path_starts[path + 1]; step++)
			through[loop->steps[step]] |= 1U << path;
	}
	GArray *sets = search->path_sets = g_array_new(FALSE, FALSE, sizeof(PathSet));
	for (uint32_t i = 0; i < loop->instruction_count; i++)
		add_path_set(sets, through[i], all);
	search->block_set_count = sets->len;
	for (uint32_t path = 0; path < loop->path_count; path++)
		add_path_set(sets, 1U << path, all);
}

static double share_of(const Candidate *candidate, PathSet set)
{
	double sum = 0;
	for (; set; set &= set - 1)
		sum += candidate->shares[__builtin_ctz(set)];
	return sum;
}

/* Gives a set of paths a share, and the others the rest. Within each side, proportions stay. */
static bool try_share(Search *search, Candidate *best, const Candidate *from, PathSet set, double share)
{
	if (search->prediction.work > MAX_WORK)
		return false;
	PathSet others = (PathSet)((UINT64_C(1) << search->prediction.loop->path_count) - 1) & ~set;
	share = CLAMP(share, MIN_SHARE, 1 - MIN_SHARE);
	double inside = share / share_of(from, set), outside = (1 - share) / share_of(from, others);
	Candidate candidate = { 0 };
	for (uint32_t path = 0; path < search->prediction.loop->path_count; path++)
		candidate.shares[path] = fmax(from->shares[path] * (set >> path & 1 ? inside : outside), DBL_EPSILON);
	prediction_evaluate(&search->prediction, &candidate);
	bool better = candidate.error < best->error;
	if (better)
		*best = candidate;
	return better;
}

static bool improve(Search *search, Candidate *best, guint set_count, double step)
{
	bool improved = false;
	for (guint i = 0; i < set_count; i++) {
		PathSet set = g_array_index(search->path_sets, PathSet, i);
		double share = share_of(best, set);
		improved |= try_share(search, best, best, set, share + step) ||
		            try_share(search, best, best, set, share - step);
	}
	return improved;
}

/* The error has plateaus and false dips, so each coordinate's whole range is scanned before the steps get small. */
static Candidate descend(Search *search, Candidate best, guint set_count)
{
	GArray *sets = search->path_sets;
	prediction_evaluate(&search->prediction, &best);
	for (uint32_t turn = 0; turn < SCAN_ROUNDS * set_count; turn++) {
		Candidate from = best;
		for (int point = 0; point < SCAN_POINTS; point++)
			try_share(search, &best, &from, g_array_index(sets, PathSet, turn % set_count),
			          (point + 0.5) / SCAN_POINTS);
	}
	for (int parts = SCAN_POINTS; parts * FINEST_STEP < 1; parts *= 2)
		for (int round = 0; round < MAX_ROUNDS_PER_STEP && improve(search, &best, set_count, 1.0 / parts);)
			round++;
	return best;
}

/* Every path equally often, and then the branches biased at random. */
static Candidate draw_start(const Search *search, GRand *random, double bias)
{
	const CountLoop *loop = search->prediction.loop;
	Candidate start = { 0 };
	for (uint32_t path = 0; path < loop->path_count; path++)
		start.shares[path] = loop->path_starts[path + 1] - loop->path_starts[path];
	for (guint i = 0; i < search->block_set_count; i++) {
		double factor = exp(bias * g_rand_double_range(random, -1, 1));
		for (PathSet set = g_array_index(search->path_sets, PathSet, i); set; set &= set - 1)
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
static Candidate search_paths(Search *search)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	Candidate best = descend(search, draw_start(search, random, 0), search->block_set_count);
	for (int start = 1; search->block_set_count > 1 && start < STARTS; start++) {
		Candidate found = descend(search, draw_start(search, random, 2), search->block_set_count);
		best = found.error < best.error ? found : best;
	}
	if (search->path_sets->len == search->block_set_count || best.residual <= prediction_noise(&search->prediction))
		return best;
	Candidate correlated = descend(search, best, search->path_sets->len);
	return correlated.error < best.error / 3 ? correlated : best;
}

/* Leaves the prediction at the best candidate. */
static Candidate fit_with_skid(Search *search, double skid)
{
	Prediction *prediction = &search->prediction;
	Candidate best[ORDER_COUNT];
	prediction->skid = skid;
	for (prediction->order = 0; prediction->order < ORDER_COUNT; prediction->order++)
		best[prediction->order] = search_paths(search);
	prediction->order = best[ORDER_MIXES].error < best[ORDER_REPEATS].error ? ORDER_MIXES : ORDER_REPEATS;
	prediction_evaluate(prediction, &best[prediction->order]);
	return best[prediction->order];
}

/* The fraction of the instructions that two profiles put in different groups. */
static double distance(const Prediction *prediction, const double *counts, const double *other_counts)
{
	const CountLoop *loop = prediction->loop;
	g_autofree double *differences = g_new0(double, loop->group_count);
	for (uint32_t i = 0; i < loop->instruction_count; i++)
		differences[loop->groups[i]] += counts[i] - other_counts[i];
	double sum = 0;
	for (uint32_t group = 0; group < loop->group_count; group++)
		sum += fabs(differences[group]);
	return sum / 2 / prediction->total;
}

CountFit count_model_fit(const CountLoop *loop, unsigned skid_cycles, double *counts)
{
	Search search;
	Prediction *prediction = &search.prediction;
	prediction_init(prediction, loop, 1);
	list_path_sets(&search, loop);
	Candidate best = fit_with_skid(&search, skid_cycles);
	memcpy(counts, prediction->counts, loop->instruction_count * sizeof *counts);
	CountFit fit = { .residual = best.residual, .change = distance(prediction, counts, loop->observed) };
	double chance_error = (double)prediction->bin_count / (double)MAX(loop->samples, 1);
	/* A skid that fits clearly worse is refuted by the samples, and casts no doubt. */
	for (int side = -1; side <= 1; side += 2) {
		Candidate rival = fit_with_skid(&search, skid_cycles * (1 + side * SKID_DOUBT));
		if (rival.error <= 1.5 * best.error + chance_error)
			fit.sensitivity = MAX(fit.sensitivity, distance(prediction, counts, prediction->counts));
	}
	/* The instructions of a single path run equally often, whatever the skid does. */
	fit.fits = loop->path_count == 1 || fit.residual <= MAX_RESIDUAL + prediction_noise(prediction);
	fit.is_stable = fit.sensitivity <= MAX(HARMLESS_SENSITIVITY, fit.change / 2);
	fit.finished = prediction->work <= MAX_WORK;
	prediction_clear(prediction);
	g_array_unref(search.path_sets);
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

	g_auto(Prediction) prediction;
	prediction_init(&prediction, &loop, CALIBRATION_STRIDE);
	for (unsigned skid = 1; skid <= COUNT_MAX_SKID; skid++) {
		prediction.skid = skid;
		Candidate only = { .shares = { 1 } };
		prediction_evaluate(&prediction, &only);
		residuals[skid] += weight * only.residual;
	}
	return weight * prediction_noise(&prediction);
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
