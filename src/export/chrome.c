/*
 * The Trace Event Format, which Perfetto and Chrome's DevTools read. The slices of one track must nest, so a thread's
 * states and its calls get a track each. Executions may overlap and change thread, and are asynchronous events.
 */
#include "analysis/calls/calls.h"
#include "analysis/executions/executions.h"
#include "base/units.h"
#include "export/labels.h"
#include "timeline/waits.h"

enum {
	CALL_TRACKS = 1 << 23, /* Added to a ThreadId. The kernel's thread ids end at 2^22. */
	TIME_DIGITS = 15,      /* Enough for nanoseconds over 11 days, and few enough to print them exactly. */
};

typedef struct {
	const Timeline *timeline;
	FILE *out;
	GString *line;
	uint64_t event_count;
	json_int_t flow_count;
	bool marks_only; /* In place of each arrow, write an instant where it starts. */
	GArray *calls;   /* InferredCall, of one thread. */
} Stream;

/*
 * Readers add a start and a duration, in floating point or in nanoseconds, and drop a slice that then seems to overlap
 * the next. Eighths of a microsecond are exact both ways.
 */
static double microseconds(int64_t ns)
{
	return (double)(ns - ns % (NS_PER_US / 8)) / NS_PER_US;
}

/* With "<" escaped, the file can be pasted into a page's script element. */
static void write_json(Stream *stream, json_t *value)
{
	g_string_truncate(stream->line, 0);
	json_append(stream->line, value, JSON_REAL_PRECISION(TIME_DIGITS));
	g_string_replace(stream->line, "<", "\\u003c", 0);
	fwrite(stream->line->str, 1, stream->line->len, stream->out);
	json_decref(value);
}

/* Takes over `rest`, which holds the fields that are particular to this phase. */
static void write_event(Stream *stream, const char *phase, const char *category, const char *name, int32_t pid,
                        int64_t track, int64_t time_ns, json_t *rest)
{
	json_t *event = json_pack("{ss ss ss si sI sf}", "ph", phase, "cat", category, "name", name, "pid", pid, "tid",
	                          (json_int_t)track, "ts", microseconds(time_ns));
	json_object_update_new(event, rest);
	fputs(stream->event_count++ ? ",\n" : "\n", stream->out);
	write_json(stream, event);
}

static json_t *slice_fields(int64_t start_ns, int64_t end_ns, json_t *arguments)
{
	return json_pack("{sf so}", "dur", microseconds(end_ns) - microseconds(start_ns), "args", arguments);
}

static void name_track(Stream *stream, const Thread *thread, int64_t track, const char *name)
{
	json_int_t order = 2 * (json_int_t)thread->id + (track != thread->tid);
	write_event(stream, "M", "__metadata", "thread_name", thread->pid, track, 0,
	            json_pack("{s{ss}}", "args", "name", name));
	write_event(stream, "M", "__metadata", "thread_sort_index", thread->pid, track, 0,
	            json_pack("{s{sI}}", "args", "sort_index", order));
}

/* A process goes by the name of its main thread, even if that thread is not selected. */
static void name_processes(Stream *stream)
{
	const Timeline *timeline = stream->timeline;
	const Thread *end = timeline->threads + timeline->thread_count;
	g_auto(IdTable) namers = { 0 };
	for (const Thread *thread = timeline->threads; thread < end; thread++)
		if (thread->selected)
			id_table_intern(&namers, thread->pid, 0, thread->id);
	for (const Thread *thread = timeline->threads + 1; thread < end; thread++)
		if (thread->tid == thread->pid && !thread->outside && id_table_find(&namers, thread->pid, 0))
			id_table_set(&namers, thread->pid, 0, thread->id);
	for (const Thread *thread = timeline->threads + 1; thread < end; thread++)
		if (id_table_find(&namers, thread->pid, 0) == thread->id)
			write_event(stream, "M", "__metadata", "process_name", thread->pid, thread->tid, 0,
			            json_pack("{s{ss}}", "args", "name", thread->name));
}

