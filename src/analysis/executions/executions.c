#include "analysis/executions/executions.h"

#include "analysis/calls/calls.h"
#include "analysis/executions/markers.h"
#include "base/text.h"
#include "base/units.h"

static bool is_wanted(const Timeline *timeline, const Execution *execution)
{
	int64_t last_ns = execution->unfinished ? execution->start_ns : execution_end_ns(execution);
	return execution->start_ns >= timeline->start_ns && last_ns <= timeline->end_ns &&
	       (timeline->threads[execution->thread].selected || timeline->threads[execution->end_thread].selected);
}

/* Takes over `all`. */
static Executions *executions_new(const Timeline *timeline, GArray *all)
{
	Executions *executions = g_new0(Executions, 1);
	executions->timeline = timeline;
	executions->finished = all;
	executions->unfinished = g_array_new(FALSE, FALSE, sizeof(Execution));
	guint kept = 0;
	for (guint i = 0; i < all->len; i++) {
		Execution execution = g_array_index(all, Execution, i);
		execution.lost_events =
			timeline_overlaps_gap(timeline, execution.start_ns, execution_end_ns(&execution));
		if (!is_wanted(timeline, &execution)) {
			executions->filtered_out++;
		} else if (execution.unfinished) {
			execution.duration_ns = MIN(execution.duration_ns, timeline->end_ns - execution.start_ns);
			g_array_append_val(executions->unfinished, execution);
		} else {
			executions->with_lost_events += execution.lost_events;
			g_array_index(all, Execution, kept++) = execution;
		}
	}
	g_array_set_size(all, kept);
	return executions;
}

Executions *executions_from_markers(const Timeline *timeline)
{
	uint32_t stray_ends = 0;
	Executions *executions = executions_new(timeline, markers_pair(timeline, &stray_ends));
	const char *definition = trace_property(timeline->trace, PROPERTY_MARKERS);
	executions->definition = g_strdup(definition ? definition : "");
	executions->stray_ends = stray_ends;
	return executions;
}

#if WHYSLOW_LATENCY
static Executions *executions_from_calls(const Timeline *timeline, const char *function, GError **error)
{
	function = inference_qualify_function(timeline->trace, function, error);
	g_autoptr(FunctionCalls) found = function ? inference_function_calls(timeline, function, error) : NULL;
	if (!found)
		return NULL;
	GArray *all = g_array_sized_new(FALSE, FALSE, sizeof(Execution), found->calls->len);
	uint32_t began_earlier = 0;
	for (guint i = 0; i < found->calls->len; i++) {
		const InferredCall *call = &g_array_index(found->calls, InferredCall, i);
		Execution execution = {
			.start_ns = call->start_ns,
			.duration_ns = call->end_ns - call->start_ns,
			.id = all->len + 1,
			.thread = call->thread,
			.end_thread = call->thread,
			.faults = FAULTS_UNKNOWN,
			.unfinished = (call->flags & CALL_UNFINISHED) != 0,
		};
		if (call->flags & CALL_BEGAN_EARLIER && !execution.unfinished)
			began_earlier++;
		else
			g_array_append_val(all, execution);
	}
	Executions *executions = executions_new(timeline, all);
	g_autofree char *clean = text_clean(function, -1);
	executions->definition = g_strdup_printf("inferred calls of %s", clean);
	executions->inferred = true;
	executions->doubt = g_steal_pointer(&found->warning);
	executions->stray_ends = began_earlier;
	return executions;
}
#else
static Executions *executions_from_calls(const Timeline *timeline G_GNUC_UNUSED, const char *function, GError **error)
{
	fail(error, "this build of whyslow cannot infer calls; mark them instead: whyslow record --execution %s",
	     function);
	return NULL;
}
#endif

Executions *executions_find(const Timeline *timeline, const char *function, GError **error)
{
	return function ? executions_from_calls(timeline, function, error) : executions_from_markers(timeline);
}

void executions_free(Executions *executions)
{
	g_array_unref(executions->finished);
	g_array_unref(executions->unfinished);
	g_free(executions->definition);
	g_free(executions->doubt);
	g_free(executions);
}

bool executions_require_some(const Executions *executions, GError **error)
{
	guint unfinished = executions->unfinished->len;
	if (executions->finished->len)
		return true;
	if (executions->filtered_out)
		return fail(error,
		            "no executions lie wholly within --from, --to and --thread, which leave out %s; widen them",
		            format_count(executions->filtered_out).text);
	if (executions->inferred)
		return fail(error,
		            "no executions: none of the %s both began and ended in the recording. Name a function "
		            "that is called once for each request, frame or job.",
		            executions->definition);
	if (unfinished)
		return fail(error,
		            "no executions finished, though %s began. Record for longer, or check that the program "
		            "reaches the --end point on the same thread.\n'whyslow path --id %u' shows what the first "
		            "was waiting for.",
		            format_count(unfinished).text, g_array_index(executions->unfinished, Execution, 0).id);
	if (executions->stray_ends)
		return fail(error, "no executions began, though the --end point was passed %s time%s; check --begin",
		            format_count(executions->stray_ends).text, plural(executions->stray_ends));
	if (*executions->definition)
		return fail(error,
		            "no executions were recorded: the program never reached the marker (%s). Record it under "
		            "load, or mark another function.",
		            executions->definition);
	return fail(error, "the trace has no executions. Name the function that handles one request, frame or job:\n"
	                   "  add --execution FUNCTION to this command, to infer its calls from this trace, or\n"
	                   "  record again with 'whyslow record --execution FUNCTION', to time them exactly.");
}

const Execution *executions_by_id(const Executions *executions, uint32_t id)
{
	const GArray *lists[] = { executions->finished, executions->unfinished };
	for (size_t list = 0; list < G_N_ELEMENTS(lists); list++)
		for (guint i = 0; i < lists[list]->len; i++)
			if (g_array_index(lists[list], Execution, i).id == id)
				return &g_array_index(lists[list], Execution, i);
	return NULL;
}
