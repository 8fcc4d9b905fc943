#include "analysis/edges/edges.h"

#include "analysis/edges/loops.h"
#include "base/text.h"
#include "base/units.h"

#include <inttypes.h>
#include <math.h>

enum {
	/* With fewer, the count of entries is off by a third or more. */
	MIN_OBSERVED_ENTRIES = 10
};

typedef struct {
	const Timeline *timeline;
	IdTable selected_tids;
	bool selects_all;
} Selection;

static bool is_selected(const EdgeBatch *batch, const void *data)
{
	const Selection *selection = data;
	const Timeline *timeline = selection->timeline;
	int64_t time_ns = (int64_t)((uint64_t)batch->time_ns - timeline->trace->origin_ns);
	time_ns = CLAMP(time_ns, 0, timeline->recorded_ns);
	if (batch->time_ns && (time_ns < timeline->start_ns || time_ns > timeline->end_ns))
		return false;
	return !batch->tid || selection->selects_all || id_table_find(&selection->selected_tids, batch->tid, 0);
}

EdgeSet *edges_of_timeline(const Timeline *timeline, GError **error)
{
	Selection selection = { .timeline = timeline, .selects_all = true };
	for (ThreadId id = 1; id < timeline->thread_count; id++) {
		const Thread *thread = &timeline->threads[id];
		if (thread->selected)
			id_table_set(&selection.selected_tids, thread->tid, 0, true);
		selection.selects_all &= thread->selected || thread->outside;
	}
	EdgeSet *set = edges_read(timeline->trace, is_selected, &selection, error);
	id_table_clear(&selection.selected_tids);
	return set;
}

static bool require_counts(const Trace *trace, const EdgeSet *set, GError **error)
{
	BurstTotals totals;
	if (set->edges->len)
		return true;
	if (trace_attachments(trace, RECORD_EDGES)->len)
		return fail(error, "no branch was counted in the chosen time and threads");
	if (burst_totals_read(trace, &totals))
		return fail(error,
		            "the trace has no branch counts: the program ran too briefly, or could not be entered");
	return fail(error, "the trace has no branch counts. Record them with: whyslow burst -- PROGRAM");
}

ModuleId edges_choose_module(const Trace *trace, const EdgeSet *set, const char *name, GError **error)
{
	if (!require_counts(trace, set, error))
		return 0;
	g_autoptr(GString) names = g_string_new(NULL);
	ModuleId chosen = 0;
	double most = -1;
	for (ModuleId id = 1; id < trace->modules->len; id++) {
		const Module *module = trace_module(trace, id);
		size_t count;
		const Edge *edges = edge_set_range(set, id, 0, UINT64_MAX, &count);
		double total = 0;
		for (size_t i = 0; i < count; i++)
			total += edges[i].estimate;
		if (count)
			g_string_append_printf(names, " %s", module->name);
		if (count && total > most &&
		    (!name || g_str_equal(name, module->name) || g_str_equal(name, module->path))) {
			chosen = id;
			most = total;
		}
	}
	if (!chosen)
		fail(error, "no module named '%s' has branch counts. These have:%s", name ?: "", names->str);
	return chosen;
}

typedef struct {
	const Trace *trace;
	const char *function;
	EdgeReport *report;
} Builder;

static const Frame *find_frame(const Builder *builder, ModuleId module, uint64_t address)
{
	FrameId id = trace_find_frame(builder->trace, module, address);
	return id ? trace_frame(builder->trace, id) : NULL;
}

static CodeSite describe(const Builder *builder, ModuleId module, uint64_t address)
{
	CodeSite site = { .module = trace_module(builder->trace, module), .address = address, .file = "" };
	const Frame *frame = find_frame(builder, module, address);
	if (!frame) {
		g_autofree char *name =
			module ? g_strdup_printf("%s+0x%" PRIx64, site.module->name, address) : g_strdup("[unknown]");
		site.function = site.real_function = g_string_chunk_insert_const(builder->report->names, name);
		return site;
	}
	const Location *innermost = frame_innermost(builder->trace, frame);
	site.function = innermost->function;
	site.real_function = frame_locations(builder->trace, frame)->function;
	site.file = innermost->file;
	site.line = innermost->line;
	return site;
}

