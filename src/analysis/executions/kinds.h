/* Kinds of request: those with the same name. Only a trace that was recorded with --request-names has any. */
#pragma once

#include "timeline/timeline.h"

#define UNNAMED_REQUESTS "[no name]"

typedef struct Executions Executions;

typedef struct {
	const char *name;
	uint32_t count;
	const uint32_t *order; /* Indices of its finished executions: shortest first. */
	double total_ns;
	int64_t p50_ns, p90_ns, p99_ns, max_ns;
} Kind;

typedef struct {
	uint32_t count;
	Kind *at;        /* The largest total first. Requests without a name make one kind. */
	uint32_t *of;    /* By index of execution: that of its kind. */
	uint32_t *order; /* Holds the kinds' own. */
} Kinds;

/* NULL if no finished execution has a name. */
Kinds *kinds_new(const Executions *executions);
void kinds_free(Kinds *kinds);

/* The kind whose own slow requests lose the most time, among those with this many. NULL if there is none. */
const Kind *kinds_worst_tail(const Executions *executions, uint32_t least_count);

/* The kind with the longest median, if that is far above the median of all. Otherwise NULL. */
const Kind *kinds_slowest(const Kinds *kinds, int64_t p50_ns);
