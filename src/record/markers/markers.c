#include "record/markers/markers.h"

#include "base/text.h"
#include "base/units.h"
#include "os/clock.h"
#include "os/procfs.h"
#include "record/markers/survey.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#define TIDY_NS (100 * NS_PER_MS)
#define ATTACHING_NS (500 * NS_PER_MS) /* Until they are adopted, the target's threads look like strangers. */
#define LOADING_NS (10 * NS_PER_MS)    /* After an exec, libraries are being mapped. */
#define LEAST_HOT_NS (10 * NS_PER_MS)

enum {
	HOT_PERCENT = 10,
	PLANTER_NICENESS = -10,
};

typedef struct {
	int32_t pid;
	CodeRegion region;
} Sighting;

struct Markers {
	MarkerRequest request;
	MarkerPoints points;
	Capture *capture;
	TraceWriter *writer;
	MarkerHooks *hooks;
	MarkedFiles *files;
	Coverage *coverage;
	GHashTable *by_module; /* CodeModule to MarkedFile or NULL. */
	GHashTable *warned;    /* Topics. */
	int64_t started_ns;
	int64_t loading_until_ns;

	GThread *worker; /* While it runs, all of the above is its own. */
	GAsyncQueue *sightings;
	int wake_fd;
	gint stopping;
};

static void warn(const char *topic, const char *sentence, void *data)
{
	Markers *markers = data;
	g_autofree char *key = g_strconcat(PROPERTY_LIMITATION "marker_", topic, NULL);
	g_autofree char *clean = text_clean(sentence, -1);
	if (g_hash_table_add(markers->warned, g_strdup(topic)))
		markers->request.notify(true, clean);
	capture_lock(markers->capture);
	trace_writer_set_property(markers->writer, key, "%s", clean);
	capture_unlock(markers->capture);
}

G_GNUC_PRINTF(3, 4) static void warn_once(Markers *markers, const char *topic, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *sentence = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	if (!g_hash_table_contains(markers->warned, topic))
		warn(topic, sentence, markers);
}

Markers *markers_new(const MarkerRequest *request, GError **error)
{
	Markers *markers = g_new(Markers, 1);
	*markers = (Markers){ .request = *request,
		              .files = marked_files_new(&markers->points, warn, markers),
		              .by_module = g_hash_table_new(NULL, NULL),
		              .warned = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		              .sightings = g_async_queue_new_full(g_free),
		              .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) };
	if (marker_points_parse(&markers->points, request->execution, request->begin, request->end, error) &&
	    (!request->key || marker_points_set_key(&markers->points, request->key, error)))
		return markers;
	markers_free(markers);
	return NULL;
}

static void stop_planting(Markers *markers)
{
	g_atomic_int_set(&markers->stopping, true);
	eventfd_write(markers->wake_fd, 1);
	g_clear_pointer(&markers->worker, g_thread_join);
	g_clear_pointer(&markers->coverage, coverage_free);
}

void markers_free(Markers *markers)
{
	stop_planting(markers);
	g_clear_pointer(&markers->hooks, marker_hooks_free);
	marked_files_free(markers->files);
	marker_points_clear(&markers->points);
	g_hash_table_unref(markers->by_module);
	g_hash_table_unref(markers->warned);
	g_async_queue_unref(markers->sightings);
	close(markers->wake_fd);
	g_free(markers);
}

static bool has_uprobes(const Markers *markers)
{
	return markers->points.at[0].name || markers->points.at[1].name;
}

static void warn_of_delay(Markers *markers, const MarkedFile *file, int32_t pid)
{
	warn_once(markers, "late",
	          "Process %d had %s for some milliseconds before the markers were planted there, so its first "
	          "executions may be missing.",
	          pid, binary_path(file->binary));
}

static void plant_while_running(Markers *markers, int32_t pid)
{
	g_autoptr(GError) error = NULL;
	const MarkedFile *late = NULL;
	if (!coverage_plant(markers->coverage, pid, &late, &error))
		warn_once(markers, "refused", "Some executions are not marked: %s.", error->message);
	else if (late)
		warn_of_delay(markers, late, pid);
}

