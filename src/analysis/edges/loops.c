/*
 * A loop is a strongly connected part of the graph. Its header is where most entries arrive; without the arcs into
 * the header, what is still strongly connected are its inner loops.
 */
#include "analysis/edges/loops.h"

#include "base/units.h"

enum {
	MAX_NESTING = 24
};
#define MIN_HEADER_SHARE 0.9
#define NO_NODE UINT32_MAX

typedef struct {
	double estimate;
	uint64_t observed;
} Weight;

typedef struct {
	uint32_t from; /* NO_NODE for a call, or a jump from another module. */
	uint32_t to;
	Weight weight;
	const Edge *branch; /* NULL where control runs straight on. */
	bool is_cut;
} Arc;

/* Straight-line code that no block or branch divides. */
typedef struct {
	uint64_t address;
	uint32_t first_arc;
	uint32_t part; /* The node that represents its strongly connected part. */
	uint32_t order, lowest, next_arc;
	bool is_open;
	Weight entering;
	/* For a representative: */
	uint32_t header;
	Weight entries;
	double repeats;
	bool has_cycle;
	const Arc *exit, *back;
} Node;

typedef struct {
	GArray *nodes;
	GArray *arcs;
} Graph;

static Node *node_at(const Graph *graph, uint32_t index)
{
	return &g_array_index(graph->nodes, Node, index);
}

static Arc *arc_at(const Graph *graph, uint32_t index)
{
	return &g_array_index(graph->arcs, Arc, index);
}

static void add_weight(Weight *sum, Weight more)
{
	sum->estimate += more.estimate;
	sum->observed += more.observed;
}

