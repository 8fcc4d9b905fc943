/*
 * Turns hardware branch records into edges. A record lists the last taken branches, so the code from the target of one
 * to the source of the next ran straight through, and every conditional branch in it was not taken.
 */
#pragma once

#include "import/perf/code.h"

typedef struct PerfBranches PerfBranches;

PerfBranches *perf_branches_new(PerfCode *code);
void perf_branches_free(PerfBranches *branches);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PerfBranches, perf_branches_free)

void perf_branches_add(PerfBranches *branches, const PerfFileRecord *record, Cursor entries, int64_t time_ns);

/* Writes the edges. */
void perf_branches_finish(PerfBranches *branches, int64_t time_ns);
