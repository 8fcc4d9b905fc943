/* Frames in a recording's kernel, which need not be the running one. */
#pragma once

#include "import/perf/machine.h"
#include "symbols/kernel_symbols.h"

typedef struct {
	TraceWriter *writer;
	const PerfMachine *machine;
	GTree *regions; /* The kernel's image and its modules, by their start. */
	ModuleId elsewhere;
	KernelSymbols *symbols;
	bool has_unnamed_frames;
} PerfKernel;

PerfKernel perf_kernel_begin(TraceWriter *writer, const PerfMachine *machine);
void perf_kernel_clear(PerfKernel *kernel);

void perf_kernel_map(PerfKernel *kernel, const PerfMapping *mapping);

typedef struct {
	ModuleId module;
	uint64_t address; /* An offset, so that a shared trace does not give away where the kernel lies. */
	FrameId frame;
	bool is_tracing; /* Part of the tracepoint that took the sample. */
} KernelPlace;

KernelPlace perf_kernel_locate(PerfKernel *kernel, uint64_t address);
