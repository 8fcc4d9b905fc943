/* Private to the count model: the samples that given path frequencies would produce, against those observed. */
#pragma once

#include "analysis/hot/counts/model.h"

enum {
	CARRY_BINS = 256
};

/* What follows an iteration, for a skid that runs past its end. */
typedef enum {
	ORDER_REPEATS,
	ORDER_MIXES,
	ORDER_COUNT,
} PathOrder;

typedef struct {
	const CountLoop *loop;
	double total;
	uint32_t stride, bin_count; /* Samples are compared in bins of this many instructions. */
	double *observed;

	double skid;
	PathOrder order;
	uint64_t work; /* Steps and bins visited so far. */

	/* Of the last candidate. */
	double iterations[COUNT_MAX_PATHS];
	double *counts;
	double *elapsed;              /* By step: cycles from the start of its path to its end. */
	double *sides;                /* By side of the blur, then by group. */
	double *predicted;            /* The side that is being filled. */
	double carry[CARRY_BINS + 1]; /* Overflows whose skid has this much left as an iteration starts. */
} Prediction;

/* Each path's share of the loop's instructions. */
typedef struct {
	double shares[COUNT_MAX_PATHS];
	double error;
	double residual;
} Candidate;

void prediction_init(Prediction *prediction, const CountLoop *loop, uint32_t stride);
void prediction_clear(Prediction *prediction);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Prediction, prediction_clear)

/* Sets the candidate's error and residual, for the present skid and order. No share may be 0. */
void prediction_evaluate(Prediction *prediction, Candidate *candidate);

/* The residual that chance alone leaves. */
double prediction_noise(const Prediction *prediction);
