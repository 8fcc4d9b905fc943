#include "cli/calibrate.h"

#include "analysis/hot/hot.h"
#include "base/units.h"
#include "record/calibration.h"
#include "record/calibration_store.h"
#include "record/counters.h"
#include "trace/counter_properties.h"

enum {
	FREQUENCY_HZ = 4000,
	LOOP_MS = 2000,
};

static bool measure(const GArray *counters, CountCalibration *calibration, GError **error)
{
	CalibrationSamples samples[CALIBRATION_LOOP_COUNT] = { 0 };
	CountLoop loops[CALIBRATION_LOOP_COUNT];
	bool sampled = true;
	for (int i = 0; sampled && i < CALIBRATION_LOOP_COUNT; i++) {
		sampled = calibration_sample(&calibration_loops[i], &g_array_index(counters, Counter, 0),
		                             &g_array_index(counters, Counter, 1), LOOP_MS * NS_PER_MS, &samples[i],
		                             error);
		loops[i] = (CountLoop){ .instruction_count = samples[i].instruction_count,
			                .cycles = samples[i].cycles,
			                .observed = samples[i].observed,
			                .samples = samples[i].samples };
	}
	if (sampled)
		*calibration = count_model_calibrate(loops, CALIBRATION_LOOP_COUNT);
	for (int i = 0; i < CALIBRATION_LOOP_COUNT; i++)
		calibration_samples_clear(&samples[i]);
	return sampled;
}

bool calibrate_run(FILE *out, GError **error)
{
	g_autoptr(GArray) counters = counters_parse("cycles,instructions", FREQUENCY_HZ, error);
	if (!counters) {
		g_prefix_error(error, "no skid to calibrate: ");
		return false;
	}
	if (g_array_index(counters, Counter, 1).pmu_count > 1)
		return fail(
			error,
			"cannot calibrate: this processor has several kinds of core, and no one skid holds for all");
	if (g_array_index(counters, Counter, 1).attrs->precise_ip >= COUNTER_EXACT)
		fputs("This processor samples instructions precisely, so 'record' has no need of a calibration.\n",
		      out);
	CountCalibration calibration;
	if (!measure(counters, &calibration, error))
		return false;
	fprintf(out,
	        "The skid that fits best is %u cycles (%u to %u fit about as well), and leaves %.0f%% of the samples "
	        "unexplained.\n",
	        calibration.skid_cycles, calibration.shortest_cycles, calibration.longest_cycles,
	        100 * calibration.residual);
	if (!calibration.is_trusted)
		return fail(error, "this processor's skid is not a fixed number of cycles, so nothing was stored, and "
		                   "instruction counts stay raw");
	if (!calibration_store_save(calibration.skid_cycles, error))
		return false;
	g_autofree char *path = calibration_store_path();
	fprintf(out, "Stored in %s, for 'record --event cycles,instructions'.\n", path);
	return true;
}
