#include "capture/capture.h"

#include "base/units.h"
#include "capture/goroutines.h"
#include "capture/perf/sideband.h"
#include "capture/perf/unprivileged.h"
#include "capture/privileges.h"
#include "os/clock.h"
#include "os/procfs.h"

#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#define SHORT_ROUND_NS (20 * NS_PER_MS)
/* A round costs two wake-ups with cold caches, which for a calm target is more than all of its stacks. */
#define LONG_ROUND_NS (60 * NS_PER_MS)
/* A little under a second, so that a killed recorder loses less than one. */
#define FLUSH_INTERVAL_NS (900 * NS_PER_MS)

enum {
	SIDEBAND_PAGES = 128,
	UNPRIVILEGED_PAGES = 512,
	COLLECTOR_NICENESS = -10,
	LAST_SWITCH_US = 1000,
	MAX_ATTACH_PASSES = 4,
};

struct Capture {
	const CaptureOptions *options;
	TraceWriter *writer;
	Modules *modules;
	AddressSpaces *spaces;
	Emitter *emitter;
	PerfRings *perf; /* One of these two reports the mappings. */
	MappingHooks *mapping_hooks;
	BpfSource *bpf;
	RingReader *reader;
	GoroutineProbes *goroutines;
	Unprivileged *unprivileged;
	BlindSpots *blind_spots;
	char *shortfall;

	GThread *collector;
	GMutex round_lock; /* Held through a round, and by whoever changes what a round uses. */
	GMutex pause_lock;
	GCond pause_over;
	bool stopping;
	bool hurried;

	Batch *own_batch; /* Events that come from no BPF ring. */
	int64_t last_round_ns;
	int64_t round_ns;
	bool saw_mappings;
	uint64_t losses[LOSS_KIND_COUNT], reported_losses[LOSS_KIND_COUNT];
	GHashTable *reread_pids;
	int64_t reread_since_ns;
};

static void on_perf_record(PerfRecord *record, void *data)
{
	Capture *capture = data;
	capture->saw_mappings = true;
	capture->losses[capture->bpf ? LOSS_MAPPINGS : LOSS_EVENTS] += sideband_apply(capture->spaces, *record);
	blind_spots_see(capture->blind_spots, *record);
	if (capture->unprivileged)
		unprivileged_translate(capture->unprivileged, record, capture->own_batch);
}

static void note_unfollowed_goroutines(Capture *capture, const char *reason)
{
	capture_lock(capture);
	trace_writer_set_property(capture->writer, PROPERTY_LIMITATION "goroutines",
	                          "Goroutines were not followed: %s.", reason);
	capture_unlock(capture);
}

static void on_mapping(int32_t pid, const CodeRegion *region, void *data)
{
	Capture *capture = data;
	const RuntimeBuild *runtime = ((const CodeModule *)region->module)->runtime;
	if (runtime && capture->bpf && runtime_build_hint(runtime))
		bpf_source_hint(capture->bpf, pid, *runtime_build_hint(runtime), region);
	g_autoptr(GError) error = NULL;
	if (capture->goroutines && !goroutine_probes_see_mapping(capture->goroutines, pid, region, &error))
		note_unfollowed_goroutines(capture, error->message);
	if (capture->options->mapped)
		capture->options->mapped(pid, region, capture->options->data);
}

static void report_losses(Capture *capture, int64_t horizon_ns)
{
	if (capture->bpf)
		bpf_source_losses(capture->bpf, capture->losses);
	for (LossKind kind = 0; kind < LOSS_KIND_COUNT; kind++) {
		uint64_t count = MIN(capture->losses[kind] - capture->reported_losses[kind], UINT32_MAX);
		capture->reported_losses[kind] += count;
		if (count)
			batch_add_event(capture->own_batch,
			                (struct raw_event){ .kind = EVENT_LOSS,
			                                    .detail = kind,
			                                    .time_ns = horizon_ns,
			                                    .count = count,
			                                    .value = horizon_ns - capture->last_round_ns });
	}
}

