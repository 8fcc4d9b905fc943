#include "analysis/call_graph.h"

typedef struct {
	ContextId first_child, next_sibling;
	uint32_t function, call;
} Node;

typedef struct {
	CallGraph *graph;
	const ContextTree *tree;
	Node *nodes;
	IdTable function_ids, call_ids;
	uint32_t *open_functions, *open_calls; /* How often each is on the stack being visited. */
} Walker;

static void collect(GArray *self, const Timeline *timeline, Weight kind)
{
	ContextTree *tree = timeline->contexts;
	g_autoptr(GArray) weights = weights_collect(timeline, kind);
	for (guint i = 0; i < weights->len; i++) {
		const StackWeight *weight = &g_array_index(weights, StackWeight, i);
		ContextId thread = context_append_label(tree, CONTEXT_ROOT, timeline_name(timeline, weight->name));
		ContextId context = weight_context(timeline, thread, weight);
		g_array_set_size(self, context_count(tree));
		g_array_index(self, Weights, context).ns[kind] += (double)weight->ns;
	}
}

static void enter(Walker *walker, ContextId id)
{
	CallGraph *graph = walker->graph;
	const Context *context = context_get(walker->tree, id);
	const Weights *total = &g_array_index(graph->total, Weights, id);
	Node *node = &walker->nodes[id];
	node->function = id_table_intern(&walker->function_ids, !context->parent, (uintptr_t)context->name,
	                                 graph->functions->len + 1) -
	                 1;
	if (node->function == graph->functions->len)
		g_array_append_val(graph->functions, ((GraphFunction){ .context = id }));
	GraphFunction *function = &g_array_index(graph->functions, GraphFunction, node->function);
	weights_add(&function->self, &g_array_index(graph->self, Weights, id));
	if (!walker->open_functions[node->function]++)
		weights_add(&function->total, total);
	if (!context->parent)
		return;

	uint32_t caller = walker->nodes[context->parent].function;
	node->call = id_table_intern(&walker->call_ids, caller, node->function, graph->calls->len + 1) - 1;
	if (node->call == graph->calls->len)
		g_array_append_val(graph->calls, ((GraphCall){ .caller = caller, .callee = node->function }));
	if (!walker->open_calls[node->call]++)
		weights_add(&g_array_index(graph->calls, GraphCall, node->call).total, total);
}

/* Leaves a context, and those above it that have no further child. Returns the next to enter, or the root. */
static ContextId leave(Walker *walker, ContextId id)
{
	for (; id; id = context_get(walker->tree, id)->parent) {
		const Node *node = &walker->nodes[id];
		walker->open_functions[node->function]--;
		walker->open_calls[node->call] -= context_get(walker->tree, id)->parent != CONTEXT_ROOT;
		if (node->next_sibling)
			return node->next_sibling;
	}
	return CONTEXT_ROOT;
}

CallGraph *call_graph_new(const Timeline *timeline)
{
	CallGraph *graph = g_new(CallGraph, 1);
	graph->self = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(Weights)), 1);
	graph->functions = g_array_new(FALSE, FALSE, sizeof(GraphFunction));
	graph->calls = g_array_new(FALSE, FALSE, sizeof(GraphCall));
	for (Weight kind = WEIGHT_WALL; kind <= WEIGHT_CRITICALITY; kind++)
		collect(graph->self, timeline, kind);
	graph->total = g_array_copy(graph->self);

	guint count = graph->self->len;
	g_autofree Node *nodes = g_new0(Node, count);
	for (ContextId id = count; --id;) {
		const Weights *total = &g_array_index(graph->total, Weights, id);
		ContextId parent = context_get(timeline->contexts, id)->parent;
		if (!total->ns[WEIGHT_WALL] && !total->ns[WEIGHT_CRITICALITY])
			continue;
		weights_add(&g_array_index(graph->total, Weights, parent), total);
		nodes[id].next_sibling = nodes[parent].first_child;
		nodes[parent].first_child = id;
	}
	g_autofree uint32_t *open_functions = g_new0(uint32_t, count), *open_calls = g_new0(uint32_t, count);
	Walker walker = { graph, timeline->contexts, nodes, .open_functions = open_functions,
		          .open_calls = open_calls };
	for (ContextId id = nodes[CONTEXT_ROOT].first_child; id; id = nodes[id].first_child ?: leave(&walker, id))
		enter(&walker, id);
	id_table_clear(&walker.function_ids);
	id_table_clear(&walker.call_ids);
	return graph;
}

void call_graph_free(CallGraph *graph)
{
	g_array_unref(graph->self);
	g_array_unref(graph->total);
	g_array_unref(graph->functions);
	g_array_unref(graph->calls);
	g_free(graph);
}

double call_graph_share(const CallGraph *graph, const Weights *part)
{
	const Weights *all = &g_array_index(graph->total, Weights, CONTEXT_ROOT);
	double share = 0;
	for (int kind = 0; kind < WEIGHT_COUNT; kind++)
		share = MAX(share, part->ns[kind] / MAX(all->ns[kind], 1));
	return share;
}
