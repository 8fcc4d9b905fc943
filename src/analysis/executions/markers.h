/* Joins each end marker to its beginning. */
#pragma once

#include "analysis/executions/executions.h"

/* Every Execution of the recording, by start, whatever the window. */
GArray *markers_pair(const Timeline *timeline, uint32_t *stray_ends);
