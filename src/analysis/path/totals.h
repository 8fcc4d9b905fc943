/* How the paths of executions divide among the states. It is exact, and cheap even if thousands of them overlap. */
#pragma once

#include "analysis/path/trees.h"

typedef struct PathTotals PathTotals;

PathTotals *path_totals_new(const Timeline *timeline);
void path_totals_free(PathTotals *totals);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PathTotals, path_totals_free)

ExecutionTimes path_totals_of(PathTotals *totals, const Execution *execution);
