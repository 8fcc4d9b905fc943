/* Executions: the requests, frames or jobs of a recording. They come from its markers, its sockets, or inferred calls.
 */
#pragma once

#include "analysis/executions/kinds.h"
#include "analysis/executions/peers.h"
#include "analysis/executions/requests.h"

#define FAULTS_UNKNOWN UINT32_MAX

typedef struct {
	int64_t start_ns;
	int64_t duration_ns; /* If unfinished: until it was last known to be going on. */
	uint32_t id;         /* From 1, in order of start. With markers, no filter changes it. */
	ThreadId thread;     /* Where it began. */
	ThreadId end_thread;
	uint32_t faults;   /* FAULTS_UNKNOWN without markers, or if it changed thread. */
	RequestId request; /* In `traffic`, or 0. */
	const Traffic *traffic;
	bool unfinished;
	bool lost_events; /* It overlaps a stretch in which events were lost. */
} Execution;

/* What the request asked for, or NULL. */
const char *execution_name(const Execution *execution);

struct Executions {
	const Timeline *timeline;
	char *definition; /* What an execution is, in words. May be empty. */
	bool inferred;
	Traffic *traffic;       /* NULL unless they were sought on sockets. */
	const Service *service; /* Whose requests they are, or NULL. */
	Kinds *kinds;           /* NULL unless some have names. */
	char *doubt;            /* A warning about inferred calls, or NULL. */

	/* Execution, by start. These lie wholly in the window, and began or ended on a selected thread. */
	GArray *finished;
	GArray *unfinished;

	uint32_t with_lost_events; /* Of the finished ones. */
	uint32_t filtered_out;     /* By the window or the choice of threads. */
	uint32_t stray_ends;       /* Ends without a beginning. */
};

/* Pairs the markers. There may be none. */
Executions *executions_from_markers(const Timeline *timeline);

/* The markers if any were asked for, and otherwise the requests of the outermost service. There may be none. */
Executions *executions_by_default(const Timeline *timeline);

/* At most one is set. */
typedef struct {
	char *function; /* Its inferred calls. */
	char *service;  /* The requests on this port or path. */
} ExecutionChoice;

Executions *executions_find(const Timeline *timeline, const ExecutionChoice *choice, GError **error);

bool timeline_was_marked(const Timeline *timeline);

/* Why a service's traffic is not told as requests, or NULL if it is. The caller frees it. */
char *service_refusal(const Service *service);

/* "port 8080", or the path. The caller frees it. */
char *service_describe(const Service *service);

void executions_free(Executions *executions);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Executions, executions_free)

/* Fails if none finished, and says why and what to do. */
bool executions_require_some(const Executions *executions, GError **error);

/* Finished or not. NULL if there is none. */
const Execution *executions_by_id(const Executions *executions, uint32_t id);

static inline const Execution *executions_at(const Executions *executions, uint32_t index)
{
	return &g_array_index(executions->finished, Execution, index);
}

/* `executions` may be NULL. */
static inline const char *executions_noun(const Executions *executions)
{
	return executions && executions->service ? "request" : "execution";
}

static inline int64_t execution_end_ns(const Execution *execution)
{
	return execution->start_ns + execution->duration_ns;
}

typedef struct {
	int64_t from_ns;
	int64_t to_ns; /* Not included. */
	uint32_t count;
} Bin;

/* How the durations of executions are distributed. */
typedef struct {
	uint32_t count;
	uint32_t *order; /* Indices of the finished executions: shortest first, then by start. */
	double mean_ns;
	int64_t min_ns, p50_ns, p90_ns, p99_ns, p999_ns, max_ns;
	GArray *bins; /* Bin, of equal width on a logarithmic scale. */
} Spread;

/* There must be a finished execution. */
Spread *spread_new(const Executions *executions);
void spread_free(Spread *spread);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Spread, spread_free)

/* The place, among `count` sorted values, of the least that is not below `percent` of them. */
uint32_t percentile_rank(uint32_t count, double percent);