static int compare_addresses(gconstpointer a, gconstpointer b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void add_nodes(Graph *graph, const Edge *edges, size_t count)
{
	g_autoptr(GArray) addresses = g_array_new(false, true, sizeof(uint64_t));
	g_array_set_size(addresses, 1);
	for (const Edge *edge = edges; edge < edges + count; edge++) {
		if (edge->kind == EDGE_BLOCK)
			g_array_append_val(addresses, edge->from);
		if (edge->to_module == edge->from_module)
			g_array_append_val(addresses, edge->to);
	}
	g_array_sort(addresses, compare_addresses);
	const uint64_t *sorted = (const uint64_t *)addresses->data;
	for (guint i = 0; i < addresses->len; i++)
		if (i == 0 || sorted[i] != sorted[i - 1])
			g_array_append_val(graph->nodes, ((Node){ .address = sorted[i] }));
}

static uint32_t find_node(const Graph *graph, uint64_t address)
{
	uint32_t low = 0, high = graph->nodes->len;
	while (high - low > 1) {
		uint32_t middle = low + (high - low) / 2;
		*(node_at(graph, middle)->address <= address ? &low : &high) = middle;
	}
	return low;
}

static void add_straight_arcs(Graph *graph, const Edge *edges, size_t count)
{
	g_autofree Weight *changes = g_new0(Weight, graph->nodes->len);
	for (const Edge *edge = edges; edge < edges + count; edge++) {
		if (edge->kind != EDGE_BLOCK)
			continue;
		add_weight(&changes[find_node(graph, edge->from)], (Weight){ edge->estimate, edge->observed });
		add_weight(&changes[find_node(graph, edge->to - !edge->runs_on)],
		           (Weight){ -edge->estimate, -edge->observed });
	}
	Weight flow = { 0 };
	for (uint32_t node = 0; node + 1 < graph->nodes->len; node++) {
		add_weight(&flow, changes[node]);
		if (flow.observed)
			g_array_append_val(graph->arcs, ((Arc){ .from = node, .to = node + 1, .weight = flow }));
		else
			flow.estimate = 0;
	}
}

static int compare_arcs(gconstpointer a, gconstpointer b)
{
	return COMPARE(((const Arc *)a)->from, ((const Arc *)b)->from);
}

static void add_arcs(Graph *graph, const Edge *edges, size_t count, const GPtrArray *incoming)
{
	add_straight_arcs(graph, edges, count);
	for (guint i = 0; i < incoming->len; i++) {
		const Edge *edge = incoming->pdata[i];
		bool is_outside = edge->from_module != edge->to_module || edge->kind == EDGE_CALL ||
		                  edge->kind == EDGE_INDIRECT_CALL;
		Arc arc = {
			.from = is_outside ? NO_NODE : find_node(graph, edge->from),
			.to = find_node(graph, edge->to),
			.weight = { edge->estimate, edge->observed },
			.branch = edge,
		};
		g_array_append_val(graph->arcs, arc);
	}
	g_array_sort(graph->arcs, compare_arcs);
	for (uint32_t node = 0, arc = 0; node < graph->nodes->len; node++) {
		while (arc < graph->arcs->len && arc_at(graph, arc)->from < node)
			arc++;
		node_at(graph, node)->first_arc = arc;
	}
}

/* Tarjan's algorithm from one root, with its recursion on the heap. */
static void find_parts_from(Graph *graph, uint32_t root, uint32_t *visits, GArray *path, GArray *open)
{
	g_array_append_val(path, root);
	while (path->len) {
		uint32_t index = g_array_index(path, uint32_t, path->len - 1);
		Node *node = node_at(graph, index);
		if (!node->order) {
			node->order = node->lowest = ++*visits;
			node->is_open = true;
			g_array_append_val(open, index);
		}
		const Arc *arc = node->next_arc < graph->arcs->len ? arc_at(graph, node->next_arc) : NULL;
		if (arc && arc->from == index) {
			const Node *next = node_at(graph, arc->to);
			if (!arc->is_cut && !next->order) {
				g_array_append_val(path, arc->to);
				continue;
			}
			if (!arc->is_cut && next->is_open)
				node->lowest = MIN(node->lowest, next->lowest);
			node->next_arc++;
			continue;
		}
		g_array_set_size(path, path->len - 1);
		while (node->lowest == node->order && node->is_open) {
			Node *member = node_at(graph, g_array_index(open, uint32_t, open->len - 1));
			g_array_set_size(open, open->len - 1);
			member->is_open = false;
			member->part = index;
		}
	}
}

static void find_parts(Graph *graph)
{
	for (uint32_t i = 0; i < graph->nodes->len; i++) {
		Node *node = node_at(graph, i);
		*node = (Node){ .address = node->address,
			        .first_arc = node->first_arc,
			        .next_arc = node->first_arc,
			        .header = NO_NODE };
	}
	g_autoptr(GArray) path = g_array_new(false, false, sizeof(uint32_t));
	g_autoptr(GArray) open = g_array_new(false, false, sizeof(uint32_t));
	for (uint32_t i = 0, visits = 0; i < graph->nodes->len; i++)
		if (!node_at(graph, i)->order)
			find_parts_from(graph, i, &visits, path, open);
}

static Node *part_of(const Graph *graph, uint32_t node)
{
	return node == NO_NODE ? NULL : node_at(graph, node_at(graph, node)->part);
}

static void keep_heavier(const Arc **best, const Arc *arc)
{
	if (arc->branch && (!*best || arc->weight.estimate > (*best)->weight.estimate))
		*best = arc;
}

static void choose_headers(Graph *graph)
{
	for (uint32_t i = 0; i < graph->arcs->len; i++) {
		const Arc *arc = arc_at(graph, i);
		Node *from = part_of(graph, arc->from), *to = part_of(graph, arc->to);
		if (from == to && !arc->is_cut) {
			to->has_cycle = true;
			if (arc->to <= arc->from)
				keep_heavier(&to->back, arc);
			continue;
		}
		add_weight(&to->entries, arc->weight);
		add_weight(&node_at(graph, arc->to)->entering, arc->weight);
		if (from)
			keep_heavier(&from->exit, arc);
	}
	for (uint32_t i = 0; i < graph->nodes->len; i++) {
		Node *part = part_of(graph, i);
		if (part->header == NO_NODE ||
		    node_at(graph, i)->entering.estimate > node_at(graph, part->header)->entering.estimate)
			part->header = i;
	}
}

/* Lists the outermost loops that are left, and cuts them open. Returns whether there were any. */
static bool peel_loops(Graph *graph, ModuleId module, GArray *loops)
{
	find_parts(graph);
	choose_headers(graph);
	bool found = false;
	for (uint32_t i = 0; i < graph->arcs->len; i++) {
		Arc *arc = arc_at(graph, i);
		Node *part = part_of(graph, arc->to);
		if (!arc->is_cut && part == part_of(graph, arc->from) && arc->to == part->header) {
			part->repeats += arc->weight.estimate;
			arc->is_cut = found = true;
		}
	}
	for (uint32_t i = 0; i < graph->nodes->len; i++) {
		const Node *part = node_at(graph, i);
		if (!part->has_cycle || !part->back)
			continue;
		Weight at_header = node_at(graph, part->header)->entering;
		EdgeLoop loop = {
			.module = module,
			.branch = (part->exit ?: part->back)->branch->from,
			.iterations = at_header.estimate + part->repeats,
			.entries = part->entries.estimate,
			.observed_entries = part->entries.observed,
		};
		if (at_header.estimate >= MIN_HEADER_SHARE * loop.entries)
			g_array_append_val(loops, loop);
	}
	return found;
}

static void find_in_module(const Edge *edges, size_t count, const GPtrArray *incoming, GArray *loops)
{
	g_autoptr(GArray) nodes = g_array_new(false, false, sizeof(Node));
	g_autoptr(GArray) arcs = g_array_new(false, false, sizeof(Arc));
	Graph graph = { nodes, arcs };
	add_nodes(&graph, edges, count);
	add_arcs(&graph, edges, count, incoming);
	for (unsigned depth = 0; depth < MAX_NESTING && peel_loops(&graph, edges->from_module, loops); depth++)
		;
}

GArray *edge_loops_find(const EdgeSet *set)
{
	g_autoptr(GHashTable) incoming = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
	for (guint i = 0; i < set->edges->len; i++) {
		Edge *edge = &g_array_index(set->edges, Edge, i);
		gpointer module = GUINT_TO_POINTER(edge->to_module);
		if (edge->kind == EDGE_BLOCK)
			continue;
		if (!g_hash_table_contains(incoming, module))
			g_hash_table_insert(incoming, module, g_ptr_array_new());
		g_ptr_array_add(g_hash_table_lookup(incoming, module), edge);
	}

	GArray *loops = g_array_new(false, false, sizeof(EdgeLoop));
	for (size_t first = 0, count; first < set->edges->len; first += MAX(count, 1)) {
		const Edge *edges = &g_array_index(set->edges, Edge, first);
		edge_set_range(set, edges->from_module, edges->from, UINT64_MAX, &count);
		const GPtrArray *arriving = g_hash_table_lookup(incoming, GUINT_TO_POINTER(edges->from_module));
		if (count && arriving)
			find_in_module(edges, count, arriving, loops);
	}
	return loops;
}
