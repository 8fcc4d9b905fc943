/*
 * LLVM's text sample profile, for `clang -fprofile-sample-use`. It is a tree of functions and those inlined into them,
 * with a count for each line, given as its distance from the function's first.
 */
#include "analysis/edges/edges.h"
#include "base/units.h"
#include "export/export.h"

#include <math.h>
#include <string.h>

typedef struct {
	uint32_t line_offset;
	uint32_t discriminator;
	const char *name; /* A callee. NULL for the line itself. */
} Key;

typedef struct {
	double count; /* Of a line: that of its busiest instruction. Of a function: the calls of it. */
	GTree *lines; /* Key to Node, like the next. A line's call targets follow it. */
	GTree *inlined;
} Node;

static int compare_keys(gconstpointer left, gconstpointer right, G_GNUC_UNUSED gpointer data)
{
	const Key *a = left, *b = right;
	return COMPARE(a->line_offset, b->line_offset) ?: COMPARE(a->discriminator, b->discriminator) ?: g_strcmp0(a->name, b->name);
}

static void node_free(gpointer data)
{
	Node *node = data;
	g_clear_pointer(&node->lines, g_tree_unref);
	g_clear_pointer(&node->inlined, g_tree_unref);
	g_free(node);
}

static Node *child(GTree **tree, Key key)
{
	if (!*tree)
		*tree = g_tree_new_full(compare_keys, NULL, g_free, node_free);
	Node *node = g_tree_lookup(*tree, &key);
	if (!node)
		g_tree_insert(*tree, g_memdup2(&key, sizeof key), node = g_new0(Node, 1));
	return node;
}

/* Clang packs several numbers into a discriminator, each in 1, 7 or 14 bits. Takes the lowest off. */
static uint32_t take_component(uint32_t *packed)
{
	uint32_t bits = *packed;
	if (bits & 1) {
		*packed >>= 1;
		return 0;
	}
	bool is_long = bits & 0x40;
	*packed >>= is_long ? 14 : 7;
	return (bits >> 1 & 0x1f) | (is_long ? bits >> 2 & 0xfe0 : 0);
}

static Key key_of(const Location *location, const char *name)
{
	uint32_t packed = location->discriminator;
	return (Key){ (location->line - location->function_line) & 0xffff, take_component(&packed), name };
}

/* How many iterations of the source one run stands for, after unrolling or vectorising. */
static uint32_t duplication_factor(const Location *location)
{
	uint32_t packed = location->discriminator;
	take_component(&packed);
	return take_component(&packed) ?: 1;
}

/* NULL for a name that would change the meaning of a line of the profile. */
static const char *profile_name(const Location *location)
{
	const char *name = *location->linkage_name ? location->linkage_name : location->function;
	bool is_plain = *name && !g_ascii_isdigit(*name);
	for (const char *at = name; *at; at++)
		is_plain &= g_ascii_isalnum(*at) || strchr("_.$", *at) || (uint8_t)*at >= 0x80;
	return is_plain ? name : NULL;
}

/* The function, real or inlined, that holds a frame's line. NULL without debug information. */
static Node *function_of(const Trace *trace, GTree **functions, const Frame *frame)
{
	const Location *locations = frame_locations(trace, frame);
	for (unsigned i = 0; i < frame->location_count; i++)
		if (!locations[i].line || !locations[i].function_line || !profile_name(&locations[i]))
			return NULL;
	Node *function = child(functions, (Key){ .name = profile_name(locations) });
	for (unsigned i = 1; i < frame->location_count; i++)
		function = child(&function->inlined, key_of(&locations[i - 1], profile_name(&locations[i])));
	return function;
}

/* The count of the code changes by this much at this address, or a frame asks for it there. */
typedef struct {
	uint64_t address;
	double change;
	const Frame *frame;
} Step;

static int compare_steps(gconstpointer left, gconstpointer right)
{
	const Step *a = left, *b = right;
	return COMPARE(a->address, b->address) ?: COMPARE(a->frame != NULL, b->frame != NULL);
}