static void report_blind_spots(Capture *capture, int64_t horizon_ns)
{
	if (!blind_spots_poll(capture->blind_spots, horizon_ns))
		return;
	if (capture->bpf && blind_spots_lost_a_process(capture->blind_spots))
		timers_stay_on_cpus(bpf_source_timers(capture->bpf));
	capture_lock(capture);
	blind_spots_write(capture->blind_spots, capture->bpf != NULL, capture->writer);
	capture_unlock(capture);
}

/* Nothing reports mremap, and perf stops reporting after a set-uid exec. /proc fills such holes. */
static void reread_unmapped(Capture *capture, const GPtrArray *batches, int64_t horizon_ns)
{
	if (horizon_ns - capture->reread_since_ns > NS_PER_S) {
		capture->reread_since_ns = horizon_ns;
		g_hash_table_remove_all(capture->reread_pids);
	}
	for (guint i = 0; i < batches->len; i++) {
		const GArray *pids = ((const Batch *)batches->pdata[i])->unmapped_pids;
		for (guint j = 0; j < pids->len; j++) {
			int32_t pid = g_array_index(pids, int32_t, j);
			if (pid && g_hash_table_add(capture->reread_pids, GINT_TO_POINTER(pid)))
				address_spaces_read_live(capture->spaces, pid, horizon_ns);
		}
	}
}

static void read_mappings(Capture *capture, int64_t horizon_ns)
{
	capture->saw_mappings = false;
	if (capture->perf)
		perf_rings_drain(capture->perf, horizon_ns, on_perf_record, capture);
	if (!capture->mapping_hooks)
		return;
	blind_spots_expect_events(capture->blind_spots, timers_are_on_threads(bpf_source_timers(capture->bpf)));
	capture->saw_mappings =
		mapping_hooks_drain(capture->mapping_hooks, horizon_ns, capture->spaces, capture->blind_spots);
	capture->losses[LOSS_MAPPINGS] = mapping_hooks_losses(capture->mapping_hooks);
}

static int64_t short_round_ns(const Capture *capture)
{
	return capture->perf ? MIN(SHORT_ROUND_NS, perf_rings_patience_ns(capture->perf)) : SHORT_ROUND_NS;
}

/* New files must be opened while their processes live, and some callers act on each mapping, sample or flush. */
static int64_t choose_round_ns(const Capture *capture)
{
	const CaptureOptions *options = capture->options;
	bool is_awaited = options->mapped || options->goroutines || options->keep_sample || options->flush_interval_ns;
	return capture->bpf && !capture->saw_mappings && !is_awaited && ring_reader_is_calm(capture->reader)
	               ? LONG_ROUND_NS
	               : short_round_ns(capture);
}

static void run_round(Capture *capture)
{
	GPtrArray *batches = g_ptr_array_new_with_free_func((GDestroyNotify)batch_free);
	g_mutex_lock(&capture->round_lock);
	int64_t horizon_ns = monotonic_ns();
	read_mappings(capture, horizon_ns);
	report_losses(capture, horizon_ns);
	report_blind_spots(capture, horizon_ns);
	if (capture->bpf) {
		ring_reader_drain(capture->reader, horizon_ns, batches);
		bpf_source_adapt(capture->bpf, horizon_ns, emitter_is_behind(capture->emitter), capture->spaces);
	}
	g_ptr_array_add(batches, capture->own_batch);
	capture->own_batch = batch_new();
	reread_unmapped(capture, batches, horizon_ns);
	address_spaces_forget(capture->spaces, horizon_ns);
	capture->last_round_ns = horizon_ns;
	capture->round_ns = choose_round_ns(capture);
	emitter_add_round(capture->emitter, batches, horizon_ns);
	g_mutex_unlock(&capture->round_lock);
}

/* Returns false when it is time to stop. */
static bool pause_between_rounds(Capture *capture)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&capture->pause_lock);
	gint64 until_us =
		g_get_monotonic_time() + (capture->last_round_ns + capture->round_ns - monotonic_ns()) / NS_PER_US;
	while (!capture->stopping && !capture->hurried &&
	       g_cond_wait_until(&capture->pause_over, &capture->pause_lock, until_us))
		;
	capture->hurried = false;
	return !capture->stopping;
}

