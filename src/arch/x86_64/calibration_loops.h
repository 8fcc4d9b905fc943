/*
 * Loops without inner branches, for measuring skid. In each, a burst of instructions that retire at once is followed by
 * a slow chain, so the burst's samples pile up one skid further down the chain.
 */
#pragma once

#include <stdint.h>

enum {
	CALIBRATION_LOOP_COUNT = 3
};

typedef struct {
	void (*run)(uint64_t iterations);
	const uint8_t *start, *end; /* The instructions of one iteration. */
} CalibrationLoop;

extern const CalibrationLoop calibration_loops[CALIBRATION_LOOP_COUNT];
