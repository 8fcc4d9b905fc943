#include "capture/perf/timers.h"

#include "base/units.h"
#include "capture/perf/counter.h"
#include "capture/perf/perf_rings.h"
#include "os/clock.h"
#include "os/procfs.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
	MANY_CPUS = 8,
	/* Switches for each second of CPU time. Reprogramming the timer costs a few microseconds at each. */
	CALM_SWITCH_RATE = 1000,
	TOLERANCE_ONCE_MOVED = 4,
};

/* Of one CPU. With few CPUs there are few other tasks to spare, so only a target that is idle is worth the move. */
#define IDLE_SHARE 0.003

typedef enum {
	ON_CPUS,
	READY_ON_THREADS,
	ON_THREADS,
} Place;

struct Timers {
	const CaptureOptions *options;
	struct perf_event_attr clock;
	int timer_program;
	int counter_programs[RAW_MAX_COUNTERS];
	GArray *per_cpu, *per_thread, *counters; /* Descriptors. */
	bool adapts;
	Place place;
	int64_t judged_ns;
	TargetCounts judged;
};

static void close_entry(void *fd)
{
	close(*(int *)fd);
}

static GArray *descriptors_new(void)
{
	GArray *fds = g_array_new(FALSE, FALSE, sizeof(int));
	g_array_set_clear_func(fds, close_entry);
	return fds;
}

/* A thread that has gone, or a CPU that is offline, is no error. */
static bool add_event(GArray *fds, struct perf_event_attr attr, int32_t tid, int cpu, int program, bool enabled)
{
	attr.disabled = 1;
	attr.inherit = tid != -1;
	attr.sample_type |= PERF_SAMPLE_PERIOD | (attr.precise_ip ? PERF_SAMPLE_CALLCHAIN : 0);
	int fd = perf_open(&attr, tid, cpu);
	if (fd < 0)
		return errno == ESRCH || (errno == ENODEV && cpu >= 0);
	g_array_append_val(fds, fd);
	return ioctl(fd, PERF_EVENT_IOC_SET_BPF, program) == 0 &&
	       (!enabled || ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) == 0);
}

Timers *timers_new(const CaptureOptions *options, int timer_program, const int *counter_programs, GError **error)
{
	Timers *timers = g_new(Timers, 1);
	int cpu_count = libbpf_num_possible_cpus();
	*timers = (Timers){
		.options = options,
		.clock = { .type = PERF_TYPE_SOFTWARE,
		           .config = PERF_COUNT_SW_CPU_CLOCK,
		           .exclude_idle = 1,
		           .sample_period = NS_PER_S / options->frequency_hz },
		.timer_program = timer_program,
		.per_cpu = descriptors_new(),
		.per_thread = descriptors_new(),
		.counters = descriptors_new(),
		.adapts = options->timer == TIMER_AUTO,
		.place = options->timer == TIMER_PER_THREAD ? ON_THREADS : ON_CPUS,
		.judged_ns = monotonic_ns(),
	};
	memcpy(timers->counter_programs, counter_programs, sizeof timers->counter_programs);
	for (int cpu = 0; cpu < cpu_count && timers->place == ON_CPUS; cpu++) {
		if (!add_event(timers->per_cpu, timers->clock, -1, cpu, timer_program, true)) {
			fail_errno(error, "cannot start the sampling timer on CPU %d", cpu);
			timers_free(timers);
			return NULL;
		}
	}
	return timers;
}

void timers_free(Timers *timers)
{
	g_array_unref(timers->per_cpu);
	g_array_unref(timers->per_thread);
	g_array_unref(timers->counters);
	g_free(timers);
}