static void interrupt_pause(Capture *capture, bool *reason)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&capture->pause_lock);
	*reason = true;
	g_cond_signal(&capture->pause_over);
}

void capture_hurry(Capture *capture)
{
	interrupt_pause(capture, &capture->hurried);
}

static void *collect(void *data)
{
	/* A busy target must not starve the rings' only reader. This may be refused, and affects this thread alone. */
	setpriority(PRIO_PROCESS, gettid(), COLLECTOR_NICENESS);
	while (pause_between_rounds(data))
		run_round(data);
	return NULL;
}

static void describe_machine(const CaptureOptions *options, TraceWriter *writer)
{
	struct utsname system;
	uname(&system);
	g_autofree char *model = procfs_cpu_model();
	trace_writer_set_property(writer, PROPERTY_VERSION, WHYSLOW_VERSION);
	trace_writer_set_property(writer, PROPERTY_KERNEL, "%s", system.release);
	trace_writer_set_property(writer, PROPERTY_CPU_MODEL, "%s", model);
	trace_writer_set_property(writer, PROPERTY_CPU_COUNT, "%ld", sysconf(_SC_NPROCESSORS_ONLN));
	trace_writer_set_property(writer, PROPERTY_START_TIME, "%" G_GINT64_FORMAT, g_get_real_time() * NS_PER_US);
	trace_writer_set_property(writer, PROPERTY_SAMPLE_PERIOD, "%" G_GINT64_FORMAT,
	                          NS_PER_S / options->frequency_hz);
}

static bool open_unprivileged(Capture *capture, GError **error)
{
	const CaptureOptions *options = capture->options;
	Walker *walker = walker_new(capture->spaces, options->keep_sample, options->data);
	capture->unprivileged = unprivileged_new(options->frequency_hz, walker, error);
	if (capture->unprivileged)
		capture->perf = perf_rings_new(unprivileged_event(capture->unprivileged), UNPRIVILEGED_PAGES, error);
	return capture->perf != NULL;
}

static bool fall_back(Capture *capture, const GError *refusal, GError **error)
{
	const CaptureOptions *options = capture->options;
	g_autofree char *fix =
		refusal->code == ERROR_PERMISSION ? privileges_fix() : g_strdup("'whyslow doctor' says more.");
	if (refusal->code == ERROR_USAGE)
		return fail_usage(error, "%s", refusal->message);
	if (options->needs_bpf || options->request_names || options->syscall_stacks || options->counters) {
		g_set_error(error, WHYSLOW_ERROR, refusal->code, "%s.\nThese options cannot do without it. %s",
		            refusal->message, fix);
		return false;
	}

	g_autoptr(GError) problem = NULL;
	if (!open_unprivileged(capture, &problem))
		return fail(error, "%s, and the fall-back failed too: %s.\n%s", refusal->message, problem->message,
		            fix);

	const char *missing = unprivileged_has_stacks(capture->unprivileged)
	                              ? "wakers, stacks of waits and time in the kernel"
	                              : "call stacks, wakers and time in the kernel";
	capture->shortfall = g_strdup_printf("%s, so this trace lacks %s.\n%s", refusal->message, missing, fix);
	capture_lock(capture);
	trace_writer_set_property(capture->writer, PROPERTY_LIMITATION "privileges",
	                          "This recording was made without BPF, so it lacks %s. 'whyslow doctor' prints the "
	                          "command that enables them.",
	                          missing);
	capture_unlock(capture);
	return true;
}

