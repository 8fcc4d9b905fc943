/* Whose path is wanted at each moment. That is one thread, unless the work is handed on. */
#pragma once

#include "analysis/executions/executions.h"

typedef struct {
	ThreadId thread; /* 0 if no thread is selected. */
	int64_t start_ns;
	int64_t end_ns;
} Leg;

/* Fills `legs` with Legs that cover the execution, or with NULL the whole window, in order. */
void path_route(const Timeline *timeline, const Execution *execution, GArray *legs);

/* The spans in which a thread created another, or woke another process. Starts zeroed, and is filled on use. */
typedef struct {
	IdTable spans;
	bool ready;
} Deeds;

/*
 * A parent that reaps one child only to wait for the next was held up by the last of them. Given a wait that a thread
 * of the target ended, returns the last of such a series that is over by `until_ns`. That may be the wait itself.
 */
const Span *path_last_reaping(const Timeline *timeline, Deeds *deeds, const Thread *thread, const Span *wait,
                              int64_t until_ns);
