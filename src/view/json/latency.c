#include "view/text/latency.h"
#include "view/json/json.h"

static const char *const DOUBTS[] = { [DOUBT_NONE] = "trusted", [DOUBT_SHORT] = "short", [DOUBT_MERGED] = "merged" };

static const char *const CHANGES[] = {
	[CHANGE_UNCLEAR] = "unclear",
	[CHANGE_NEW] = "new",
	[CHANGE_GONE] = "gone",
	[CHANGE_MORE_CALLS] = "more calls",
	[CHANGE_FEWER_CALLS] = "fewer calls",
	[CHANGE_SLOWER_CALLS] = "slower calls",
	[CHANGE_FASTER_CALLS] = "faster calls",
	[CHANGE_MORE_AND_SLOWER] = "more and slower calls",
	[CHANGE_FEWER_AND_FASTER] = "fewer and faster calls",
};

static const char *const LAYERS[] = {
	[MODULE_LABEL] = "unknown",   [MODULE_PROGRAM] = "program", [MODULE_LIBRARY] = "library",
	[MODULE_KERNEL] = "kernel",   [MODULE_VDSO] = "vdso",       [MODULE_GENERATED] = "generated",
	[MODULE_MANAGED] = "managed",
};

static json_t *add_states(json_t *object, const int64_t state_ns[SPAN_STATE_COUNT])
{
	json_set_integer(object, "running_ns", state_ns[SPAN_RUNNING]);
	json_set_integer(object, "runnable_ns", state_ns[SPAN_RUNNABLE]);
	return json_set_integer(object, "blocked_ns", state_ns[SPAN_BLOCKED]);
}

static json_t *add_sums(json_t *object, const ContextLatency *sums)
{
	json_set_integer(object, "calls", (int64_t)sums->calls);
	json_object_set_new(object, "count", json_string(DOUBTS[sums->doubt]));
	json_set_integer(object, "total_ns", sums->total_ns);
	json_set_integer(object, "low_ns", sums->low_ns);
	json_set_integer(object, "high_ns", sums->high_ns);
	json_set_integer(object, "self_ns", sums->self_ns);
	json_set_integer(object, "p50_ns", sums->p50_ns);
	json_set_integer(object, "p99_ns", sums->p99_ns);
	json_set_integer(object, "max_ns", sums->max_ns);
	add_states(object, sums->state_ns);
	json_set_integer(object, "conservative_ns", sums->conservative_ns);
	json_set_integer(object, "aggressive_ns", sums->aggressive_ns);
	json_set_integer(object, "self_conservative_ns", sums->self_conservative_ns);
	return json_set_integer(object, "self_aggressive_ns", sums->self_aggressive_ns);
}

static json_t *function_json(const Latency *latency, ContextId id)
{
	const Context *context = context_get(latency->timeline->contexts, id);
	return json_pack("{s:s, s:s}", "function", context->name, "module",
	                 context->module ? context->module->name : "");
}

static json_t *place_json(const Latency *latency, ContextId function, ContextId stack)
{
	json_t *object = function_json(latency, function);
	json_object_set_new(object, "stack", json_stack(latency->timeline->contexts, stack));
	return object;
}

static json_t *context_json(const Latency *latency, ContextId context)
{
	const ContextLatency *sums = latency_table_get(&latency->table, context);
	json_t *object = add_sums(place_json(latency, context, context), sums);
	if (!latency->options.baseline)
		return object;
	const ContextLatency *before = latency_table_get(&latency->baseline, context);
	json_object_set_new(object, "baseline", add_sums(json_object(), before));
	json_set_integer(object, "self_delta_ns", sums->self_ns - before->self_ns);
	return json_set_integer(object, "delta_ns", sums->total_ns - before->total_ns);
}

static json_t *paths_json(const Latency *latency)
{
	json_t *paths = json_array();
	for (guint i = 0; i < latency->paths->len; i++) {
		const LatencyPath *path = &g_array_index(latency->paths, LatencyPath, i);
		json_t *object = place_json(latency, path->culprit, path->leaf), *functions = json_array();
		for (guint j = 0; j < path->functions->len; j++) {
			const PathFunction *function = &g_array_index(path->functions, PathFunction, j);
			json_array_append_new(functions,
			                      json_set_integer(function_json(latency, function->context),
			                                       latency->options.baseline ? "delta_ns" : "self_ns",
			                                       function->self_ns));
		}
		json_set_integer(object, latency->options.baseline ? "delta_ns" : "total_ns", path->total_ns);
		json_object_set_new(json_set_integer(object, "copies", path->copies), "functions", functions);
		json_array_append_new(paths, object);
	}
	return paths;
}

static json_t *layers_json(const Latency *latency)
{
	json_t *layers = json_array();
	for (guint i = 0; i < latency->layers->len; i++) {
		const LatencyLayer *layer = &g_array_index(latency->layers, LatencyLayer, i);
		json_t *object = json_pack("{s:s, s:s}", "name", layer->name, "kind",
		                           layer->is_run_queue ? "runnable" : LAYERS[layer->kind]);
		json_set_integer(object, "self_ns", layer->self_ns);
		json_set_integer(object, "with_system_ns", states_sum_ns(layer->own_state_ns));
		json_array_append_new(layers, add_states(object, layer->own_state_ns));
	}
	return layers;
}

static json_t *changes_json(const Latency *latency)
{
	json_t *changes = json_array();
	for (guint i = 0; i < latency->changes->len; i++) {
		const LatencyChange *change = &g_array_index(latency->changes, LatencyChange, i);
		json_t *object = place_json(latency, change->context, change->context);
		json_object_update_new(object, json_pack("{s:s, s:s}", "change", CHANGES[change->kind], "state",
		                                         span_state_name(change->state)));
		json_set_integer(object, "caused_ns", change->caused_ns);
		json_set_integer(object, "delta_ns", change->after_ns - change->before_ns);
		json_set_integer(object, "calls", (int64_t)latency_table_get(&latency->table, change->context)->calls);
		json_set_integer(object, "baseline_calls",
		                 (int64_t)latency_table_get(&latency->baseline, change->context)->calls);
		json_array_append_new(changes, object);
	}
	return changes;
}

void latency_print_json(const Latency *latency, FILE *out)
{
	json_t *answer = json_object();
	json_set_integer(answer, "sample_period_ns", latency->timeline->sample_period_ns);
	json_set_integer(answer, "total_ns", latency->total_ns);
	if (latency->options.baseline) {
		json_set_integer(answer, "baseline_total_ns", latency->baseline_total_ns);
		json_object_set_new(answer, "changes", changes_json(latency));
	}
	json_object_set_new(answer, "paths", paths_json(latency));
	json_object_set_new(answer, "layers", layers_json(latency));

	/* A large program has contexts by the hundred thousand, so they are never all in memory. */
	json_begin_list(out, answer, "contexts");
	for (guint i = 0; i < latency->ranked->len; i++)
		json_print_entry(out, i, context_json(latency, g_array_index(latency->ranked, ContextId, i)));
	json_end_list(out);
}
