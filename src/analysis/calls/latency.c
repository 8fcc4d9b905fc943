#include "analysis/calls/latency.h"

#include "base/units.h"
#include "timeline/ownership.h"
#include "timeline/places.h"

static int64_t larger_total_ns(const Latency *latency, ContextId context)
{
	return MAX(latency_table_get(&latency->table, context)->total_ns,
	           latency_table_get(&latency->baseline, context)->total_ns);
}

static bool was_seen(const Latency *latency, ContextId context)
{
	return larger_total_ns(latency, context) || latency_table_get(&latency->table, context)->calls ||
	       latency_table_get(&latency->baseline, context)->calls;
}

static bool include_contexts(Latency *latency, GError **error)
{
	const ContextTree *tree = latency->timeline->contexts;
	const char *function = latency->options.function;
	bool any = false;
	latency->included = g_new0(bool, context_count(tree));
	for (ContextId id = 1; id < context_count(tree); id++) {
		const Context *context = context_get(tree, id);
		bool inside = latency->included[context->parent];
		latency->included[id] = inside || !function || place_name_matches(context->name, function);
		if (inside || !latency->included[id])
			continue;
		any |= was_seen(latency, id);
		latency->total_ns += latency_table_get(&latency->table, id)->total_ns;
		latency->baseline_total_ns += latency_table_get(&latency->baseline, id)->total_ns;
	}
	if (any || !function)
		return true;
	return inference_check_function(tree, function, error) &&
	       fail(error, "no call of '%s' was seen in these threads at this time", function);
}

static int compare_totals(const void *left, const void *right, void *data)
{
	const Latency *latency = data;
	ContextId a = *(const ContextId *)left, b = *(const ContextId *)right;
	const Context *first = context_get(latency->timeline->contexts, a);
	const Context *second = context_get(latency->timeline->contexts, b);
	return COMPARE(latency_table_get(&latency->table, b)->total_ns, latency_table_get(&latency->table, a)->total_ns)
	               ?: COMPARE(first->depth, second->depth) ?: strcmp(first->name, second->name)
	               ?: context_compare(latency->timeline->contexts, a, b);
}

static GArray *rank_contexts(Latency *latency)
{
	double share_ns = latency->options.min_share * (double)MAX(latency->total_ns, latency->baseline_total_ns);
	int64_t min_ns = MAX(latency->options.min_ns, (int64_t)share_ns);
	GArray *ranked = g_array_new(FALSE, FALSE, sizeof(ContextId));
	for (ContextId id = 1; id < context_count(latency->timeline->contexts); id++)
		if (latency->included[id] && was_seen(latency, id) && larger_total_ns(latency, id) >= min_ns)
			g_array_append_val(ranked, id);
	g_array_sort_with_data(ranked, compare_totals, latency);
	return ranked;
}

static GArray *arrange_rows(const Latency *latency)
{
	const ContextTree *tree = latency->timeline->contexts;
	g_autofree ContextId *first_child = g_new0(ContextId, context_count(tree));
	g_autofree ContextId *next_sibling = g_new0(ContextId, context_count(tree));
	for (guint i = latency->ranked->len; i-- > 0;) {
		ContextId id = g_array_index(latency->ranked, ContextId, i), parent = context_get(tree, id)->parent;
		ContextId *first = &first_child[latency->included[parent] ? parent : CONTEXT_ROOT];
		next_sibling[id] = *first;
		*first = id;
	}

	GArray *rows = g_array_new(FALSE, FALSE, sizeof(LatencyRow));
	for (LatencyRow row = { first_child[CONTEXT_ROOT], 0 }; row.context;) {
		g_array_append_val(rows, row);
		if (first_child[row.context]) {
			row = (LatencyRow){ first_child[row.context], row.level + 1 };
			continue;
		}
		while (row.level && !next_sibling[row.context])
			row = (LatencyRow){ context_get(tree, row.context)->parent, row.level - 1 };
		row.context = next_sibling[row.context];
	}
	return rows;
}

static void put_changes_first(Latency *latency)
{
	g_autofree bool *placed = g_new0(bool, context_count(latency->timeline->contexts));
	g_autoptr(GArray) by_total = latency->ranked;
	latency->ranked = g_array_new(FALSE, FALSE, sizeof(ContextId));
	for (guint i = 0; i < latency->changes->len; i++) {
		ContextId context = g_array_index(latency->changes, LatencyChange, i).context;
		placed[context] = true;
		g_array_append_val(latency->ranked, context);
	}
	for (guint i = 0; i < by_total->len; i++)
		if (!placed[g_array_index(by_total, ContextId, i)])
			g_array_append_val(latency->ranked, g_array_index(by_total, ContextId, i));
}

