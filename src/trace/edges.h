/*
 * Counts of branches, calls and straight-line runs, by module and ELF address. docs/internals/bursts.md describes the
 * bytes.
 *
 * Names come from the trace's frames. A producer adds a frame at each edge's `from`, at each `to` but for those of
 * blocks and conditional branches, and inside a block wherever the source location changes. Readers cope without.
 */
#pragma once

#include "trace/trace.h"
#include "trace/writer.h"

/* Part of the trace format. Returns are not counted. */
typedef enum {
	/* The code from `from` to just before `to` ran. Blocks may overlap: add up those that cover an address. */
	EDGE_BLOCK = 0,
	/* In all the rest, `from` is the instruction and `to` is where control went. */
	EDGE_TAKEN = 1,
	EDGE_NOT_TAKEN = 2,
	EDGE_JUMP = 3,
	EDGE_CALL = 4,
	EDGE_INDIRECT_JUMP = 5,
	EDGE_INDIRECT_CALL = 6,
	EDGE_KIND_COUNT,
} EdgeKind;

typedef struct {
	uint64_t from;
	uint64_t to;
	ModuleId from_module;
	ModuleId to_module; /* 0 for code that has no file. `to` is then 0. */
	uint64_t observed;  /* How often it was seen. */
	double estimate; /* How often it ran: the sum of each batch's `observed` times its scale. Set by the reader. */
	EdgeKind kind;
	bool runs_on; /* A block after which control reaches `to` without a branch, or by the return from a call. */
} Edge;

/* Edges that were seen together, as in one burst. */
typedef struct {
	int32_t tid;     /* 0 if they are of all threads. */
	int64_t time_ns; /* On the clock of the events. 0 if they are of the whole recording. */
	double scale;    /* How many real executions each observed one stands for. */
} EdgeBatch;

/* Takes any number of edges. The same one may come more than once. Near addresses in a row take less room. */
void edges_write(TraceWriter *writer, const EdgeBatch *batch, const Edge *edges, size_t count);

typedef struct {
	GArray *edges; /* Edge, merged, and sorted by from_module, from, kind, to_module and to. */
	uint64_t batch_count;
} EdgeSet;

/* Chooses batches. */
typedef bool (*EdgeBatchFilter)(const EdgeBatch *batch, const void *data);

/* `filter` may be NULL. A trace without edges gives an empty set. See also edges_of_timeline() in analysis/edges.h. */
EdgeSet *edges_read(const Trace *trace, EdgeBatchFilter filter, const void *data, GError **error);
void edge_set_free(EdgeSet *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EdgeSet, edge_set_free)

/* The edges whose `from` is in [start, end) of a module. */
const Edge *edge_set_range(const EdgeSet *set, ModuleId module, uint64_t start, uint64_t end, size_t *count);

/* How a `burst` run went. Times are the target's CPU time; what the five parts leave of `cpu_ns` was not sampled. */
typedef struct {
	uint64_t burst_count;
	uint64_t translated_ns; /* Spent inside bursts. */
	uint64_t cpu_ns;
	uint64_t covered_ns; /* In code that bursts can count. */
	uint64_t kernel_ns;
	uint64_t untranslatable_ns; /* In generated or modified code, or in restartable sequences. */
	uint64_t refused_ns;        /* In threads that could not be entered safely. */
	uint64_t unready_ns;        /* Whose bursts were cut short by code that had no translation yet. */
	uint64_t cold_ns;           /* Of `covered_ns`, the share that its bursts spent on the first runs of blocks. */
} BurstTotals;

/* Whether bursts cover too little of the user time for their counts to stand for the program. */
static inline bool burst_totals_are_thin(const BurstTotals *totals)
{
	return totals->covered_ns < (totals->cpu_ns - MIN(totals->kernel_ns, totals->cpu_ns)) / 3 * 2;
}

/* Whether bursts repeated so little that their speed says little of the native one. */
static inline bool burst_totals_are_cold(const BurstTotals *totals)
{
	return totals->cold_ns > totals->covered_ns / 4;
}

/* The last totals written win. */
void burst_totals_write(TraceWriter *writer, const BurstTotals *totals);

/* False if the trace has none. */
bool burst_totals_read(const Trace *trace, BurstTotals *totals);