static bool is_wanted(const Builder *builder, ModuleId module, uint64_t address)
{
	const Frame *frame = builder->function ? find_frame(builder, module, address) : NULL;
	for (unsigned i = 0; frame && i < frame->location_count; i++)
		if (g_str_equal(frame_locations(builder->trace, frame)[i].function, builder->function))
			return true;
	return !builder->function;
}

static uint64_t whole(double estimate)
{
	return llround(CLAMP(estimate, 0, 1e18));
}

/* A jump to the start of a function of another name. A function's cold part has the same name. */
static bool is_tail_call(const Builder *builder, const Edge *edge, const TransferRow *row)
{
	const Frame *target = find_frame(builder, edge->to_module, edge->to);
	return target && target->function_size && target->function_start == edge->to &&
	       row->site.real_function != row->target.real_function;
}

/* Takes the edges of one instruction, and of the blocks that start at it. */
static void add_site(Builder *builder, const Edge *edges, size_t count)
{
	EdgeReport *report = builder->report;
	bool wanted = is_wanted(builder, edges->from_module, edges->from);
	CodeSite site = describe(builder, edges->from_module, edges->from);
	BranchRow branch = { .site = site };
	IndirectRow indirect = { .site = site };

	for (const Edge *edge = edges; edge < edges + count; edge++) {
		if (edge->kind == EDGE_TAKEN || edge->kind == EDGE_NOT_TAKEN) {
			*(edge->kind == EDGE_TAKEN ? &branch.taken : &branch.not_taken) = whole(edge->estimate);
			branch.observed += edge->observed;
			continue;
		}
		if (!wanted)
			continue;
		if (edge->kind == EDGE_BLOCK) {
			g_array_append_val(report->blocks,
			                   ((BlockRow){ site, edge->to - edge->from, whole(edge->estimate) }));
			continue;
		}
		TransferRow row = {
			.site = site,
			.target = describe(builder, edge->to_module, edge->to),
			.count = whole(edge->estimate),
			.observed = edge->observed,
			.is_indirect = edge->kind == EDGE_INDIRECT_CALL || edge->kind == EDGE_INDIRECT_JUMP,
			.is_jump = edge->kind == EDGE_JUMP || edge->kind == EDGE_INDIRECT_JUMP,
		};
		if (!row.is_jump || is_tail_call(builder, edge, &row))
			g_array_append_val(report->calls, row);
		if (!row.is_indirect)
			continue;
		indirect.targets = indirect.targets ?: g_array_new(false, false, sizeof(TransferRow));
		indirect.count += row.count;
		indirect.is_jump = row.is_jump;
		g_array_append_val(indirect.targets, row);
	}

	report->branch_total += branch.taken + branch.not_taken;
	report->observed_branches += branch.observed;
	if (wanted && branch.observed)
		g_array_append_val(report->branches, branch);
	if (indirect.targets)
		g_array_append_val(report->indirect, indirect);
}

static void add_loops(Builder *builder, const EdgeSet *set)
{
	g_autoptr(GArray) loops = edge_loops_find(set);
	for (guint i = 0; i < loops->len; i++) {
		const EdgeLoop *loop = &g_array_index(loops, EdgeLoop, i);
		bool is_known = loop->observed_entries >= MIN_OBSERVED_ENTRIES && loop->entries > 0;
		LoopRow row = {
			.site = describe(builder, loop->module, loop->branch),
			.iterations = whole(loop->iterations),
			.entries = whole(loop->entries),
			.observed_entries = loop->observed_entries,
			.trips = is_known ? MIN(loop->iterations / loop->entries, 1e18) : 0,
		};
		if (is_wanted(builder, loop->module, loop->branch))
			g_array_append_val(builder->report->loops, row);
	}
}

