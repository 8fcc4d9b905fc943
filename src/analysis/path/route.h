/* Whose path is wanted at each moment. That is one thread, unless the work is handed on. */
#pragma once

#include "analysis/executions/executions.h"
#include "timeline/waits.h"

typedef struct {
	ThreadId thread; /* 0 if no thread is selected. */
	int64_t start_ns;
	int64_t end_ns;
	/* A request can wait while no thread does. With STATE_THREAD, the legs that follow, one deeper, explain that.
	 */
	WaitId wait; /* 0 for the thread's own path. */
	StackId stack;
	uint8_t state;
	uint8_t depth;
} Leg;

/* Fills `legs` with Legs that cover the execution, or with NULL the run of the selected threads, in order. */
void path_route(const Timeline *timeline, const Execution *execution, GArray *legs);

/* Its part for an execution that is a request. */
void path_route_request(const Timeline *timeline, const Execution *execution, GArray *legs);

/* Its part for a marked execution in a goroutine that was not followed. False for any other. */
bool path_route_task(const Timeline *timeline, const Execution *execution, GArray *legs);

/* For what share of the finished executions' time their goroutines were out of sight. */
double path_unfollowed_share(const Executions *executions);