static json_t *describe_span(const Timeline *timeline, const Span *span)
{
	if (!timeline->has_schedule)
		return json_object();
	if (span->state == SPAN_RUNNING)
		return json_pack("{si}", "cpu", span->cpu);

	json_t *arguments = json_object();
	if (span->stack >= STACK_FIRST_FREE && !(span->flags & SPAN_ESTIMATED)) {
		ContextId context = timeline_context(timeline, span->stack);
		context = context_get(timeline->contexts, context)->culprit;
		json_object_set_new(arguments, "function", json_string(context_get(timeline->contexts, context)->name));
	}
	if (span->flags & SPAN_PREEMPTED)
		json_object_set_new(arguments, "reason",
		                    json_string(span->flags & SPAN_THROTTLED ? "CPU quota" : "preempted"));
	if (span->state == SPAN_BLOCKED)
		json_object_set_new(arguments, "waited_for", json_string(state_name(span_state(timeline, span))));
	if (span->state == SPAN_BLOCKED && span_waker(span) && !span_wait(timeline, span)->endless)
		json_object_set_new(arguments, "waker", json_string(timeline->threads[span_waker(span)].name));
	return arguments;
}

/* An arrow from the moment at which `source` made a thread runnable to the moment at which that thread ran. */
static void write_flow(Stream *stream, const char *name, const Thread *source, const Thread *thread, const Span *ready)
{
	const Span *running = ready, *end = thread->spans + thread->span_count;
	while (running < end && running->state == SPAN_RUNNABLE)
		running++;
	if (!source->selected || ready->start_ns < source->start_ns || ready->start_ns >= source->end_ns ||
	    running == end || running->start_ns >= thread->end_ns)
		return;
	if (stream->marks_only) {
		write_event(stream, "i", "state", name, source->pid, source->tid, ready->start_ns,
		            json_pack("{ss s{ss}}", "s", "t", "args", "thread", thread->name));
		return;
	}
	json_int_t id = ++stream->flow_count;
	write_event(stream, "s", "state", name, source->pid, source->tid, ready->start_ns, json_pack("{sI}", "id", id));
	write_event(stream, "f", "state", name, thread->pid, thread->tid, running->start_ns,
	            json_pack("{sI ss}", "id", id, "bp", "e"));
}

static void write_states(Stream *stream, const Thread *thread)
{
	const Timeline *timeline = stream->timeline;
	name_track(stream, thread, thread->tid, thread->name);
	for (const Span *span = thread->spans; span < thread->spans + thread->span_count; span++) {
		bool is_guess = !timeline->has_schedule && span->state != SPAN_RUNNING;
		if (microseconds(span_end_ns(span)) > microseconds(span->start_ns))
			write_event(stream, "X", "state", is_guess ? "not sampled" : span_state_name(span->state),
			            thread->pid, thread->tid, span->start_ns,
			            slice_fields(span->start_ns, span_end_ns(span), describe_span(timeline, span)));
	}
}

static void write_flows(Stream *stream, const Thread *thread)
{
	const Thread *threads = stream->timeline->threads;
	if (thread->creator && thread->span_count && thread->spans->stack == STACK_STARTING &&
	    !(thread->spans->flags & SPAN_BEGAN_EARLIER))
		write_flow(stream, "create", &threads[thread->creator], thread, thread->spans);
	for (const Span *span = thread->spans; span < thread->spans + thread->span_count; span++)
		if (span->state == SPAN_BLOCKED && span->cause == WAKE_THREAD &&
		    !span_wait(stream->timeline, span)->endless)
			write_flow(stream, "wake", &threads[span_waker(span)], thread, span + 1);
}

static void write_threads(Stream *stream, void (*write)(Stream *stream, const Thread *thread))
{
	for (ThreadId id = 1; id < stream->timeline->thread_count; id++)
		if (stream->timeline->threads[id].selected)
			write(stream, &stream->timeline->threads[id]);
}

#if WHYSLOW_LATENCY
static int compare_calls(const void *left, const void *right, void *tree)
{
	const InferredCall *a = left, *b = right;
	return COMPARE(a->start_ns, b->start_ns)
	               ?: COMPARE(context_get(tree, a->context)->depth, context_get(tree, b->context)->depth);
}

