/* How often each function was called and how long it took, by calling context, from inferred calls. */
#pragma once

#include "analysis/calls/latency_contexts.h"

typedef struct {
	const char *function;     /* Only calls of this function and their callees. Or NULL. */
	int64_t min_ns;           /* Only contexts with this much time, in either trace... */
	double min_share;         /* ...and with this share of the time in question. */
	const Timeline *baseline; /* Or NULL. It must outlive the result and all use of the contexts. */
} LatencyOptions;

typedef struct {
	ContextId context;
	uint32_t level; /* 0 for a thread's outermost function, or for the one asked for. */
} LatencyRow;

typedef struct {
	ContextId context; /* The heaviest of the function's contexts on the path. */
	int64_t self_ns;
} PathFunction;

/* With a baseline, the times of a path are its growth. */
typedef struct {
	ContextId leaf;
	ContextId culprit; /* The function of the program's own that it leads to. */
	int64_t total_ns;  /* The self time of that function and of the system code that it calls. */
	uint32_t copies;   /* The same function at other depths of a recursion, counted in with it. */
	GArray *functions; /* PathFunction, ranked. */
} LatencyPath;

typedef struct {
	const char *name;
	ModuleKind kind;
	bool is_run_queue;                      /* No code, but the time spent waiting for a CPU. */
	int64_t self_ns;                        /* In its own code. Blocked time is the kernel's. */
	int64_t own_state_ns[SPAN_STATE_COUNT]; /* With the system code that it called; see Context.culprit. */
} LatencyLayer;

typedef enum {
	CHANGE_UNCLEAR, /* The calls cannot be counted. */
	CHANGE_NEW,
	CHANGE_GONE,
	CHANGE_MORE_CALLS,
	CHANGE_FEWER_CALLS,
	CHANGE_SLOWER_CALLS,
	CHANGE_FASTER_CALLS,
	CHANGE_MORE_AND_SLOWER,
	CHANGE_FEWER_AND_FASTER,
} ChangeKind;

/* A real difference in the time of one of the program's functions and the system code that it calls. */
typedef struct {
	ContextId context;
	ChangeKind kind;
	SpanState state;
	int64_t before_ns, after_ns; /* Without waiting for a CPU, unless it `follows`. */
	int64_t caused_ns;           /* The difference, without waiting for threads whose own changes explain it. */
	bool follows;                /* Only such waiting differs, or waiting for a CPU. Then it caused nothing. */
} LatencyChange;

typedef struct {
	const Timeline *timeline;
	LatencyOptions options;
	LatencyTable table;
	LatencyTable baseline; /* By the same contexts. Empty without a baseline. */
	bool *included;        /* By context: whether options.function lets it in. */
	int64_t total_ns;      /* Of the included contexts. */
	int64_t baseline_total_ns;

	GArray *rows;    /* LatencyRow: the tree from the top, heaviest callee first. */
	GArray *ranked;  /* ContextId: the same, by total time. With a baseline, those of `changes` lead. */
	GArray *paths;   /* LatencyPath, ranked. */
	GArray *layers;  /* LatencyLayer, ranked by self time. */
	GArray *changes; /* LatencyChange, from the most time caused to the most saved. */
} Latency;

/* `options` may be NULL. Fails for too few stacks or an unknown function. Contexts are in timeline->contexts. */
Latency *latency_new(const Timeline *timeline, const LatencyOptions *options, GError **error);
void latency_free(Latency *latency);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Latency, latency_free)

/* The parts of latency_new(). */
GArray *latency_rank_paths(const Latency *latency);
GArray *latency_find_changes(const Latency *latency);
