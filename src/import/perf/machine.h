/* Decides which of this machine's files and symbols are the ones that a recording saw. */
#pragma once

#include "import/perf/survey.h"

typedef struct {
	bool trusted; /* Local files may be used at all. */
	bool is_this_one;
	/* When the recording ran, supposing that it was since the last boot. 0 if it cannot have been. */
	int64_t start_unix_ns, end_unix_ns;
	char *kernel_build_id; /* The running kernel's, or NULL. */
} PerfMachine;

PerfMachine perf_machine_compare(const PerfSurvey *survey, bool use_local_files);
void perf_machine_clear(PerfMachine *machine);

/* For a mapping without a build id: whether its path still leads to the same file, with the same contents. */
bool perf_machine_has_file(const PerfMachine *machine, const PerfMapping *mapping);

/* The copy in perf's own cache, which `perf archive` carries between machines, or -1. */
int perf_machine_open_cached(const PerfMachine *machine, const PerfMapping *mapping);

/* Whether the running kernel is the build that this mapping is of. */
bool perf_machine_has_kernel(const PerfMachine *machine, const PerfMapping *mapping, uint64_t running_start);

/* Whether /tmp/perf-PID.map is there, and can be that of the recorded process. */
bool perf_machine_has_jit_map(const PerfMachine *machine, int32_t pid);