/* Callers go first: that is how a reader nests two slices that begin together. */
static void flush_calls(Stream *stream)
{
	if (!stream->calls->len)
		return;
	ContextTree *tree = stream->timeline->contexts;
	const Thread *thread = &stream->timeline->threads[g_array_index(stream->calls, InferredCall, 0).thread];
	g_autofree char *name = g_strconcat(thread->name, " calls", NULL);
	name_track(stream, thread, CALL_TRACKS + thread->id, name);
	g_array_sort_with_data(stream->calls, compare_calls, tree);
	for (guint i = 0; i < stream->calls->len; i++) {
		const InferredCall *call = &g_array_index(stream->calls, InferredCall, i);
		json_t *bounds = json_pack("{sI sI}", "low_ns", (json_int_t)call->sure_ns, "high_ns",
		                           (json_int_t)(call->latest_ns - call->earliest_ns));
		write_event(stream, "X", "call", context_get(tree, call->context)->name, thread->pid,
		            CALL_TRACKS + thread->id, call->start_ns,
		            slice_fields(call->start_ns, call->end_ns, bounds));
	}
	g_array_set_size(stream->calls, 0);
}

static void collect_call(const InferredCall *call, void *data)
{
	Stream *stream = data;
	if (stream->calls->len && g_array_index(stream->calls, InferredCall, 0).thread != call->thread)
		flush_calls(stream);
	if (microseconds(call->end_ns) > microseconds(call->start_ns))
		g_array_append_val(stream->calls, *call);
}

static void write_calls(Stream *stream)
{
	g_autoptr(GArray) calls = stream->calls = g_array_new(FALSE, FALSE, sizeof(InferredCall));
	inference_visit_calls(stream->timeline, collect_call, stream);
	flush_calls(stream);
	stream->calls = NULL;
}
#endif

static void write_executions(Stream *stream, const GArray *executions, const char *otherwise)
{
	for (guint i = 0; i < executions->len; i++) {
		const Execution *execution = &g_array_index(executions, Execution, i);
		const Thread *thread = &stream->timeline->threads[execution->thread];
		const char *name = execution_name(execution) ?: otherwise;
		write_event(stream, "b", "execution", name, thread->pid, thread->tid, execution->start_ns,
		            json_pack("{sI s{sI ss sb}}", "id", (json_int_t)execution->id, "args", "id",
		                      (json_int_t)execution->id, "thread", thread->name, "finished",
		                      !execution->unfinished));
		write_event(stream, "e", "execution", name, thread->pid, thread->tid, execution_end_ns(execution),
		            json_pack("{sI s{}}", "id", (json_int_t)execution->id, "args"));
	}
}

static void write_gaps(Stream *stream)
{
	const Timeline *timeline = stream->timeline;
	for (guint i = 0; i < timeline->gaps->len; i++) {
		const Gap *gap = &g_array_index(timeline->gaps, Gap, i);
		if (gap->end_ns >= timeline->start_ns && gap->start_ns <= timeline->end_ns)
			write_event(stream, "i", "loss", "events lost", 0, 0, MAX(gap->start_ns, timeline->start_ns),
			            json_pack("{ss s{sI}}", "s", "g", "args", "duration_ns",
			                      (json_int_t)(gap->end_ns - gap->start_ns)));
	}
}

static json_t *describe_trace(const Trace *trace, const ExportOptions *options)
{
	json_t *facts = json_pack("{ss ss*}", "version", "whyslow " WHYSLOW_VERSION, "command",
	                          trace_property(trace, PROPERTY_COMMAND));
	json_object_update_new(facts, labels_collect(trace, options, "label."));
	return facts;
}

bool export_chrome(const Timeline *timeline, const ExportOptions *options, FILE *out, G_GNUC_UNUSED GError **error)
{
	g_autoptr(GString) line = g_string_new(NULL);
	Stream stream = { timeline, out, .line = line };
	fputs("{\"traceEvents\":[", out);
	name_processes(&stream);
	/*
	 * DevTools draws an arrow between two events that have exactly its times, in the order of the file. Perfetto
	 * needs the slices before the arrows.
	 */
	stream.marks_only = true;
	write_threads(&stream, write_flows);
	write_threads(&stream, write_states);
	stream.marks_only = false;
	write_threads(&stream, write_flows);
#if WHYSLOW_LATENCY
	if (timeline->has_stacks)
		write_calls(&stream);
#endif
	g_autoptr(Executions) executions = executions_by_default(timeline);
	write_executions(&stream, executions->finished, "execution");
	write_executions(&stream, executions->unfinished, "unfinished execution");
	write_gaps(&stream);

	fputs("\n],\"displayTimeUnit\":\"ns\",\"otherData\":", out);
	write_json(&stream, describe_trace(timeline->trace, options));
	fputs("}\n", out);
	return true;
}
