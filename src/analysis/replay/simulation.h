/* Private to replay/: plays a script on CPUs that the running threads share equally. */
#pragma once

#include "analysis/replay/script.h"

/* How a thread's work changes when jobs move between it and its like. */
typedef struct {
	float given_away; /* The share of its work, after the change, that others do instead. */
	float restored;   /* The share of what the change saved it that it spends on others' work. */
} Shift;

/* See overtaking.h. */
typedef enum {
	OVERTAKERS_NONE,
	OVERTAKERS_INTERLEAVED,
	OVERTAKERS_ALL,
} Overtakers;

typedef struct {
	const float *factors; /* By occupation. */
	const Shift *shifts;  /* By thread. May be NULL. */
	uint32_t cpus;
	LockId free_lock;
	bool keeps_order;    /* Locks pass from thread to thread as they did. */
	bool clients_follow; /* What came from outside comes as long after the thread began to wait as it did. */
	double *latencies;   /* If not NULL, executions arrive as they did, and this gets their durations. */
	Overtakers overtakers;
} Rules;

typedef struct {
	double length_ns;
	double saturated_ns; /* With every CPU busy. */
} Outcome;

Outcome simulate(const Script *script, const Rules *rules);