static LatencyLayer *layer_named(GArray *layers, IdTable *ids, const char *name, ModuleKind kind)
{
	name = kind == MODULE_KERNEL ? "kernel" : kind == MODULE_LABEL ? "unknown" : name;
	uint32_t id = id_table_intern(ids, kind, (uintptr_t)name, layers->len + 1);
	if (id > layers->len)
		g_array_append_vals(layers, &(LatencyLayer){ .name = name, .kind = kind }, 1);
	return &g_array_index(layers, LatencyLayer, id - 1);
}

static LatencyLayer *layer_of(GArray *layers, IdTable *ids, const Trace *trace, StackId stack)
{
	const Module *module = trace_module(trace, stack_leaf(trace, stack)->module);
	return layer_named(layers, ids, module->name, module->kind);
}

static int compare_layers(const void *left, const void *right)
{
	const LatencyLayer *a = left, *b = right;
	return COMPARE(b->self_ns, a->self_ns) ?: strcmp(a->name, b->name) ?: COMPARE(a->kind, b->kind);
}

static GArray *sum_layers(const Latency *latency)
{
	const Timeline *timeline = latency->timeline;
	const Trace *trace = timeline->trace;
	GArray *layers = g_array_new(FALSE, FALSE, sizeof(LatencyLayer));
	LatencyLayer queue = { .name = "waiting for a CPU", .kind = MODULE_LABEL, .is_run_queue = true };
	g_auto(IdTable) ids = { 0 };
	for (StackId stack = 1; stack < trace->stacks->len; stack++) {
		const int64_t *state_ns = latency->table.stack_ns[stack];
		if (!states_sum_ns(state_ns) || !latency->included[timeline_context(timeline, stack)])
			continue;
		queue.self_ns += state_ns[SPAN_RUNNABLE];
		if (state_ns[SPAN_RUNNING])
			layer_of(layers, &ids, trace, stack)->self_ns += state_ns[SPAN_RUNNING];
		if (state_ns[SPAN_BLOCKED])
			layer_named(layers, &ids, NULL, timeline->has_schedule ? MODULE_KERNEL : MODULE_LABEL)
				->self_ns += state_ns[SPAN_BLOCKED];
		LatencyLayer *owner = layer_of(layers, &ids, trace, stack_culprit(trace, stack).stack);
		for (int state = 0; state < SPAN_STATE_COUNT; state++)
			owner->own_state_ns[state] += state_ns[state];
	}
	if (queue.self_ns)
		g_array_append_val(layers, queue);
	g_array_sort(layers, compare_layers);
	return layers;
}

static bool fill_baseline(Latency *latency, GError **error)
{
	/* In one tree, equal names have equal ids. */
	Timeline baseline = *latency->options.baseline;
	baseline.contexts = latency->timeline->contexts;
	if (!inference_check_stacks(&baseline, error)) {
		g_prefix_error(error, "the baseline: ");
		return false;
	}
	latency_table_fill(&latency->baseline, &baseline);
	return true;
}

static bool qualify_function(Latency *latency, GError **error)
{
	LatencyOptions *options = &latency->options;
	if (!options->function)
		return true;
	options->function = inference_qualify_function(latency->timeline->trace, options->function, error);
	if (options->function && options->baseline)
		options->function = inference_qualify_function(options->baseline->trace, options->function, error);
	return options->function != NULL;
}

Latency *latency_new(const Timeline *timeline, const LatencyOptions *options, GError **error)
{
	if (!inference_check_stacks(timeline, error))
		return NULL;
	g_autoptr(Latency) latency = g_new0(Latency, 1);
	latency->timeline = timeline;
	latency->options = options ? *options : (LatencyOptions){ 0 };
	if (!qualify_function(latency, error))
		return NULL;
	latency_table_fill(&latency->table, timeline);
	/* Time without a stack may hang anywhere in the tree, but the layers seek it at the top. */
	timeline_context(timeline, STACK_MISSING);
	if ((latency->options.baseline && !fill_baseline(latency, error)) || !include_contexts(latency, error))
		return NULL;

	latency->ranked = rank_contexts(latency);
	latency->rows = arrange_rows(latency);
	latency->layers = sum_layers(latency);
	latency->changes = latency_find_changes(latency);
	latency->paths = latency_rank_paths(latency);
	if (latency->changes->len)
		put_changes_first(latency);
	return g_steal_pointer(&latency);
}

void latency_free(Latency *latency)
{
	GArray *arrays[] = { latency->rows, latency->ranked, latency->paths, latency->layers, latency->changes };
	for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
		g_clear_pointer(&arrays[i], g_array_unref);
	latency_table_clear(&latency->table);
	latency_table_clear(&latency->baseline);
	g_free(latency->included);
	g_free(latency);
}
