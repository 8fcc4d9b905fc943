/* What each recorded process had mapped, and the stacks of samples in it. */
#pragma once

#include "capture/code/address_space.h"
#include "capture/code/frames.h"
#include "import/perf/kernel.h"

typedef struct {
	Import *import;
	PerfMachine machine;
	PerfKernel kernel;
	Modules *modules;
	AddressSpaces *spaces;
	FrameWriter *frames;
	Unwinder *unwinder;
	UnwoundStack unwound;
	bool is_x86;
	ModuleId nowhere;
	IdTable thread_starts; /* By frame: 1 if no thread starts there, else 2. */

	uint64_t mapping_count;
	StackId newest_stack;
	GHashTable *tried_build_ids;
	GHashTable *sought_files;    /* Those looked for in Import.binaries. */
	GHashTable *unnamed_modules; /* The CodeModules that had frames but no binary. */
	uint64_t stacks, leaf_only_stacks, cut_chains, cut_dumps, foreign_dumps, deferred_chains;
} PerfCode;

PerfCode *perf_code_new(Import *import, const PerfSurvey *survey);
void perf_code_free(PerfCode *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PerfCode, perf_code_free)

void perf_code_map(PerfCode *code, const PerfMapping *mapping, int64_t time_ns);

/*
 * The sample's stack, from the best that it has: a stack dump, a call chain, a hardware call stack or its address.
 * `is_timed` says that it stands for CPU time or counted events, not for a tracepoint, whose bare address says
 * nothing and gives STACK_NONE.
 */
StackId perf_code_stack(PerfCode *code, const PerfFileRecord *record, const PerfSample *sample, int64_t time_ns,
                        bool is_timed);

FrameId perf_code_frame(PerfCode *code, const CodeModule *module, uint64_t elf_address);

/* Stores the sampled code, and notes what the stacks lack. */
void perf_code_finish(PerfCode *code);
