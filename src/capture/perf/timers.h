/* The perf events that trigger samples: the timer, on each CPU or on each thread, and the counters. */
#pragma once

#include "capture/options.h"

typedef struct Timers Timers;

/* The descriptors are those of the BPF programs that take the samples. */
Timers *timers_new(const CaptureOptions *options, int timer_program, const int *counter_programs, GError **error);
void timers_free(Timers *timers);

/* Covers the thread and all its later descendants. */
bool timers_follow(Timers *timers, int32_t tid, GError **error);

/* With TIMER_AUTO, moves to the cheaper kind of timer. The counts are the target's so far. */
void timers_adapt(Timers *timers, int64_t now_ns, uint64_t switches, uint64_t samples);

/* Ends that choice, for a target that no longer has a timer on each thread. */
void timers_stay_on_cpus(Timers *timers);
