#include "analysis/hot/counts/model.h"
#include "base/units.h"
#include "record/calibration.h"
#include "record/calibration_store.h"
#include "record/counters.h"

#include <unistd.h>

enum {
	BURST = 64,
	LENGTH = BURST + 100,
	SAMPLES = 8000,
};

/* A simulated counter on a burst of quick instructions and a slow chain. The skid varies by `spread` either way. */
static CountCalibration calibrate_simulated(double skid, double spread)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	double cycles[LENGTH], observed[LENGTH] = { 0 };
	for (int i = 0; i < LENGTH; i++)
		cycles[i] = (i < BURST ? 0.125 : 3) * SAMPLES / LENGTH;
	for (int sample = 0; sample < SAMPLES; sample++) {
		int at = g_rand_int_range(random, 0, LENGTH);
		double left = skid * (1 + spread * g_rand_double_range(random, -1, 1));
		while (left > 0) {
			at = (at + 1) % LENGTH;
			left -= at < BURST ? 0.125 : 3;
		}
		observed[at]++;
	}
	CountLoop loop = { .instruction_count = LENGTH, .cycles = cycles, .observed = observed, .samples = SAMPLES };
	return count_model_calibrate(&loop, 1);
}

static void test_finds_skid(void)
{
	for (int skid = 12; skid < 200; skid *= 2) {
		CountCalibration calibration = calibrate_simulated(skid, 0);
		g_assert_cmpfloat_with_epsilon(calibration.skid_cycles, skid, 1.5 + 0.03 * skid);
		g_assert_true(calibration.is_trusted);
	}
	g_assert_false(calibrate_simulated(100, 0.9).is_trusted);
}

static void test_store(void)
{
	g_assert_cmpuint(calibration_store_load(), ==, 0);
	g_assert_true(calibration_store_save(34, NULL));
	g_assert_cmpuint(calibration_store_load(), ==, 34);
}

/* The timer stands in for both counters. */
static void test_samples_loop(void)
{
	if (geteuid() != 0) {
		g_test_skip("sampling needs root");
		return;
	}
	g_autoptr(GArray) counters = counters_parse("cpu-clock,task-clock", 2000, NULL);
	CalibrationSamples samples;
	g_assert_true(calibration_sample(&calibration_loops[0], &g_array_index(counters, Counter, 0),
	                                 &g_array_index(counters, Counter, 1), 400 * NS_PER_MS, &samples, NULL));
	g_assert_cmpuint(samples.instruction_count, ==, LENGTH + 2);
	double burst = 0, chain = 0;
	for (uint32_t i = 0; i < samples.instruction_count; i++)
		*(i < BURST ? &burst : &chain) += samples.cycles[i];
	g_assert_cmpfloat(chain, >, 2 * burst);
	calibration_samples_clear(&samples);
}

int main(int argc, char **argv)
{
	/* GLib's own way to isolate folders leaks, which fails the sanitized run. */
	g_autofree char *state = g_dir_make_tmp(NULL, NULL);
	g_setenv("XDG_STATE_HOME", state, TRUE);
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/calibration/finds-skid", test_finds_skid);
	g_test_add_func("/calibration/store", test_store);
	g_test_add_func("/calibration/samples-loop", test_samples_loop);
	int status = g_test_run();
	g_spawn_sync(NULL, (char *[]){ "/bin/rm", "-r", state, NULL }, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL);
	return status;
}