static void take_sightings(Markers *markers)
{
	for (Sighting *next; (next = g_async_queue_try_pop(markers->sightings));) {
		g_autofree Sighting *sighting = next;
		CodeModule *module = sighting->region.module;
		void *file = NULL;
		if (!g_hash_table_lookup_extended(markers->by_module, module, NULL, &file)) {
			const MarkerPoint *missing = marked_files_missing(markers->files);
			file = marked_files_add_mapped(markers->files, sighting->pid,
			                               (Range){ sighting->region.start, sighting->region.end },
			                               module->path, module->root_fd);
			g_hash_table_insert(markers->by_module, module, file);
			if (missing != marked_files_missing(markers->files))
				warn_of_delay(markers, file, sighting->pid);
		}
		coverage_add(markers->coverage, sighting->pid, file);
		plant_while_running(markers, sighting->pid);
	}
}

static void on_notice(const struct marker_notice *notice, void *data)
{
	Markers *markers = data;
	if (notice->return_address) {
		survey_caller((Survey){ markers->files, markers->coverage, (int32_t)notice->pid }, notice);
		plant_while_running(markers, (int32_t)notice->pid);
	} else if (*markers->hooks->wants_forks || marked_files_missing(markers->files)) {
		markers->loading_until_ns = monotonic_ns() + LOADING_NS;
		capture_hurry(markers->capture);
	}
}

static bool distorts(int64_t cost_ns, int64_t whole_ns)
{
	return cost_ns >= LEAST_HOT_NS && cost_ns * 100 >= whole_ns * HOT_PERCENT;
}

static void check_heat(Markers *markers)
{
	MarkerCosts costs = marker_hooks_costs(markers->hooks);
	if (costs.nested_calls >= costs.outer_calls && distorts(costs.nested_ns, costs.outer_calls_ns))
		warn_once(markers, "recursive",
		          "The marked function is recursive, and the probes of its inner calls make the executions "
		          "longer: there are %s for each outermost call, at some microseconds each. Mark its caller.",
		          format_count(costs.nested_calls / MAX(costs.outer_calls, 1)).text);
	else if (distorts(costs.busiest_ns, costs.busiest_span_ns))
		warn_once(markers, "hot",
		          "The markers are so hot that they distort the run: one CPU hit their probes %s times a "
		          "second, at some microseconds each. Mark something that happens less often.",
		          format_count(costs.busiest_hits * NS_PER_S / MAX(costs.busiest_span_ns, 1)).text);
}

static void check_room(Markers *markers)
{
	uint64_t lost = marker_hooks_costs(markers->hooks).unfollowed_calls;
	if (lost)
		warn_once(markers, "overflow",
		          "The recorder lost %s call%s, for want of room: it follows at most %s that are open at once.",
		          format_count(lost).text, plural(lost), format_count(MAX_GOROUTINE_CALLS).text);
}

static void tidy(Markers *markers, int64_t now_ns)
{
	g_autoptr(GError) error = NULL;
	if (!markers->request.command && now_ns - markers->started_ns < ATTACHING_NS)
		memset((void *)markers->hooks->has_stranger, 0, MAX_MARKED_FILES);
	if (!coverage_tidy(markers->coverage, &error))
		warn_once(markers, "refused", "Some executions are not marked: %s.", error->message);
	/* A start-up burst is no heat, so the verdict waits. */
	if (now_ns - markers->started_ns > NS_PER_S * 5)
		check_heat(markers);
}

