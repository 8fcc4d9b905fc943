/* Samples a calibration loop on the calling thread, with a cycle counter and an instruction counter at once. */
#pragma once

#include "arch/x86_64/calibration_loops.h"
#include "base/error.h"
#include "capture/perf/counter.h"

typedef struct {
	uint32_t instruction_count;
	double *cycles;   /* By instruction, credited to the one before that reported. */
	double *observed; /* By instruction, as reported. */
	uint64_t samples; /* Of the counter that has fewer. */
} CalibrationSamples;

bool calibration_sample(const CalibrationLoop *loop, const Counter *cycles, const Counter *instructions,
                        int64_t duration_ns, CalibrationSamples *samples, GError **error);
void calibration_samples_clear(CalibrationSamples *samples);
