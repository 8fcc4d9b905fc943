/* Markers and whole requests for scenarios. */
#pragma once

#include "support/scenario.h"

/* `flags` are MarkerFlags. */
void scenario_mark(Scenario *scenario, int64_t time_ns, ThreadId thread, unsigned flags, uint64_t key);

/* Ends the thread's wait and gives it a CPU at once. */
void scenario_resume(Scenario *scenario, int64_t time_ns, ThreadId thread, WakeCause cause, ThreadId waker);

/* The running thread sleeps on a timer from `*time_ns` on, which then moves to the sleep's end. */
void scenario_sleep(Scenario *scenario, int64_t *time_ns, ThreadId thread, int64_t length_ns, const char *stack);

/* Likewise, but it runs, with a sample at every multiple of the period. */
void scenario_compute(Scenario *scenario, int64_t *time_ns, ThreadId thread, int64_t length_ns, const char *stack);