static void *follow_target(void *data)
{
	Markers *markers = data;
	setpriority(PRIO_PROCESS, gettid(), PLANTER_NICENESS);
	struct pollfd watched[] = { { markers->wake_fd, POLLIN, 0 },
		                    { ring_buffer__epoll_fd(markers->hooks->notices), POLLIN, 0 } };
	for (int64_t tidied_ns = 0; !g_atomic_int_get(&markers->stopping);) {
		bool is_loading = monotonic_ns() < markers->loading_until_ns;
		if (poll(watched, G_N_ELEMENTS(watched), is_loading ? 1 : TIDY_NS / NS_PER_MS) == 0 && is_loading)
			capture_hurry(markers->capture);
		eventfd_read(markers->wake_fd, &(eventfd_t){ 0 });
		ring_buffer__consume(markers->hooks->notices);
		take_sightings(markers);
		int64_t now_ns = monotonic_ns();
		if (now_ns - tidied_ns >= TIDY_NS) {
			tidy(markers, now_ns);
			tidied_ns = now_ns;
		}
	}
	take_sightings(markers);
	return NULL;
}

void markers_see_mapping(int32_t pid, const CodeRegion *region, void *data)
{
	Markers *markers = data;
	const CodeModule *module = region->module;
	if (!has_uprobes(markers) || !module->binary || module->kind == MODULE_VDSO)
		return;
	g_async_queue_push(markers->sightings, g_memdup2(&(Sighting){ pid, *region }, sizeof(Sighting)));
	eventfd_write(markers->wake_fd, 1);
}

static bool check_points(Markers *markers, bool is_closed, GError **error)
{
	const MarkerPoint *point = marked_files_missing(markers->files);
	g_autofree char *program =
		markers->request.command ? g_find_program_in_path(markers->request.command[0]) : NULL;
	/* If there is no such program, the launch will say so. */
	if (!point || (markers->request.command && !program))
		return true;
	g_autofree char *advice = marked_files_advice(markers->files, point);
	g_autofree char *clean = text_clean(advice, -1);
	if (is_closed)
		return fail_usage(error, "%s is not in the program or its libraries.%s", point->text, clean);
	g_autofree char *note = g_strdup_printf(
		"%s is not in the program or its libraries; waiting for a child or a plug-in that has it.%s",
		point->text, clean);
	markers->request.notify(true, note);
	return true;
}

static bool plant_first(Markers *markers, const Target *target, GError **error)
{
	g_autoptr(GArray) family = target_processes(target);
	Survey survey = { markers->files, markers->coverage, target->pid };
	if (!survey_named_files(survey, &markers->points, error))
		return false;
	bool is_closed =
		target->launch ? survey_command(survey, markers->request.command) : survey_processes(survey, family);
	if (!check_points(markers, is_closed, error))
		return false;
	marked_files_check_inlining(markers->files);
	const MarkedFile *late = NULL;
	for (guint i = 0; i < family->len; i++)
		if (!coverage_plant(markers->coverage, g_array_index(family, int32_t, i), &late, error))
			return false;
	return true;
}

bool markers_start(Markers *markers, Capture *capture, const Target *target, TraceWriter *writer, GError **error)
{
	markers->capture = capture;
	markers->writer = writer;
	markers->hooks = marker_hooks_new(capture_bpf(capture), &markers->points, on_notice, markers, error);
	if (!markers->hooks)
		return false;
	capture_lock(capture);
	trace_writer_set_property(writer, PROPERTY_MARKERS, "%s", markers->points.description);
	if (markers->request.key)
		trace_writer_set_property(writer, PROPERTY_MARKER_KEY, "%s", markers->request.key);
	capture_unlock(capture);
	if (!has_uprobes(markers))
		return true;

	markers->coverage = coverage_new(markers->hooks, target);
	if (!plant_first(markers, target, error))
		return false;
	markers->started_ns = monotonic_ns();
	markers->worker = g_thread_new("whyslow-mark", follow_target, markers);
	return true;
}

void markers_stop(Markers *markers, G_GNUC_UNUSED TraceWriter *writer)
{
	stop_planting(markers);
	check_heat(markers);
	check_room(markers);
	marked_files_check_inlining(markers->files);
	const MarkerPoint *point = marked_files_missing(markers->files);
	if (!point)
		return;
	g_autofree char *advice = marked_files_advice(markers->files, point);
	warn_once(markers, "missing", "%s never appeared: no program or library that the target ran has it.%s",
	          point->text, advice);
}