/* g_array_sort() is stable, and rows are added in order of module and address. */
#define DEFINE_RANKING(name, Row, weight)                                                                              \
	static int name(gconstpointer left, gconstpointer right)                                                       \
	{                                                                                                              \
		const Row *row = left;                                                                                 \
		uint64_t first = (weight);                                                                             \
		row = right;                                                                                           \
		return COMPARE((weight), first);                                                                       \
	}

DEFINE_RANKING(rank_branches, BranchRow, row->taken + row->not_taken)
DEFINE_RANKING(rank_loops, LoopRow, row->iterations)
DEFINE_RANKING(rank_transfers, TransferRow, row->count)
DEFINE_RANKING(rank_indirect, IndirectRow, row->count)
DEFINE_RANKING(rank_blocks, BlockRow, row->count)

static void rank(EdgeReport *report)
{
	g_array_sort(report->branches, rank_branches);
	g_array_sort(report->loops, rank_loops);
	g_array_sort(report->calls, rank_transfers);
	g_array_sort(report->indirect, rank_indirect);
	g_array_sort(report->blocks, rank_blocks);
	for (guint i = 0; i < report->indirect->len; i++)
		g_array_sort(g_array_index(report->indirect, IndirectRow, i).targets, rank_transfers);
}

static void fail_unknown_function(const Trace *trace, const char *function, GError **error)
{
	g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < trace->locations->len; i++)
		g_hash_table_add(names, (char *)g_array_index(trace->locations, Location, i).function);
	guint count;
	g_autofree const char **list = (const char **)g_hash_table_get_keys_as_array(names, &count);
	g_autofree char *hint = text_suggest(function, list, count);
	fail(error, "no burst ran through a function named '%s'.%s", function, hint);
}

EdgeReport *edge_report_new(const Timeline *timeline, const char *function, GError **error)
{
	g_autoptr(EdgeSet) set = edges_of_timeline(timeline, error);
	if (!set || !require_counts(timeline->trace, set, error))
		return NULL;
	g_autoptr(EdgeReport) report = g_new(EdgeReport, 1);
	*report = (EdgeReport){
		.branches = g_array_new(false, false, sizeof(BranchRow)),
		.loops = g_array_new(false, false, sizeof(LoopRow)),
		.calls = g_array_new(false, false, sizeof(TransferRow)),
		.indirect = g_array_new(false, false, sizeof(IndirectRow)),
		.blocks = g_array_new(false, false, sizeof(BlockRow)),
		.batch_count = set->batch_count,
		.names = g_string_chunk_new(4096),
	};
	report->has_totals = burst_totals_read(timeline->trace, &report->totals);

	Builder builder = { .trace = timeline->trace, .function = function, .report = report };
	const Edge *edges = (const Edge *)set->edges->data;
	for (size_t first = 0, end = 0; first < set->edges->len; first = end) {
		while (end < set->edges->len && edges[end].from == edges[first].from &&
		       edges[end].from_module == edges[first].from_module)
			end++;
		add_site(&builder, edges + first, end - first);
	}
	if (function && report->blocks->len + report->branches->len + report->calls->len == 0) {
		fail_unknown_function(timeline->trace, function, error);
		return NULL;
	}
	add_loops(&builder, set);
	rank(report);
	return g_steal_pointer(&report);
}

void edge_report_free(EdgeReport *report)
{
	for (guint i = 0; i < report->indirect->len; i++)
		g_array_unref(g_array_index(report->indirect, IndirectRow, i).targets);
	g_array_unref(report->branches);
	g_array_unref(report->loops);
	g_array_unref(report->calls);
	g_array_unref(report->indirect);
	g_array_unref(report->blocks);
	g_string_chunk_free(report->names);
	g_free(report);
}
