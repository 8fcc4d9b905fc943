/* The data of the flame graph and of the table of functions, by all four weights. */
#include "analysis/call_graph.h"
#include "view/html/sections.h"

enum {
	MAX_NODES = 100000,
	MAX_CALLS = 100000,
};

static const double FINEST_SHARE = 1e-7;

#define WEIGHT_COLUMNS(weights)                                                                                        \
	page_time((weights).ns[WEIGHT_WALL]), page_time((weights).ns[WEIGHT_CPU]),                                     \
		page_time((weights).ns[WEIGHT_WAIT]), page_time((weights).ns[WEIGHT_CRITICALITY])

/* The share up to which things must go for the rest to fit. */
static double find_least_share(const double *shares, guint count, guint room)
{
	for (double least = 0;; least = least ? 2 * least : FINEST_SHARE) {
		guint kept = 0;
		for (guint i = 0; i < count; i++)
			kept += shares[i] > least;
		if (kept <= room)
			return least;
	}
}

/* Returns the share up to which it merged. */
static double merge_small(CallGraph *graph, ContextTree *tree)
{
	GArray *self = graph->self;
	guint count = graph->total->len;
	g_autofree double *shares = g_new(double, count);
	for (ContextId id = 0; id < count; id++)
		shares[id] = call_graph_share(graph, &g_array_index(graph->total, Weights, id));
	double least_share = find_least_share(shares, count, MAX_NODES);
	for (ContextId id = count; --id;) {
		if (!shares[id] || shares[id] > least_share)
			continue;
		Weights small = g_array_index(self, Weights, id);
		g_array_index(self, Weights, id) = (Weights){ 0 };
		ContextId heir = context_get(tree, id)->parent;
		if (!heir || shares[heir] > least_share)
			heir = context_append_label(tree, heir, "[small calls]");
		g_array_set_size(self, MAX(self->len, heir + 1));
		weights_add(&g_array_index(self, Weights, heir), &small);
	}
	return least_share;
}

static void put_flame(Page *page, CallGraph *graph, ContextTree *tree)
{
	page_put(page, "least_share", json_real(merge_small(graph, tree)));
	Table *table = table_new("+stack wall cpu wait criticality");
	for (ContextId id = 1; id < graph->self->len; id++) {
		const Weights *self = &g_array_index(graph->self, Weights, id);
		if (self->ns[WEIGHT_WALL] || self->ns[WEIGHT_CRITICALITY])
			table_add(table, page_stack(page, id), WEIGHT_COLUMNS(*self));
	}
	page_put_table(page, "weights", table);
	page_end_section(page, "flame");
}

typedef struct {
	Page *page;
	const CallGraph *graph;
	const ContextTree *tree;
	uint32_t *rows; /* By function: one more than its row, or 0. */
	Table *functions, *self, *total;
} Lister;

static uint32_t function_row(Lister *lister, uint32_t index)
{
	if (lister->rows[index])
		return lister->rows[index] - 1;
	const GraphFunction *function = &g_array_index(lister->graph->functions, GraphFunction, index);
	const Context *context = context_get(lister->tree, function->context);
	const Location *location = context->location;
	Page *page = lister->page;
	table_add(lister->functions, page_name(page, context->name), page_frame_kind(context), !context->parent,
	          page_name(page, context->module ? context->module->name : ""),
	          page_name(page, location ? location->file : ""), location ? location->function_line : 0);
	table_add(lister->self, WEIGHT_COLUMNS(function->self));
	table_add(lister->total, WEIGHT_COLUMNS(function->total));
	lister->rows[index] = table_row_count(lister->functions);
	return lister->rows[index] - 1;
}

/* These are summed before anything is merged, so a function that is spread thinly keeps all its time. */
static void put_functions(Page *page, const CallGraph *graph, const ContextTree *tree)
{
	const GraphCall *calls = (const GraphCall *)graph->calls->data;
	g_autofree double *shares = g_new0(double, graph->calls->len);
	for (guint i = 0; i < graph->calls->len; i++)
		shares[i] = call_graph_share(graph, &calls[i].total);
	double least_share = find_least_share(shares, graph->calls->len, MAX_CALLS);

	g_autofree uint32_t *rows = g_new0(uint32_t, graph->functions->len);
	Lister lister = { page,
		          graph,
		          tree,
		          rows,
		          table_new("name kind is_thread module file line"),
		          table_new("wall cpu wait criticality"),
		          table_new("wall cpu wait criticality") };
	Table *table = table_new("caller callee wall cpu wait criticality");
	for (guint i = 0; i < graph->calls->len; i++) {
		if (shares[i] <= least_share)
			continue;
		uint32_t caller = function_row(&lister, calls[i].caller);
		table_add(table, caller, function_row(&lister, calls[i].callee), WEIGHT_COLUMNS(calls[i].total));
	}
	Table *all = table_new("wall cpu wait criticality");
	table_add(all, WEIGHT_COLUMNS(g_array_index(graph->total, Weights, CONTEXT_ROOT)));
	page_put_table(page, "all", all);
	page_put_table(page, "functions", lister.functions);
	page_put_table(page, "self", lister.self);
	page_put_table(page, "total", lister.total);
	page_put_table(page, "calls", table);
	page_put(page, "least_share", json_real(least_share));
	page_end_section(page, "functions");
}

void html_put_profile(Report *report)
{
	g_autoptr(CallGraph) graph = call_graph_new(report->timeline);
	put_functions(report->page, graph, report->timeline->contexts);
	put_flame(report->page, graph, report->timeline->contexts);
}