static bool open_sources(Capture *capture, GError **error)
{
	const CaptureOptions *options = capture->options;
	g_autoptr(GError) refusal = NULL;
	if (options->avoids_bpf)
		return open_unprivileged(capture, error);
	capture->bpf = bpf_source_new(options, &refusal);
	if (!capture->bpf)
		return fall_back(capture, refusal, error);

	struct perf_event_attr sideband = { .type = PERF_TYPE_SOFTWARE,
		                            .config = PERF_COUNT_SW_DUMMY,
		                            .exclude_kernel = 1 };
	capture->mapping_hooks = bpf_source_mapping_hooks(capture->bpf);
	if (!capture->mapping_hooks && !(capture->perf = perf_rings_new(sideband, SIDEBAND_PAGES, error)))
		return false;
	capture->reader =
		ring_reader_new(bpf_source_memory(capture->bpf), capture->spaces, options->keep_sample, options->data);
	if (options->goroutines)
		capture->goroutines = goroutine_probes_new(bpf_source_goroutine_planter(capture->bpf));
	emitter_use_rings(capture->emitter, bpf_source_memory(capture->bpf));
	capture_lock(capture);
	trace_writer_set_property(capture->writer, PROPERTY_SYSCALLS, "yes");
	trace_writer_set_property(capture->writer, PROPERTY_OBJECTS, "yes");
	if (options->request_names)
		trace_writer_set_property(capture->writer, PROPERTY_REQUEST_NAMES, "yes");
	if (bpf_source_sees_transfers(capture->bpf))
		trace_writer_set_property(capture->writer, PROPERTY_TRANSFERS, "yes");
	else if (options->transfers)
		trace_writer_set_property(
			capture->writer, PROPERTY_LIMITATION "requests",
			"This kernel refused the hooks on sockets, so the trace has no requests. They "
			"need Linux 6.3, or the function tracer (CONFIG_FUNCTION_TRACER).");
	capture_unlock(capture);
	return true;
}

/* Every binary, and at attach every thread on every CPU, takes a descriptor. */
static void raise_file_limit(void)
{
	struct rlimit files;
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
}

Capture *capture_new(const CaptureOptions *options, TraceWriter *writer, GError **error)
{
	g_autoptr(Capture) capture = g_new0(Capture, 1);
	capture->options = options;
	capture->writer = writer;
	capture->modules = modules_new(true);
	capture->spaces = address_spaces_new(capture->modules);
	capture->blind_spots = blind_spots_new(options);
	capture->own_batch = batch_new();
	capture->reread_pids = g_hash_table_new(NULL, NULL);
	g_mutex_init(&capture->round_lock);
	g_mutex_init(&capture->pause_lock);
	g_cond_init(&capture->pause_over);
	address_spaces_watch(capture->spaces, on_mapping, capture);
	raise_file_limit();
	describe_machine(options, writer);

	capture->emitter = emitter_new(writer, capture->modules,
	                               options->flush_interval_ns ? options->flush_interval_ns : FLUSH_INTERVAL_NS,
	                               options->writing);
	if (!open_sources(capture, error))
		return NULL;
	capture->last_round_ns = monotonic_ns();
	capture->round_ns = short_round_ns(capture);
	capture->collector = g_thread_new("whyslow-read", collect, capture);
	return g_steal_pointer(&capture);
}

static bool follow_thread(Capture *capture, int32_t tid, bool from_exec, GError **error)
{
	return (!capture->perf || perf_rings_follow(capture->perf, tid, from_exec, error)) &&
	       (!capture->bpf || bpf_source_follow(capture->bpf, tid, error));
}

static bool follow_mappings(Capture *capture, int32_t pid, GError **error)
{
	return !capture->mapping_hooks || mapping_hooks_follow(capture->mapping_hooks, pid, error);
}

bool capture_follow_launch(Capture *capture, const Launch *launch, GError **error)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&capture->round_lock);
	if (capture->goroutines && !goroutine_probes_await(capture->goroutines, launch->pid, launch->program, error))
		return false;
	return follow_mappings(capture, launch->pid, error) && follow_thread(capture, launch->pid, true, error) &&
	       (!capture->bpf || bpf_source_await_exec(capture->bpf, launch->pidfd, error));
}