/* Instructions in a row that have one line. */
typedef struct {
	Node *function; /* NULL if that is unknown. */
	const Location *location;
	double runs;
	bool is_early; /* It comes before an earlier line of the same block. */
} Stretch;

static double count_at(GTreeNode *at)
{
	return at ? ((const Node *)g_tree_node_value(at))->count : 0;
}

/*
 * An instruction that the compiler hoisted out of a cold block keeps its line. Clang gives a block the count of its
 * busiest line, so it would take that block for hot. A line that it is not told of does no such harm.
 */
static bool seems_hoisted(const Stretch *stretch)
{
	GTree *lines = stretch->function->lines;
	Key key = key_of(stretch->location, NULL);
	GTreeNode *next = lines ? g_tree_lower_bound(lines, &key) : NULL;
	return next && stretch->runs > 2 * MAX(count_at(next), count_at(g_tree_node_previous(next)));
}

static void count_lines(const GArray *stretches, bool are_early)
{
	for (guint i = 0; i < stretches->len; i++) {
		const Stretch *stretch = &g_array_index(stretches, Stretch, i);
		if (!stretch->function || stretch->is_early != are_early || (are_early && seems_hoisted(stretch)))
			continue;
		Node *line = child(&stretch->function->lines, key_of(stretch->location, NULL));
		line->count = MAX(line->count, stretch->runs * duplication_factor(stretch->location));
	}
}

static bool is_transfer(const EdgeSet *set, const Frame *frame)
{
	size_t count;
	const Edge *edges = edge_set_range(set, frame->module, frame->address, frame->address + 1, &count);
	return count && edges[count - 1].kind != EDGE_BLOCK;
}

/* Bursts begin and end within blocks, so the counts along one differ a little. */
static bool runs_into_earlier_line(const Stretch *first, const Stretch *second)
{
	return first->function == second->function && second->location->line < first->location->line &&
	       fabs(first->runs - second->runs) < first->runs / 100;
}

static void add_lines(const Trace *trace, const EdgeSet *set, ModuleId module, GTree **functions)
{
	g_autoptr(GArray) steps = g_array_new(false, false, sizeof(Step));
	size_t count;
	const Edge *edges = edge_set_range(set, module, 0, UINT64_MAX, &count);
	for (size_t i = 0; i < count; i++) {
		Step ends[] = { { edges[i].from, edges[i].estimate, NULL }, { edges[i].to, -edges[i].estimate, NULL } };
		if (edges[i].kind == EDGE_BLOCK)
			g_array_append_vals(steps, ends, 2);
	}
	for (FrameId id = 1; id < trace->frames->len; id++) {
		const Frame *frame = trace_frame(trace, id);
		/* A function that only a timer sample saw is unknown, not cold. */
		if (frame->module == module && edge_set_range(set, module, frame->function_start,
		                                              frame->function_start + frame->function_size, &count))
			g_array_append_val(steps, ((Step){ frame->address, 0, frame }));
	}
	g_array_sort(steps, compare_steps);

	g_autoptr(GArray) stretches = g_array_new(false, false, sizeof(Stretch));
	double runs = 0;
	bool runs_on = false;
	for (guint i = 0; i < steps->len; i++) {
		const Step *step = &g_array_index(steps, Step, i);
		runs += step->change;
		if (!step->frame)
			continue;
		Stretch stretch = { .function = function_of(trace, functions, step->frame),
			            .location = frame_innermost(trace, step->frame),
			            .runs = runs };
		if (runs_on) {
			Stretch *last = &g_array_index(stretches, Stretch, stretches->len - 1);
			last->is_early = runs_into_earlier_line(last, &stretch);
		}
		g_array_append_val(stretches, stretch);
		runs_on = !is_transfer(set, step->frame);
	}
	count_lines(stretches, false);
	count_lines(stretches, true);
}