bool timers_follow(Timers *timers, int32_t tid, GError **error)
{
	if (timers->place != ON_CPUS &&
	    !add_event(timers->per_thread, timers->clock, tid, -1, timers->timer_program, timers->place == ON_THREADS))
		return fail_errno(error, "cannot start the sampling timer on thread %d", tid);
	for (guint i = 0; timers->options->counters && i < timers->options->counters->len; i++) {
		const Counter *counter = &g_array_index(timers->options->counters, Counter, i);
		for (unsigned pmu = 0; pmu < counter->pmu_count; pmu++)
			if (!add_event(timers->counters, counter->attrs[pmu], tid, -1, timers->counter_programs[i],
			               true))
				return fail_errno(error, "cannot sample %s on thread %d", counter->name, tid);
	}
	return true;
}

static void set_enabled(const GArray *fds, bool enabled)
{
	for (guint i = 0; i < fds->len; i++)
		ioctl(g_array_index(fds, int, i), enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

bool timers_are_on_threads(const Timers *timers)
{
	return timers->per_thread->len || timers->counters->len;
}

/* Even a timer that is off is switched with its thread, so those on threads exist only while they are wanted. */
static void move_to_cpus(Timers *timers)
{
	if (timers->place == ON_THREADS)
		set_enabled(timers->per_cpu, true);
	g_array_set_size(timers->per_thread, 0);
	timers->place = ON_CPUS;
}

static void prepare_threads(Timers *timers, const AddressSpaces *spaces)
{
	g_autoptr(GArray) pids = address_spaces_pids(spaces);
	bool is_ready = true;
	for (guint i = 0; i < pids->len; i++) {
		g_autoptr(GArray) tids = procfs_threads(g_array_index(pids, int32_t, i));
		for (guint j = 0; j < tids->len && is_ready; j++)
			is_ready = add_event(timers->per_thread, timers->clock, g_array_index(tids, int32_t, j), -1,
			                     timers->timer_program, false);
	}
	timers->place = READY_ON_THREADS;
	timers->adapts = is_ready;
	if (!is_ready || !timers->per_thread->len)
		move_to_cpus(timers);
}

static void move_to_threads(Timers *timers)
{
	set_enabled(timers->per_thread, true);
	set_enabled(timers->per_cpu, false);
	timers->place = ON_THREADS;
}

void timers_stay_on_cpus(Timers *timers)
{
	if (timers->adapts)
		move_to_cpus(timers);
	timers->adapts = false;
}

/* Judges what the target has done since the last judgement, as if that were at least a second ago. */
static bool suits_threads(const Timers *timers, int64_t now_ns, TargetCounts counts)
{
	double tolerance = timers->place == ON_CPUS ? 1 : TOLERANCE_ONCE_MOVED;
	double length_s = MAX((double)(now_ns - timers->judged_ns) / NS_PER_S, 1);
	double cpu_s = (double)(counts.samples - timers->judged.samples) / timers->options->frequency_hz;
	double switches = (double)(counts.switches - timers->judged.switches);
	/* A target that hardly runs counts as calm, however short its turns. */
	if (switches > tolerance * CALM_SWITCH_RATE * MAX(cpu_s, 0.1))
		return false;
	double most_cpus = timers->per_cpu->len >= MANY_CPUS ? timers->per_cpu->len / 2.0 : IDLE_SHARE;
	return cpu_s / length_s < tolerance * most_cpus;
}

void timers_adapt(Timers *timers, int64_t now_ns, TargetCounts counts, const AddressSpaces *spaces)
{
	if (!timers->adapts)
		return;
	bool is_due = now_ns - timers->judged_ns >= NS_PER_S;
	/* A thread that was born while the timers were being opened may have none, or two. */
	bool has_same_threads = counts.threads == timers->judged.threads;
	if (!suits_threads(timers, now_ns, counts) || (timers->place == READY_ON_THREADS && !has_same_threads))
		move_to_cpus(timers);
	else if (timers->place == READY_ON_THREADS)
		move_to_threads(timers);
	else if (timers->place == ON_CPUS && is_due && has_same_threads)
		prepare_threads(timers, spaces);
	if (is_due) {
		timers->judged_ns = now_ns;
		timers->judged = counts;
	}
}
