/*
 * Ranks paths by summed self time. A path leads to a function of the program's own, and holds that function's self time
 * and the system code that it calls. So no time counts twice, and no path has more time than its function.
 */
#include "analysis/calls/latency.h"

#include "base/units.h"

enum {
	MAX_PATHS = 100
};

typedef struct {
	int64_t self_ns;
	int64_t owned_ns;   /* With the callees that have the same culprit. */
	ContextId heaviest; /* Of those callees. */
	ContextId head;     /* The first context of the path that it belongs to. */
	/* Of a head. */
	int64_t path_ns;
	uint32_t members; /* Culprits with time of their own. Only recursion brings more than one. */
	uint32_t path;    /* Its index plus 1, or 0. */
} Node;

typedef struct {
	const ContextTree *tree;
	Node *nodes;
	GArray *paths;
	IdTable functions; /* By path and name: the index in LatencyPath.functions, plus 1. */
} Ranker;

/* With a baseline, the time that each change caused is shared among its contexts that grew. */
static void weigh_growth(const Latency *latency, const ContextTree *tree, Node *nodes)
{
	g_autofree double *grown_ns = g_new0(double, context_count(tree));
	g_autofree double *caused_ns = g_new0(double, context_count(tree));
	for (guint i = 0; i < latency->changes->len; i++) {
		const LatencyChange *change = &g_array_index(latency->changes, LatencyChange, i);
		caused_ns[change->context] = (double)MAX(change->caused_ns, 0);
	}
	for (ContextId id = 1; id < context_count(tree); id++) {
		nodes[id].self_ns = MAX(0, nodes[id].self_ns - latency_table_get(&latency->baseline, id)->self_ns);
		grown_ns[context_get(tree, id)->culprit] += (double)nodes[id].self_ns;
	}
	for (ContextId id = 1; id < context_count(tree); id++) {
		ContextId culprit = context_get(tree, id)->culprit;
		if (nodes[id].self_ns)
			nodes[id].self_ns =
				(int64_t)((double)nodes[id].self_ns / grown_ns[culprit] * caused_ns[culprit]);
	}
}

/* The head above with this name, if the call is a recursive one. */
static ContextId find_recursion(const Ranker *ranker, ContextId head, const char *name)
{
	while (head && context_get(ranker->tree, head)->name != name)
		head = ranker->nodes[context_get(ranker->tree, head)->parent].head;
	return head;
}

static void assign_heads(Ranker *ranker, const bool *included)
{
	g_auto(IdTable) callees = { 0 };
	for (ContextId id = 1; id < context_count(ranker->tree); id++) {
		const Context *context = context_get(ranker->tree, id);
		ContextId above = ranker->nodes[context->parent].head, *head = &ranker->nodes[id].head;
		if (!included[id])
			continue;
		if (above && context->culprit != id) {
			*head = above;
			continue;
		}
		*head = id_table_find(&callees, above, (uintptr_t)context->name) ?: find_recursion(ranker, above, context->name) ?: id;
		id_table_set(&callees, above, (uintptr_t)context->name, *head);
	}
}

static void sum_nodes(Ranker *ranker)
{
	Node *nodes = ranker->nodes;
	for (ContextId id = context_count(ranker->tree) - 1; id > 0; id--) {
		const Context *context = context_get(ranker->tree, id);
		Node *node = &nodes[id], *parent = &nodes[context->parent];
		node->owned_ns += node->self_ns;
		if (!node->owned_ns)
			continue;
		if (node->head == id || context->culprit == id) {
			nodes[node->head].path_ns += node->owned_ns;
			nodes[node->head].members++;
			continue;
		}
		parent->owned_ns += node->owned_ns;
		if (node->owned_ns > nodes[parent->heaviest].owned_ns)
			parent->heaviest = id;
	}
}

static int compare_heads(const void *left, const void *right, void *data)
{
	const Ranker *ranker = data;
	ContextId a = *(const ContextId *)left, b = *(const ContextId *)right;
	return COMPARE(ranker->nodes[b].path_ns, ranker->nodes[a].path_ns) ?: context_compare(ranker->tree, a, b);
}

/* A path is shown as far into system code as all of its time goes. */
static void begin_paths(Ranker *ranker)
{
	Node *nodes = ranker->nodes;
	g_autoptr(GArray) heads = g_array_new(FALSE, FALSE, sizeof(ContextId));
	for (ContextId id = 1; id < context_count(ranker->tree); id++)
		if (nodes[id].path_ns)
			g_array_append_val(heads, id);
	g_array_sort_with_data(heads, compare_heads, ranker);
	for (guint i = 0; i < MIN(heads->len, MAX_PATHS); i++) {
		ContextId head = g_array_index(heads, ContextId, i);
		LatencyPath path = { head, head, nodes[head].path_ns, nodes[head].members - 1,
			             g_array_new(FALSE, FALSE, sizeof(PathFunction)) };
		while (nodes[nodes[path.leaf].heaviest].owned_ns == path.total_ns)
			path.leaf = nodes[path.leaf].heaviest;
		nodes[head].path = g_array_append_val(ranker->paths, path)->len;
	}
}

static void add_function(Ranker *ranker, ContextId id)
{
	const Node *node = &ranker->nodes[id];
	uint32_t number = ranker->nodes[node->head].path;
	if (!number || !node->self_ns)
		return;
	GArray *functions = g_array_index(ranker->paths, LatencyPath, number - 1).functions;
	uint32_t place = id_table_intern(&ranker->functions, number, (uintptr_t)context_get(ranker->tree, id)->name,
	                                 functions->len + 1);
	if (place > functions->len)
		g_array_append_vals(functions, &(PathFunction){ .context = id }, 1);
	PathFunction *function = &g_array_index(functions, PathFunction, place - 1);
	function->self_ns += node->self_ns;
	if (node->self_ns > ranker->nodes[function->context].self_ns)
		function->context = id;
}

static int compare_functions(const void *left, const void *right, void *tree)
{
	const PathFunction *a = left, *b = right;
	return COMPARE(b->self_ns, a->self_ns) ?: context_compare(tree, a->context, b->context);
}

static void clear_path(void *path)
{
	g_array_unref(((LatencyPath *)path)->functions);
}

GArray *latency_rank_paths(const Latency *latency)
{
	ContextTree *tree = latency->timeline->contexts;
	g_autofree Node *nodes = g_new0(Node, context_count(tree));
	for (ContextId id = 1; id < context_count(tree); id++)
		nodes[id].self_ns = latency->included[id] ? latency_table_get(&latency->table, id)->self_ns : 0;
	if (latency->options.baseline)
		weigh_growth(latency, tree, nodes);

	Ranker ranker = { tree, nodes, .paths = g_array_new(FALSE, FALSE, sizeof(LatencyPath)) };
	g_array_set_clear_func(ranker.paths, clear_path);
	assign_heads(&ranker, latency->included);
	sum_nodes(&ranker);
	begin_paths(&ranker);
	for (ContextId id = 1; id < context_count(tree); id++)
		add_function(&ranker, id);
	for (guint i = 0; i < ranker.paths->len; i++)
		g_array_sort_with_data(g_array_index(ranker.paths, LatencyPath, i).functions, compare_functions, tree);
	id_table_clear(&ranker.functions);
	return ranker.paths;
}
