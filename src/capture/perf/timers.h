/* The perf events that trigger samples: the timer, on each CPU or on each thread, and the counters. */
#pragma once

#include "capture/options.h"

typedef struct Timers Timers;

/* The descriptors are those of the BPF programs that take the samples. */
Timers *timers_new(const CaptureOptions *options, int timer_program, const int *counter_programs, GError **error);
void timers_free(Timers *timers);

/* Covers the thread and all its later descendants. */
bool timers_follow(Timers *timers, int32_t tid, GError **error);

/* Whether the target's threads have any of these events now. */
bool timers_are_on_threads(const Timers *timers);

/* The target's, so far. */
typedef struct {
	uint64_t switches, samples, threads;
} TargetCounts;

/* With TIMER_AUTO, moves to the cheaper kind of timer. Call once a round, when `spaces` is up to date. */
void timers_adapt(Timers *timers, int64_t now_ns, TargetCounts counts, const AddressSpaces *spaces);

/* Ends that choice, for a target that no longer has a timer on each thread. */
void timers_stay_on_cpus(Timers *timers);
