#include "record/recording.h"

#include "base/units.h"
#include "capture/target/target.h"
#include "os/clock.h"
#include "record/counters.h"
#include "record/markers/markers.h"

struct Recording {
	RecordOptions options;
	Target *target;
	OutputFile *output;
	Flight *flight;
	TraceWriter *writer;
	Capture *capture;
	Markers *markers;
};

static void on_event(const Event *event, void *recording)
{
	flight_see_event(((Recording *)recording)->flight, event);
}

static TraceCopier *on_flush(int64_t time_ns, bool renews, void *recording)
{
	return flight_see_flush(((Recording *)recording)->flight, time_ns, renews);
}

static void on_write_failure(G_GNUC_UNUSED const GError *error, void *recording)
{
	target_wake(((Recording *)recording)->target);
}

static bool open_writer(Recording *recording, GError **error)
{
	RecordOptions *options = &recording->options;
	recording->output = output_file_open(options->output, OUTPUT_TRACE, error);
	if (!recording->output)
		return false;
	options->capture.writing = (EmitterHooks){ .failed = on_write_failure, .data = recording };
	if (options->window_ns) {
		recording->flight =
			flight_new(dumps_new(g_steal_pointer(&recording->output), options->keep), options->window_ns,
		                   options->trigger_ns, !options->execution && !options->begin, options->notify);
		options->capture.needs_bpf |= options->trigger_ns != 0;
		recording->writer = flight_writer(recording->flight);
		recording->target->takes_user_signal = true;
		options->capture.flush_interval_ns = flight_flush_interval_ns(recording->flight);
		options->capture.writing.memory_ns = flight_memory_ns(recording->flight);
		options->capture.writing.event = on_event;
		options->capture.writing.flushed = on_flush;
	} else {
		recording->writer = trace_writer_new(recording->output->fd);
	}

	trace_writer_set_property(recording->writer, PROPERTY_PRODUCER, "record");
	if (options->capture.counters)
		counters_describe(options->capture.counters, recording->writer);
	for (const char *const *label = options->labels; label && *label; label++) {
		const char *equals = strchr(*label, '=');
		g_autofree char *key = g_strdup_printf("label.%.*s", (int)(equals - *label), *label);
		trace_writer_set_property(recording->writer, key, "%s", equals + 1);
	}
	return true;
}

static bool open_markers(Recording *recording, GError **error)
{
	RecordOptions *options = &recording->options;
	if (!options->execution && !options->begin)
		return true;
	MarkerRequest request = { options->execution, options->begin,   options->end,
		                  options->key,       options->command, options->notify };
	recording->markers = markers_new(&request, error);
	options->capture.needs_bpf = true;
	options->capture.mapped = markers_see_mapping;
	options->capture.data = recording->markers;
	return recording->markers != NULL;
}

static bool prepare(Recording *recording, GError **error)
{
	RecordOptions *options = &recording->options;
	recording->target = options->command ? target_launch(options->command, options->as_root, error)
	                                     : target_attach((const int32_t *)options->pids->data, options->pids->len,
	                                                     options->cgroups, error);
	if (!recording->target || !open_writer(recording, error) || !open_markers(recording, error))
		return false;
	recording->capture = capture_new(&options->capture, recording->writer, error);
	if (!recording->capture)
		return false;
	return !recording->markers ||
	       markers_start(recording->markers, recording->capture, recording->target, recording->writer, error);
}

bool recording_rehearse(const RecordOptions *options, GError **error)
{
	Recording *recording = g_new0(Recording, 1);
	recording->options = *options;
	sigset_t usual_mask;
	sigprocmask(SIG_SETMASK, NULL, &usual_mask);
	bool works = prepare(recording, error) &&
	             capture_follow_launch(recording->capture, recording->target->launch, error);
	recording_free(recording);
	sigprocmask(SIG_SETMASK, &usual_mask, NULL);
	return works;
}

static bool start(Recording *recording, GError **error)
{
	if (!prepare(recording, error))
		return false;
	if (capture_shortfall(recording->capture))
		recording->options.notify(true, capture_shortfall(recording->capture));
	return target_start(recording->target, recording->capture, recording->writer, error);
}

Recording *recording_start(const RecordOptions *options, int *status, GError **error)
{
	g_autoptr(Recording) recording = g_new0(Recording, 1);
	recording->options = *options;
	if (start(recording, error))
		return g_steal_pointer(&recording);
	*status = recording->target && recording->target->launch ? recording->target->launch->status : 1;
	return NULL;
}

static TargetNews wait_for_end(Recording *recording)
{
	int64_t deadline_ns = recording->options.duration_ns ? monotonic_ns() + recording->options.duration_ns : 0;
	TargetNews news;
	while ((news = target_wait(recording->target, recording->capture, deadline_ns)) == TARGET_USER_SIGNAL)
		flight_request(recording->flight);
	return news;
}

const char *recording_run(Recording *recording, GError **error)
{
	bool published = !recording->output || output_file_publish(recording->output, error);
	bool has_ended = published && wait_for_end(recording) == TARGET_ENDED;
	capture_stop(recording->capture);
	if (recording->markers)
		markers_stop(recording->markers, recording->writer);
	if (has_ended) {
		target_reap(recording->target, recording->writer);
		blind_spots_write_survivors(capture_blind_spots(recording->capture), recording->writer);
	}
	g_autofree char *blind_spots = blind_spots_describe(capture_blind_spots(recording->capture));
	if (*blind_spots && !recording->options.summary_follows)
		recording->options.notify(true, blind_spots);

	const char *path = NULL;
	if (recording->flight)
		path = flight_finish(recording->flight, error);
	else if (published && trace_writer_finish(recording->writer, error))
		path = recording->options.output;
	g_clear_pointer(&recording->markers, markers_free);
	g_clear_pointer(&recording->capture, capture_free);
	return path;
}

bool recording_is_on_disk(const Recording *recording)
{
	return recording->output && !recording->output->temporary_path;
}

bool recording_target_lives(const Recording *recording)
{
	return target_lives(recording->target);
}

int recording_wait(Recording *recording)
{
	return target_await_status(recording->target);
}

void recording_free(Recording *recording)
{
	if (recording->capture)
		capture_stop(recording->capture);
	g_clear_pointer(&recording->markers, markers_free);
	g_clear_pointer(&recording->capture, capture_free);
	if (recording->flight)
		flight_free(recording->flight);
	else if (recording->writer)
		trace_writer_free(recording->writer);
	g_clear_pointer(&recording->output, output_file_free);
	g_clear_pointer(&recording->target, target_free);
	g_free(recording);
}
