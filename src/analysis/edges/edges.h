/* Which way branches go, how long loops run and where calls lead. */
#pragma once

#include "timeline/timeline.h"
#include "trace/edges.h"

/* The counts of the timeline's window and selected threads. */
EdgeSet *edges_of_timeline(const Timeline *timeline, GError **error);

/* The module with this path or file name, or for NULL the one with the most counts. Fails with 0. */
ModuleId edges_choose_module(const Trace *trace, const EdgeSet *set, const char *name, GError **error);

typedef struct {
	const Module *module;
	uint64_t address;
	const char *function; /* The innermost, if inlined. */
	const char *real_function;
	const char *file; /* "" and 0 if unknown. */
	uint32_t line;
} CodeSite;

/* Counts are estimates for the whole window. `observed` is how many executions they rest on. */
typedef struct {
	CodeSite site;
	uint64_t taken;
	uint64_t not_taken;
	uint64_t observed;
} BranchRow;

typedef struct {
	CodeSite site;
	CodeSite target;
	uint64_t count;
	uint64_t observed;
	bool is_indirect;
	bool is_jump; /* In `calls`: a tail call. */
} TransferRow;

typedef struct {
	CodeSite site;
	uint64_t count;
	bool is_jump;
	GArray *targets; /* TransferRow, ranked. */
} IndirectRow;

typedef struct {
	CodeSite site; /* The branch that most often ends the loop, or else the one that repeats it. */
	uint64_t iterations;
	uint64_t entries;
	uint64_t observed_entries;
	double trips; /* 0 if too few entries were seen to tell. */
} LoopRow;

typedef struct {
	CodeSite site;
	uint64_t size;
	uint64_t count;
} BlockRow;

typedef struct {
	GArray *branches; /* All five are ranked. */
	GArray *loops;
	GArray *calls;
	GArray *indirect;
	GArray *blocks;
	uint64_t branch_total; /* Of all functions, like the next. */
	uint64_t observed_branches;
	uint64_t batch_count;
	bool has_totals;
	BurstTotals totals; /* Of the whole recording. */
	GStringChunk *names;
} EdgeReport;

/* If `function` is not NULL, lists only the sites that are in it or inlined into it. Fails if there are no counts. */
EdgeReport *edge_report_new(const Timeline *timeline, const char *function, GError **error);
void edge_report_free(EdgeReport *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EdgeReport, edge_report_free)
