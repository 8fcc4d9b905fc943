/* What to capture. */
#pragma once

#include "capture/code/address_space.h"
#include "capture/reading/batch.h"
#include "capture/writing/emitter.h"

enum {
	/* Prime, so that samples do not fall into step with work that repeats each millisecond. */
	DEFAULT_FREQUENCY_HZ = 997,
	DEFAULT_STACK_BUDGET = 1000,
};

typedef enum {
	TIMER_AUTO,
	TIMER_PER_CPU,    /* Free at a switch, but ticks for other tasks too. */
	TIMER_PER_THREAD, /* Leaves other tasks alone, but is reprogrammed at every switch. */
} TimerMode;

typedef struct {
	unsigned frequency_hz;
	TimerMode timer;
	bool schedule_stacks;  /* Stacks of waits and wakers, as well as samples. */
	unsigned stack_budget; /* Eager stacks a second on each CPU. 0 takes every stack. */
	bool syscall_stacks;
	bool transfers;            /* Reads and writes on connections. */
	bool request_names;        /* The only option under which a payload is read. */
	bool goroutines;           /* Follow each as a thread. */
	const GArray *counters;    /* Counter. May be NULL. */
	size_t ring_size;          /* Of each ring. 0 chooses by the number of CPUs. */
	bool needs_bpf;            /* Fail rather than fall back to unprivileged recording. */
	bool avoids_bpf;           /* Go straight to unprivileged recording. */
	int64_t flush_interval_ns; /* 0 for the default. */

	/* Optional. Both get `data`. `mapped` runs on one thread at a time. */
	SampleFilter keep_sample;
	MappingWatcher mapped;
	void *data;
	EmitterHooks writing;
} CaptureOptions;
