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

char *service_describe(const Service *service)
{
	const char *name = service_name(service->address);
	return g_strconcat(name == service->address ? "" : "port ", name, NULL);
}

char *service_refusal(const Service *service)
{
	g_autofree char *name = service_describe(service);
	if (!service_is_irregular(service))
		return NULL;
	if (!service->overlapping)
		return g_strdup_printf("On %s the server sends streams of messages that nobody has just asked for, so "
		                       "there are no requests to time.",
		                       name);
	return g_strdup_printf("On %s clients send again before they have their reply (%s of %s times), as with "
	                       "pipelining, HTTP/2 or a request written in delayed parts. Sockets cannot show which "
	                       "reply answers what, so whyslow times no request there.",
	                       name, format_count(service->overlapping).text, format_count(service->answered).text);
}

static int by_start(const void *a, const void *b)
{
	const Execution *left = a, *right = b;
	return COMPARE(left->start_ns, right->start_ns) ?: COMPARE(left->request, right->request);
}

static Execution execution_of_request(const Traffic *traffic, RequestId id)
{
	const Request *request = traffic_request(traffic, id);
	const Transfer *read = traffic_transfer(traffic, request->first);
	const Transfer *write = traffic_transfer(traffic, request->last ?: request->first);
	int64_t end_ns = request->last ? MAX(write->ready_ns, read->time_ns) : traffic->timeline->recorded_ns;
	return (Execution){ .start_ns = read->ready_ns,
		            .duration_ns = MAX(end_ns - read->ready_ns, 0),
		            .thread = read->thread,
		            .end_thread = write->thread,
		            .faults = FAULTS_UNKNOWN,
		            .request = id,
		            .traffic = traffic,
		            .unfinished = !request->last };
}

/* Takes over `traffic`. `service` may be NULL. */
static Executions *executions_from_requests(Traffic *traffic, const Service *service)
{
	const Timeline *timeline = traffic->timeline;
	GArray *all = g_array_sized_new(FALSE, FALSE, sizeof(Execution), service ? service->answered : 0);
	bool has_requests = service && !service_is_irregular(service);
	for (RequestId id = 1; has_requests && id < traffic->requests->len; id++) {
		const Request *request = traffic_request(traffic, id);
		if (&g_array_index(traffic->services, Service, request->service) != service ||
		    request->flags & (REQUEST_IRREGULAR | REQUEST_DROPPED))
			continue;
		Execution execution = execution_of_request(traffic, id);
		if (!execution.unfinished || !timeline->threads[execution.thread].exited)
			g_array_append_val(all, execution);
	}
	g_array_sort(all, by_start);
	for (guint i = 0; i < all->len; i++)
		g_array_index(all, Execution, i).id = i + 1;
	Executions *executions = executions_new(timeline, all);
	g_autofree char *name = service ? service_describe(service) : NULL;
	executions->definition = name ? g_strconcat("requests on ", name, NULL) : g_strdup("");
	executions->traffic = traffic;
	executions->service = service;
	executions->kinds = kinds_new(executions);
	return executions;
}

bool timeline_was_marked(const Timeline *timeline)
{
	return timeline->markers->len || trace_property(timeline->trace, PROPERTY_MARKERS);
}

Executions *executions_by_default(const Timeline *timeline)
{
	if (timeline_was_marked(timeline))
		return executions_from_markers(timeline);
	Traffic *traffic = traffic_new(timeline);
	return executions_from_requests(traffic, traffic_outermost(traffic));
}

/* " It listens on port 80 (1,200 requests) and port 81 (none).", or nothing. */
static char *list_services(const Traffic *traffic)
{
	enum {
		MOST_LISTED = 12
	};
	GString *list = g_string_new(NULL);
	for (guint i = 0; i < MIN(traffic->services->len, MOST_LISTED); i++) {
		const Service *service = &g_array_index(traffic->services, Service, i);
		g_autofree char *name = service_describe(service);
		g_string_append_printf(list, "%s%s (%s request%s)", i ? ", " : " The program serves ", name,
		                       service->answered ? format_count(service->answered).text : "no",
		                       plural(service->answered));
	}
	g_string_append(list, traffic->services->len > MOST_LISTED ? " and more." : list->len ? "." : "");
	return g_string_free(list, FALSE);
}

static Executions *executions_from_service(const Timeline *timeline, const char *name, GError **error)
{
	if (!trace_property(timeline->trace, PROPERTY_TRANSFERS)) {
		fail(error,
		     "--service needs socket events, which this trace lacks. Record as root, without --no-requests.");
		return NULL;
	}
	g_autoptr(Traffic) traffic = traffic_new(timeline);
	const Service *service = traffic_find(traffic, name);
	if (service)
		return executions_from_requests(g_steal_pointer(&traffic), service);
	g_autofree char *others = list_services(traffic), *clean = text_clean(name, -1);
	fail(error, "no request reached the program on '%s' during the recording.%s", clean, others);
	return NULL;
}

Executions *executions_find(const Timeline *timeline, const ExecutionChoice *choice, GError **error)
{
	return choice->function  ? executions_from_calls(timeline, choice->function, error)
	       : choice->service ? executions_from_service(timeline, choice->service, error)
	                         : executions_by_default(timeline);
}

static bool fail_for_service(const Executions *executions, GError **error)
{
	g_autofree char *refusal = service_refusal(executions->service), *all = list_services(executions->traffic);
	if (refusal)
		return fail(error, "%s Mark the function that handles one: whyslow record --execution FUNCTION",
		            refusal);
	if (executions->unfinished->len)
		return fail(error,
		            "none of the %s was answered. 'whyslow path --id %u' shows what the first was waiting for.",
		            executions->definition, g_array_index(executions->unfinished, Execution, 0).id);
	return fail(error, "there were no %s during the recording. Record it under load.%s", executions->definition,
	            all);
}

void executions_free(Executions *executions)
{
	g_array_unref(executions->finished);
	g_array_unref(executions->unfinished);
	g_free(executions->definition);
	g_free(executions->doubt);
	g_clear_pointer(&executions->kinds, kinds_free);
	g_clear_pointer(&executions->traffic, traffic_free);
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
	if (executions->service)
		return fail_for_service(executions, error);
	if (executions->inferred)
		return fail(error,
		            "no executions: none of the %s both began and ended in the recording. Name a function "
		            "that is called once for each request, frame or job.",
		            executions->definition);
	if (unfinished)
		return fail(error,
		            "no executions finished, though %s began. Record for longer, or check that the program "
		            "reaches the --end point %s.\n'whyslow path --id %u' shows what the first "
		            "was waiting for.",
		            format_count(unfinished).text,
		            trace_property(executions->timeline->trace, PROPERTY_MARKER_KEY)
		                    ? "with the same --key argument"
		                    : "on the same thread, or else give --key",
		            g_array_index(executions->unfinished, Execution, 0).id);
	if (executions->stray_ends)
		return fail(error, "no executions began, though the --end point was passed %s time%s; check --begin",
		            format_count(executions->stray_ends).text, plural(executions->stray_ends));
	if (*executions->definition)
		return fail(error,
		            "no executions were recorded: the program never reached the marker (%s). Record it under "
		            "load, or mark another function.",
		            executions->definition);
	g_autofree char *services = executions->traffic ? list_services(executions->traffic) : g_strdup("");
	return fail(error,
	            "the trace has no executions.%s Name the function that handles one request, frame or job:\n"
	            "  add --execution FUNCTION to this command, to infer its calls from this trace, or\n"
	            "  record again with 'whyslow record --execution FUNCTION', to time them exactly.",
	            services);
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
