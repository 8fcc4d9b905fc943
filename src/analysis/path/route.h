/* Whose path is wanted at each moment. That is one thread, unless the work is handed on. */
#pragma once

#include "analysis/executions/executions.h"

typedef struct {
	ThreadId thread; /* 0 if no thread is selected. */
	int64_t start_ns;
	int64_t end_ns;
} Leg;

/* Fills `legs` with Legs that cover the execution, or with NULL the run of the selected threads, in order. */
void path_route(const Timeline *timeline, const Execution *execution, GArray *legs);
