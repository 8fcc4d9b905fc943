/*
 * Ranks root-to-leaf paths by summed self time. The tree falls into chains: each context continues into its heaviest
 * callee, and every other callee heads a chain of its own. So no time counts twice, and a hot function does not fill
 * the list once for each of its callees.
 */
#include "analysis/calls/latency.h"

#include "base/units.h"

enum {
	MAX_PATHS = 100,
	/* A path is shown down to where less than one part in this many of its time remains. */
	TAIL_PARTS = 20,
};

typedef struct {
	int64_t self_ns;
	int64_t chain_ns; /* From here to the chain's leaf. */
	ContextId heaviest;
	uint32_t path; /* Its index plus 1, or 0. */
} Node;

typedef struct {
	const ContextTree *tree;
	Node *nodes;
	GArray *paths;
	IdTable names_on_path; /* By path and name. */
	IdTable functions;     /* Likewise: the index in LatencyPath.functions, plus 1. */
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

static int compare_chains(const void *left, const void *right, void *data)
{
	const Ranker *ranker = data;
	ContextId a = *(const ContextId *)left, b = *(const ContextId *)right;
	return COMPARE(ranker->nodes[b].chain_ns, ranker->nodes[a].chain_ns) ?: context_compare(ranker->tree, a, b);
}

static GArray *find_chain_heads(Ranker *ranker)
{
	Node *nodes = ranker->nodes;
	GArray *heads = g_array_new(FALSE, FALSE, sizeof(ContextId));
	for (ContextId id = context_count(ranker->tree) - 1; id > 0; id--) {
		nodes[id].chain_ns = nodes[id].self_ns + nodes[nodes[id].heaviest].chain_ns;
		if (!nodes[id].chain_ns)
			continue;
		ContextId parent = context_get(ranker->tree, id)->parent, loser = id, *rival = &nodes[parent].heaviest;
		if (parent && (!*rival || compare_chains(&id, rival, ranker) < 0)) {
			loser = *rival;
			*rival = id;
		}
		if (loser)
			g_array_append_val(heads, loser);
	}
	g_array_sort_with_data(heads, compare_chains, ranker);
	return heads;
}

/* A near-copy leaves its path only inside system code, or only for functions that the path has too, as in recursion. */
static bool is_near_copy(const Ranker *ranker, ContextId head, uint32_t path)
{
	const Context *fork = context_get(ranker->tree, context_get(ranker->tree, head)->parent);
	bool in_system_code = !fork->own && context_get(ranker->tree, fork->culprit)->own, nothing_new = true;
	for (ContextId id = head; id && (in_system_code || nothing_new); id = ranker->nodes[id].heaviest) {
		const Context *context = context_get(ranker->tree, id);
		in_system_code &= !context->own;
		if (TAIL_PARTS * ranker->nodes[id].chain_ns >= ranker->nodes[head].chain_ns)
			nothing_new &= id_table_find(&ranker->names_on_path, path, (uintptr_t)context->name) != 0;
	}
	return in_system_code || nothing_new;
}

static uint32_t begin_path(Ranker *ranker, ContextId head)
{
	const Node *nodes = ranker->nodes;
	LatencyPath path = { .leaf = head, .functions = g_array_new(FALSE, FALSE, sizeof(PathFunction)) };
	while (TAIL_PARTS * nodes[nodes[path.leaf].heaviest].chain_ns >= nodes[head].chain_ns)
		path.leaf = nodes[path.leaf].heaviest;
	g_array_append_val(ranker->paths, path);
	for (ContextId id = path.leaf; id; id = context_get(ranker->tree, id)->parent)
		id_table_set(&ranker->names_on_path, ranker->paths->len, (uintptr_t)context_get(ranker->tree, id)->name,
		             1);
	return ranker->paths->len;
}

static void add_chain(Ranker *ranker, ContextId head, uint32_t number)
{
	LatencyPath *path = &g_array_index(ranker->paths, LatencyPath, number - 1);
	path->total_ns += ranker->nodes[head].chain_ns;
	for (ContextId id = head; id; id = ranker->nodes[id].heaviest) {
		Node *node = &ranker->nodes[id];
		node->path = number;
		if (!node->self_ns)
			continue;
		uintptr_t name = (uintptr_t)context_get(ranker->tree, id)->name;
		uint32_t place = id_table_intern(&ranker->functions, number, name, path->functions->len + 1);
		if (place > path->functions->len)
			g_array_append_vals(path->functions, &(PathFunction){ .context = id }, 1);
		PathFunction *function = &g_array_index(path->functions, PathFunction, place - 1);
		function->self_ns += node->self_ns;
		if (node->self_ns > ranker->nodes[function->context].self_ns)
			function->context = id;
	}
}

static int compare_functions(const void *left, const void *right, void *tree)
{
	const PathFunction *a = left, *b = right;
	return COMPARE(b->self_ns, a->self_ns) ?: context_compare(tree, a->context, b->context);
}

static int compare_paths(const void *left, const void *right, void *tree)
{
	const LatencyPath *a = left, *b = right;
	return COMPARE(b->total_ns, a->total_ns) ?: context_compare(tree, a->leaf, b->leaf);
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
	g_autoptr(GArray) heads = find_chain_heads(&ranker);
	for (guint i = 0; i < heads->len; i++) {
		ContextId head = g_array_index(heads, ContextId, i), fork = context_get(tree, head)->parent;
		uint32_t host = latency->included[fork] ? nodes[fork].path : 0;
		if (host && is_near_copy(&ranker, head, host)) {
			g_array_index(ranker.paths, LatencyPath, host - 1).copies++;
			add_chain(&ranker, head, host);
		} else if (ranker.paths->len < MAX_PATHS) {
			add_chain(&ranker, head, begin_path(&ranker, head));
		}
	}

	for (guint i = 0; i < ranker.paths->len; i++) {
		LatencyPath *path = &g_array_index(ranker.paths, LatencyPath, i);
		g_array_sort_with_data(path->functions, compare_functions, tree);
		path->culprit = context_get(tree, g_array_index(path->functions, PathFunction, 0).context)->culprit;
	}
	g_array_sort_with_data(ranker.paths, compare_paths, tree);
	id_table_clear(&ranker.names_on_path);
	id_table_clear(&ranker.functions);
	return ranker.paths;
}
