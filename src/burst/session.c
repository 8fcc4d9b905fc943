#include "burst/session.h"

#include "base/units.h"
#include "burst/controller.h"
#include "burst/edge_log.h"
#include "capture/target/target.h"
#include "os/clock.h"
#include "os/output_file.h"

#include <stdatomic.h>

struct BurstSession {
	BurstOptions options;
	CaptureOptions capture_options;
	Target *target;
	OutputFile *output;
	TraceWriter *writer;
	Capture *capture;
	FrameWriter *frames; /* Usable under capture_lock(). */
	BurstModules *modules;
	EdgeLog *log;
	_Atomic(Controller *) controller;
};

static bool on_sample(int32_t pid, uint64_t address, void *data)
{
	Controller *controller = ((BurstSession *)data)->controller;
	return !controller || controller_note_sample(controller, pid, address);
}

static void on_write_failure(G_GNUC_UNUSED const GError *error, void *session)
{
	target_wake(((BurstSession *)session)->target);
}

static NamedModule name_module(const BurstModule *module, void *data)
{
	BurstSession *session = data;
	ModuleKind kind = module->is_program ? MODULE_PROGRAM : module->inode ? MODULE_LIBRARY : MODULE_VDSO;
	const CodeModule *shared = modules_adopt(capture_modules(session->capture), module->binary, kind);
	return (NamedModule){ frames_module(session->frames, shared),
		              frames_symbolizer(session->frames, shared) ?: module->symbolizer };
}

static void on_burst(const BurstCounts *counts, void *data)
{
	BurstSession *session = data;
	EdgeBatch batch = { .tid = counts->tid, .time_ns = counts->time_ns, .scale = counts->scale };
	session->frames = capture_lock(session->capture);
	edge_log_add(session->log, session->writer, &batch, counts->edges, counts->edge_count);
	capture_unlock(session->capture);
}

static void on_refusal(pid_t pid, const char *reason, void *session)
{
	g_autofree char *message = g_strdup_printf("a thread of process %d runs without bursts: %s", pid, reason);
	((BurstSession *)session)->options.warn(message);
}

static int compare_hotness(gconstpointer left, gconstpointer right)
{
	return COMPARE(((const Edge *)right)->estimate, ((const Edge *)left)->estimate);
}

static bool expect_earlier_code(BurstModules *modules, const char *path, GError **error)
{
	g_autoptr(Trace) trace = trace_open(path, error);
	g_autoptr(EdgeSet) set = trace ? edges_read(trace, NULL, NULL, error) : NULL;
	if (!set)
		return false;
	g_array_sort(set->edges, compare_hotness);
	g_auto(IdTable) functions = { 0 };
	for (guint i = 0; i < set->edges->len; i++) {
		const Edge *edge = &g_array_index(set->edges, Edge, i);
		const Frame *frame = trace_frame(trace, trace_find_frame(trace, edge->from_module, edge->from));
		if (id_table_intern(&functions, edge->from_module, frame->function_start, i + 1) == i + 1)
			burst_modules_expect(modules, trace_module(trace, edge->from_module)->build_id, edge->from);
	}
	/* A trace from `record` has only these. */
	for (FrameId id = 1; id < trace->frames->len; id++) {
		const Frame *frame = trace_frame(trace, id);
		if (id_table_intern(&functions, frame->module, frame->function_start, UINT32_MAX - id) ==
		    UINT32_MAX - id)
			burst_modules_expect(modules, trace_module(trace, frame->module)->build_id, frame->address);
	}
	return true;
}

static bool start_capture(BurstSession *session, GError **error)
{
	const BurstOptions *options = &session->options;
	session->output = output_file_open(options->output, OUTPUT_TRACE, error);
	if (!session->output)
		return false;
	session->writer = trace_writer_new(session->output->fd);
	trace_writer_set_property(session->writer, PROPERTY_PRODUCER, "burst");
	trace_writer_set_property(
		session->writer, PROPERTY_LIMITATION "bursts",
		"This trace was made by 'whyslow burst', so it has no stacks of waits, and its threads "
		"stop briefly at each burst. 'whyslow record' explains waiting.");
	session->capture_options = (CaptureOptions){
		.frequency_hz = options->frequency_hz,
		.needs_bpf = true,
		.keep_sample = on_sample,
		.data = session,
		.writing = { .failed = on_write_failure, .data = session },
	};
	session->capture = capture_new(&session->capture_options, session->writer, error);
	return session->capture != NULL;
}

static bool start_controller(BurstSession *session, GError **error)
{
	const BurstOptions *options = &session->options;
	ControllerOptions controlling = {
		.pid = session->target->pid,
		.is_attached = !options->command,
		.burst_ns = options->burst_ns,
		.period_ns = options->period_ns,
		.budget = options->budget,
		.prefill = options->prefill,
		.source = capture_bpf(session->capture),
		.modules = session->modules,
		.on_burst = on_burst,
		.on_refusal = on_refusal,
		.data = session,
	};
	session->controller = controller_start(&controlling, error);
	return session->controller != NULL;
}

static bool start(BurstSession *session, GError **error)
{
	const BurstOptions *options = &session->options;
	if (options->earlier_trace && !expect_earlier_code(session->modules, options->earlier_trace, error))
		return false;
	session->target = options->command ? target_launch(options->command, options->as_root, error)
	                                   : target_attach(&options->pid, 1, NULL, error);
	return session->target && (options->command || controller_can_attach(session->target->pid, error)) &&
	       start_capture(session, error) && start_controller(session, error) &&
	       target_start(session->target, session->capture, session->writer, error);
}

BurstSession *burst_session_start(const BurstOptions *options, int *status, GError **error)
{
	g_autoptr(BurstSession) session = g_new0(BurstSession, 1);
	session->options = *options;
	session->modules = burst_modules_new();
	session->log = edge_log_new(session->modules, name_module, session);
	if (start(session, error))
		return g_steal_pointer(&session);
	*status = session->target && session->target->launch ? session->target->launch->status : 1;
	return NULL;
}

bool burst_session_run(BurstSession *session, BurstTotals *totals, GError **error)
{
	int64_t deadline_ns = session->options.duration_ns ? monotonic_ns() + session->options.duration_ns : 0;
	bool is_published = output_file_publish(session->output, error);
	bool has_ended = is_published && target_wait(session->target, session->capture, deadline_ns) == TARGET_ENDED;
	*totals = controller_stop(session->controller);
	capture_stop(session->capture);
	if (has_ended)
		target_reap(session->target, session->writer);

	burst_totals_write(session->writer, totals);
	edge_log_finish(session->log, session->writer);
	return is_published && trace_writer_finish(session->writer, error);
}

bool burst_session_target_lives(const BurstSession *session)
{
	return target_lives(session->target);
}

int burst_session_wait(BurstSession *session)
{
	return target_await_status(session->target);
}

void burst_session_free(BurstSession *session)
{
	if (session->controller)
		controller_stop(session->controller);
	if (session->capture)
		capture_stop(session->capture);
	if (session->controller)
		controller_free(session->controller);
	edge_log_free(session->log);
	g_clear_pointer(&session->capture, capture_free);
	burst_modules_free(session->modules);
	g_clear_pointer(&session->writer, trace_writer_free);
	g_clear_pointer(&session->output, output_file_free);
	g_clear_pointer(&session->target, target_free);
	g_free(session);
}
