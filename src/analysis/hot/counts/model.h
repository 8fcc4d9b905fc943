/*
 * Where an instruction counter's samples land, after Xu et al.: the interrupt comes a fixed number of cycles after the
 * overflow, and reports the instruction that is then under way. Fitting that to the samples gives the true counts.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum {
	COUNT_MAX_PATHS = 32,
	COUNT_MAX_SKID = 256,
};

/* A loop's instructions are numbered from 0. */
typedef struct {
	uint32_t instruction_count;
	const double *cycles;   /* Spent in each, in all. */
	const double *observed; /* The count that the samples give each. Only the sum is trusted. */
	const uint32_t *groups; /* Profiles are compared by group: basic blocks, parted where the function changes. */
	uint32_t group_count;
	uint64_t samples;

	uint32_t path_count;
	const uint32_t *steps;       /* The instructions of all paths, one path after the other. None is empty. */
	const uint32_t *path_starts; /* Into `steps`, with one more for the end. */
} CountLoop;

/* Each figure is a fraction of the loop's instructions. */
typedef struct {
	double residual;    /* Samples that the model expects at another instruction. */
	double sensitivity; /* How far the counts move under a somewhat different skid that fits as well. */
	double change;      /* How far they are from the observed ones. */
	bool finished;      /* False if there were too many paths to search. */
	bool fits, is_stable;
} CountFit;

/* Fills `counts`, by instruction. They add up to the observed ones. */
CountFit count_model_fit(const CountLoop *loop, unsigned skid_cycles, double *counts);

typedef struct {
	unsigned skid_cycles;
	double residual; /* The mean over the loops. */
	/* The range of skids that explain the samples about as well. */
	unsigned shortest_cycles, longest_cycles;
	bool is_trusted;
} CountCalibration;

/* The skid that best predicts the samples of loops without inner branches. Their groups and paths are ignored. */
CountCalibration count_model_calibrate(const CountLoop *loops, size_t count);
