/* What a change would gain, found by replaying the recorded graph of waits. See docs/internals/replay.md. */
#pragma once

#include "analysis/executions/executions.h"
#include "timeline/waits.h"

typedef enum {
	OCCUPATION_RUNNING,
	OCCUPATION_READY,    /* Kept from a CPU by a wake-up's latency, a quota or another program. */
	OCCUPATION_DELAYED,  /* Blocked for a time that no thread of the target decides. */
	OCCUPATION_AWAITING, /* Blocked for another thread, or for a lock. */
	OCCUPATION_KIND_COUNT,
} OccupationKind;

/* All the time that the selected threads spend in one stack in one way. It is what a change can shorten. */
typedef struct {
	StackId stack;
	WaitId wait;
	OccupationKind kind;
	double ns;
} Occupation;

/* Returns the share of the occupation's time that is left, from 0 to 1. */
typedef double (*OccupationFactor)(const Occupation *occupation, const void *data);

typedef struct {
	OccupationFactor factor; /* May be NULL. */
	const void *data;
	uint32_t cpus;    /* 0 for as many as there were. */
	LockId free_lock; /* One that any number of threads can hold at once, or 0. */
} Change;

/* A prediction is to be set against `replayed_ns`, which has the same faults. */
typedef struct {
	double recorded_ns;
	double replayed_ns; /* With no change. */
	double predicted_ns, low_ns, high_ns;
} Estimate;

/* Why bounds are as wide as they are. Each is a share of the run. */
typedef struct {
	double mismatch; /* Between the recording and its replay. */
	double lost;     /* In which events were lost. */
	double spinning; /* Of the CPU time: waiting that looks like work. */
	double throttled;
	double order;     /* The difference that it makes to keep the recorded order of locks and exits. */
	double looseness; /* The difference that it makes if work moves, and outside clients wait for their answers. */
} Doubts;

typedef struct {
	Estimate length;
	Doubts doubts;
	double saturated; /* The share of the predicted run in which every CPU is busy. */
} Forecast;

typedef struct Replay Replay;

/* Replays with no change, and fails, saying why, if the trace does not allow a prediction. `executions` may be NULL. */
Replay *replay_new(const Timeline *timeline, const Executions *executions, GError **error);
void replay_free(Replay *replay);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Replay, replay_free)

uint32_t replay_cpus(const Replay *replay);

/* Whether the run is as long as it is because work arrives no faster: it would not end much sooner at no cost. */
bool replay_is_paced(Replay *replay);

/* Occupation. Entry 0 is blank. */
const GArray *replay_occupations(const Replay *replay);

Forecast replay_forecast(Replay *replay, const Change *change);

/* The predicted length alone, which costs one replay. */
double replay_length_ns(Replay *replay, const Change *change);

/* With every execution arriving when it did. There must be a finished one. */
void replay_latencies(Replay *replay, const Change *change, Estimate *median, Estimate *p99);

static inline double estimate_gain_ns(const Estimate *estimate)
{
	return MAX(estimate->replayed_ns - estimate->predicted_ns, 0);
}

/* The answer of `whyslow whatif`. */

typedef struct {
	const char *function;
	double percent;
} Speedup;

typedef struct {
	const Speedup *speedups;
	size_t speedup_count;
	uint32_t cpus; /* Or 0. */
} Question;

/* What it gains to remove a function's own time: its code, and the system code, sleeps and I/O beneath that. */
typedef struct {
	const Location *location;
	double own_ns; /* Of all threads. */
	Estimate length;
	Estimate median, p99; /* If there are executions. */
	double gain_ns;
} FunctionGain;

typedef struct {
	const Timeline *timeline;
	const Executions *executions; /* NULL unless some finished. */
	Question question;
	bool ranks; /* Nothing was asked. */
	uint32_t recorded_cpus;
	Forecast forecast;
	Estimate median, p99;
	GArray *functions; /* FunctionGain, ranked. Empty unless `ranks`. */
	bool by_tail;      /* Arrivals set the length of the run, so gains are those of the 99th percentile. */

	/* After the change, or without the first of `functions`: the function with most to give. It may be NULL. */
	const Location *next;
	double next_gain_ns;
	double next_saturated;
} WhatIf;

WhatIf *whatif_new(const Timeline *timeline, const Executions *executions, const Question *question, GError **error);
void whatif_free(WhatIf *whatif);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WhatIf, whatif_free)
