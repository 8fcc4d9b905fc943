/* The flame graph's data: the self time of each context, by all four weights. */
#include "analysis/weights.h"
#include "view/html/sections.h"

#include <math.h>

enum {
	WEIGHT_COUNT = WEIGHT_CRITICALITY + 1,
	MAX_NODES = 100000,
};

static const double FINEST_SHARE = 1e-7;

/* Doubles, because the lives of any number of threads must add up. */
typedef struct {
	double self_ns[WEIGHT_COUNT];
	double share; /* With callees, by the weight in which it is greatest. */
} Node;

static Node *node_at(GArray *nodes, ContextId id)
{
	if (id >= nodes->len)
		g_array_set_size(nodes, id + 1);
	return &g_array_index(nodes, Node, id);
}

static void add_weight(GArray *nodes, const Timeline *timeline, Weight kind)
{
	ContextTree *tree = timeline->contexts;
	g_autoptr(GArray) weights = weights_collect(timeline, kind);
	for (guint i = 0; i < weights->len; i++) {
		const StackWeight *weight = &g_array_index(weights, StackWeight, i);
		ContextId thread = context_append_label(tree, CONTEXT_ROOT, timeline_name(timeline, weight->name));
		node_at(nodes, weight_context(timeline, thread, weight))->self_ns[kind] += (double)weight->ns;
	}

	g_autofree double *total_ns = g_new0(double, nodes->len + 1);
	for (ContextId id = nodes->len; id-- > 1;) {
		total_ns[id] += node_at(nodes, id)->self_ns[kind];
		total_ns[context_get(tree, id)->parent] += total_ns[id];
	}
	for (ContextId id = 1; id < nodes->len; id++)
		node_at(nodes, id)->share = MAX(node_at(nodes, id)->share, total_ns[id] / MAX(total_ns[0], 1));
}

/* The share up to which contexts must be merged for the rest to fit. */
static double find_least_share(GArray *nodes)
{
	for (double least = 0;; least = least ? 2 * least : FINEST_SHARE) {
		uint32_t count = 0;
		for (ContextId id = 1; id < nodes->len; id++)
			count += node_at(nodes, id)->share > least;
		if (count <= MAX_NODES)
			return least;
	}
}

static void merge_small(GArray *nodes, ContextTree *tree, double least_share)
{
	for (ContextId id = nodes->len; id-- > 1;) {
		Node small = *node_at(nodes, id);
		if (!small.share || small.share > least_share)
			continue;
		ContextId heir = context_get(tree, id)->parent;
		if (!heir || node_at(nodes, heir)->share > least_share)
			heir = context_append_label(tree, heir, "[small calls]");
		*node_at(nodes, id) = (Node){ 0 };
		for (int kind = 0; kind < WEIGHT_COUNT; kind++)
			node_at(nodes, heir)->self_ns[kind] += small.self_ns[kind];
	}
}

void html_put_flame(Page *page, const Timeline *timeline)
{
	g_autoptr(GArray) nodes = g_array_new(FALSE, TRUE, sizeof(Node));
	for (Weight kind = WEIGHT_WALL; kind <= WEIGHT_CRITICALITY; kind++)
		add_weight(nodes, timeline, kind);
	double least_share = find_least_share(nodes);
	merge_small(nodes, timeline->contexts, least_share);

	Table *table = table_new("+stack wall cpu wait criticality");
	for (ContextId id = 1; id < nodes->len; id++) {
		int64_t ns[WEIGHT_COUNT];
		for (int kind = 0; kind < WEIGHT_COUNT; kind++)
			ns[kind] = llround(MIN(node_at(nodes, id)->self_ns[kind], 0x1p62));
		if (ns[WEIGHT_WALL] || ns[WEIGHT_CRITICALITY])
			table_add(table, page_stack(page, id), ns[WEIGHT_WALL], ns[WEIGHT_CPU], ns[WEIGHT_WAIT],
			          ns[WEIGHT_CRITICALITY]);
	}
	page_put_table(page, "weights", table);
	page_put(page, "least_share", json_real(least_share));
	page_end_section(page, "flame");
}
