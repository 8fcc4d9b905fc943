/* Corrects a sampled instruction counter, loop by loop, wherever the model of count_model.h can be trusted. */
#pragma once

#include "analysis/code_map.h"
#include "analysis/hot/counts/model.h"
#include "analysis/tally.h"

typedef enum {
	LOOP_CORRECTED,
	/* The rest keep their raw counts. */
	LOOP_TOO_MANY_PATHS,
	LOOP_IRREGULAR,
	LOOP_FEW_SAMPLES,
	LOOP_POOR_FIT,
	LOOP_SENSITIVE,
} LoopVerdict;

typedef struct {
	const Module *module;
	const Location *location; /* Of its head, in the real function. */
	uint64_t address;
	LoopVerdict verdict;
	uint32_t path_count; /* 0 if they were not listed. Then there is no fit either. */
	uint64_t samples;
	CountFit fit;
} CountedLoop;

typedef struct {
	GArray *loops;      /* CountedLoop, the most sampled first. */
	bool *is_corrected; /* By StackId. The counts of these stacks are replaced by... */
	int64_t *counts;    /* ...these, by InstructionId, which have the same sum. */
} InstructionCounts;

InstructionCounts *instruction_counts_correct(const Timeline *timeline, const CodeMap *map, const Tally *instructions,
                                              const Tally *cycles, unsigned skid_cycles);
void instruction_counts_free(InstructionCounts *counts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(InstructionCounts, instruction_counts_free)