static void add_call(const Trace *trace, const Edge *edge, ModuleId module, GTree **functions)
{
	FrameId target_id = trace_find_frame(trace, edge->to_module, edge->to);
	FrameId site_id = trace_find_frame(trace, edge->from_module, edge->from);
	if (!target_id || !site_id)
		return;
	const Frame *target = trace_frame(trace, target_id), *site = trace_frame(trace, site_id);
	const char *callee = profile_name(frame_locations(trace, target));
	bool is_call = edge->kind == EDGE_CALL || edge->kind == EDGE_INDIRECT_CALL;
	if (!callee || target->function_start != edge->to ||
	    (!is_call && callee == profile_name(frame_locations(trace, site))))
		return;

	Node *entered = edge->to_module == module ? g_tree_lookup(*functions, &(Key){ .name = callee }) : NULL;
	if (entered)
		entered->count += edge->estimate;
	Node *caller = edge->from_module == module ? function_of(trace, functions, site) : NULL;
	if (caller) {
		child(&caller->lines, key_of(frame_innermost(trace, site), NULL));
		child(&caller->lines, key_of(frame_innermost(trace, site), callee))->count += edge->estimate;
	}
}

static GTreeNode *first_child(GTree *tree)
{
	return tree ? g_tree_node_first(tree) : NULL;
}

static long long whole(double count)
{
	return llround(CLAMP(count, 0, 1e18));
}

static double total_of(const Node *function)
{
	double total = 0;
	for (GTreeNode *at = first_child(function->lines); at; at = g_tree_node_next(at)) {
		if (!((const Key *)g_tree_node_key(at))->name)
			total += whole(((const Node *)g_tree_node_value(at))->count);
	}
	for (GTreeNode *at = first_child(function->inlined); at; at = g_tree_node_next(at)) {
		total += total_of(g_tree_node_value(at));
	}
	return total;
}

static void begin_line(FILE *out, const Key *key, int depth)
{
	fprintf(out, "\n%*s%u", depth, "", key->line_offset);
	if (key->discriminator)
		fprintf(out, ".%u", key->discriminator);
	fputc(':', out);
}

static void write_body(FILE *out, const Node *function, int depth)
{
	for (GTreeNode *at = first_child(function->lines); at; at = g_tree_node_next(at)) {
		const Key *key = g_tree_node_key(at);
		if (!key->name)
			begin_line(out, key, depth);
		fprintf(out, " %s%s%lld", key->name ?: "", key->name ? ":" : "",
		        whole(((const Node *)g_tree_node_value(at))->count));
	}
	for (GTreeNode *at = first_child(function->inlined); at; at = g_tree_node_next(at)) {
		const Key *key = g_tree_node_key(at);
		begin_line(out, key, depth);
		fprintf(out, " %s:%lld", key->name, whole(total_of(g_tree_node_value(at))));
		write_body(out, g_tree_node_value(at), depth + 1);
	}
}

bool export_llvm_sample(const Timeline *timeline, const ExportOptions *options, FILE *out, GError **error)
{
	const Trace *trace = timeline->trace;
	g_autoptr(EdgeSet) set = edges_of_timeline(timeline, error);
	ModuleId module = set ? edges_choose_module(trace, set, options->module, error) : 0;
	if (!module)
		return false;
	g_autoptr(GTree) functions = NULL;
	add_lines(trace, set, module, &functions);
	if (!functions)
		return fail(error,
		            "%s had no source lines. Build it with -g -fdebug-info-for-profiling, or choose another "
		            "with --module",
		            trace_module(trace, module)->name);
	for (guint i = 0; i < set->edges->len; i++) {
		const Edge *edge = &g_array_index(set->edges, Edge, i);
		if (edge->kind != EDGE_BLOCK && edge->kind != EDGE_NOT_TAKEN)
			add_call(trace, edge, module, &functions);
	}

	for (GTreeNode *at = first_child(functions); at; at = g_tree_node_next(at)) {
		const Node *function = g_tree_node_value(at);
		fprintf(out, "%s:%lld:%lld", ((const Key *)g_tree_node_key(at))->name, whole(total_of(function)),
		        whole(function->count));
		write_body(out, function, 1);
		fputc('\n', out);
	}
	return true;
}
