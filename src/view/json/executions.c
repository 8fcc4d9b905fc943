#include "view/json/executions.h"

#include <inttypes.h>
#include <math.h>

static json_t *json_spread(const Spread *spread)
{
	json_t *bins = json_array();
	for (guint i = 0; i < spread->bins->len; i++) {
		const Bin *bin = &g_array_index(spread->bins, Bin, i);
		json_array_append_new(bins, json_pack("{s:I, s:I, s:I}", "from_ns", (json_int_t)bin->from_ns, "to_ns",
		                                      (json_int_t)bin->to_ns, "count", (json_int_t)bin->count));
	}
	return json_pack("{s:I, s:I, s:I, s:I, s:I, s:I, s:I, s:I, s:o}", "count", (json_int_t)spread->count, "mean_ns",
	                 llround(spread->mean_ns), "min_ns", (json_int_t)spread->min_ns, "p50_ns",
	                 (json_int_t)spread->p50_ns, "p90_ns", (json_int_t)spread->p90_ns, "p99_ns",
	                 (json_int_t)spread->p99_ns, "p999_ns", (json_int_t)spread->p999_ns, "max_ns",
	                 (json_int_t)spread->max_ns, "histogram", bins);
}

static json_t *json_kinds(const Kinds *kinds)
{
	json_t *list = json_array();
	for (uint32_t i = 0; kinds && i < kinds->count; i++) {
		const Kind *kind = &kinds->at[i];
		json_array_append_new(list,
		                      json_pack("{s:s, s:I, s:I, s:I, s:I, s:I, s:I}", "name", kind->name, "count",
		                                (json_int_t)kind->count, "total_ns", llround(kind->total_ns), "p50_ns",
		                                (json_int_t)kind->p50_ns, "p90_ns", (json_int_t)kind->p90_ns, "p99_ns",
		                                (json_int_t)kind->p99_ns, "max_ns", (json_int_t)kind->max_ns));
	}
	return list;
}

static json_t *json_unfinished(const Executions *executions)
{
	json_t *list = json_array();
	for (guint i = 0; i < executions->unfinished->len; i++) {
		const Execution *execution = &g_array_index(executions->unfinished, Execution, i);
		const Thread *thread = &executions->timeline->threads[execution->thread];
		json_array_append_new(list, json_pack("{s:I, s:i, s:s, s:I, s:I, s:b}", "id", (json_int_t)execution->id,
		                                      "tid", thread->tid, "thread", thread->name, "start_ns",
		                                      (json_int_t)execution->start_ns, "duration_ns",
		                                      (json_int_t)execution->duration_ns, "lost_events",
		                                      execution->lost_events));
	}
	return list;
}

static void print_execution(FILE *out, const Executions *executions, PathTotals *totals, uint32_t index)
{
	const Execution *execution = executions_at(executions, index);
	const Thread *threads = executions->timeline->threads;
	ExecutionTimes times = path_totals_of(totals, execution);
	g_autoptr(json_t) name = json_string_nocheck(threads[execution->thread].name);
	fprintf(out, "%s{\"id\":%u,\"tid\":%d,\"end_tid\":%d,\"thread\":", index ? "," : "", execution->id,
	        threads[execution->thread].tid, threads[execution->end_thread].tid);
	json_dumpf(name, out, JSON_ENCODE_ANY);
	if (execution_name(execution)) {
		g_autoptr(json_t) request_name = json_string_nocheck(execution_name(execution));
		fputs(",\"name\":", out);
		json_dumpf(request_name, out, JSON_ENCODE_ANY);
	}
	fprintf(out, ",\"start_ns\":%" PRId64 ",\"duration_ns\":%" PRId64, execution->start_ns, execution->duration_ns);
	for (int state = 0; state < SPAN_STATE_COUNT; state++)
		fprintf(out, ",\"%s_ns\":%" PRId64, span_state_name(state), times.own_ns[state]);
	fprintf(out, ",\"switches\":%u,\"faults\":", times.switches);
	if (execution->faults == FAULTS_UNKNOWN)
		fputs("null", out);
	else
		fprintf(out, "%u", execution->faults);
	fprintf(out, ",\"lost_events\":%s,\"path\":", execution->lost_events ? "true" : "false");
	for (int state = 0; state < LEAF_STATE_COUNT; state++)
		fprintf(out, "%c\"%s_ns\":%" PRId64, state ? ',' : '{', state_key(state), times.path_ns[state]);
	fputs("}}", out);
}

void executions_print_json(FILE *out, const Executions *executions, const Spread *spread)
{
	g_autoptr(PathTotals) totals = path_totals_new(executions->timeline);
	json_t *answer = json_pack("{s:s, s:b, s:s?}", "definition", executions->definition, "inferred",
	                           executions->inferred, "warning", executions->doubt);
	json_object_update_new(answer, json_spread(spread));
	json_object_update_new(answer, json_pack("{s:I, s:I, s:o}", "with_lost_events",
	                                         (json_int_t)executions->with_lost_events, "stray_ends",
	                                         (json_int_t)executions->stray_ends, "unfinished",
	                                         json_unfinished(executions)));
	json_object_set_new(answer, "names", json_kinds(executions->kinds));
	json_begin_list(out, answer, "executions");
	for (uint32_t i = 0; i < executions->finished->len; i++)
		print_execution(out, executions, totals, i);
	json_end_list(out);
}