static bool follow_process(Capture *capture, int32_t pid, bool must_be_readable, GError **error)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&capture->round_lock);
	/* A process born since we followed its parent has inherited the events. */
	if (address_spaces_view(capture->spaces, pid, 0).space)
		return true;
	if (must_be_readable && !procfs_executable_mappings(pid, NULL, NULL))
		return fail(error, "cannot read the mappings of process %d. %s", pid,
		            geteuid() == 0
		                    ? "Root needs CAP_SYS_PTRACE for that, and a security module may forbid it"
		                    : "If it belongs to another user, run whyslow with sudo or give it CAP_SYS_PTRACE");

	if (!follow_mappings(capture, pid, error))
		return false;
	g_autoptr(GArray) threads = procfs_threads(pid);
	for (guint i = 0; i < threads->len; i++) {
		int32_t tid = g_array_index(threads, int32_t, i);
		int64_t now_ns = monotonic_ns();
		if (!follow_thread(capture, tid, false, error))
			return false;
		if (capture->unprivileged)
			unprivileged_adopt(capture->unprivileged, pid, tid, now_ns, capture->own_batch);
	}
	address_spaces_read_live(capture->spaces, pid, 0);
	return true;
}

bool capture_attach(Capture *capture, int32_t pid, GError **error)
{
	g_autoptr(GHashTable) attached = g_hash_table_new(NULL, NULL);
	/* A process that we have not reached yet may fork. The passes end when one finds nobody new. */
	for (guint pass = 0, before = G_MAXUINT; pass < MAX_ATTACH_PASSES && before != g_hash_table_size(attached);
	     pass++) {
		before = g_hash_table_size(attached);
		g_autoptr(GArray) family = procfs_family(pid);
		if (pass)
			run_round(capture);
		for (guint i = 0; i < family->len; i++) {
			int32_t member = g_array_index(family, int32_t, i);
			if (g_hash_table_add(attached, GINT_TO_POINTER(member)) &&
			    (!follow_process(capture, member, member == pid, error) ||
			     (capture->bpf && !bpf_source_adopt(capture->bpf, member, error))))
				return false;
		}
	}
	return true;
}

bool capture_follows(Capture *capture, int32_t pid)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&capture->round_lock);
	return address_spaces_view(capture->spaces, pid, 0).space != NULL;
}

void capture_catch_up(Capture *capture)
{
	run_round(capture);
}

static void stop_collector(Capture *capture)
{
	interrupt_pause(capture, &capture->stopping);
	g_clear_pointer(&capture->collector, g_thread_join);
}

void capture_stop(Capture *capture)
{
	if (!capture->collector)
		return;
	/* A process is reported dead just before its last switch. */
	g_usleep(LAST_SWITCH_US);
	if (capture->bpf)
		bpf_source_take_sleepers(capture->bpf);
	stop_collector(capture);
	run_round(capture);
	g_clear_pointer(&capture->goroutines, goroutine_probes_free);
	capture->mapping_hooks = NULL;
	if (capture->bpf)
		bpf_source_detach(capture->bpf);
	g_clear_pointer(&capture->perf, perf_rings_free);
	emitter_stop(capture->emitter);
}

void capture_free(Capture *capture)
{
	stop_collector(capture);
	g_clear_pointer(&capture->emitter, emitter_free);
	g_clear_pointer(&capture->reader, ring_reader_free);
	g_clear_pointer(&capture->goroutines, goroutine_probes_free);
	g_clear_pointer(&capture->bpf, bpf_source_free);
	g_clear_pointer(&capture->perf, perf_rings_free);
	g_clear_pointer(&capture->unprivileged, unprivileged_free);
	address_spaces_free(capture->spaces);
	modules_free(capture->modules);
	blind_spots_free(capture->blind_spots);
	batch_free(capture->own_batch);
	g_hash_table_unref(capture->reread_pids);
	g_mutex_clear(&capture->round_lock);
	g_mutex_clear(&capture->pause_lock);
	g_cond_clear(&capture->pause_over);
	g_free(capture->shortfall);
	g_free(capture);
}

const char *capture_shortfall(const Capture *capture)
{
	return capture->shortfall;
}

BlindSpots *capture_blind_spots(const Capture *capture)
{
	return capture->blind_spots;
}

FrameWriter *capture_lock(Capture *capture)
{
	return emitter_lock(capture->emitter);
}

void capture_unlock(Capture *capture)
{
	emitter_unlock(capture->emitter);
}

Modules *capture_modules(const Capture *capture)
{
	return capture->modules;
}

BpfSource *capture_bpf(const Capture *capture)
{
	return capture->bpf;
}
