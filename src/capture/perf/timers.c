#include "capture/perf/timers.h"

#include "base/units.h"
#include "capture/perf/counter.h"
#include "capture/perf/perf_rings.h"
#include "os/clock.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
	MIN_CPUS_TO_ADAPT = 8,
	/* Switches for each second of CPU time. Reprogramming the timer costs a few microseconds at each. */
	CALM_SWITCH_RATE = 1000,
	BUSY_SWITCH_RATE = 4000,
};

struct Timers {
	const CaptureOptions *options;
	struct perf_event_attr clock;
	int timer_program;
	int counter_programs[RAW_MAX_COUNTERS];
	GArray *per_cpu, *per_thread, *counters; /* Descriptors. */
	bool adapts;
	bool on_threads;
	int64_t judged_ns;
	uint64_t switches, samples;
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
		.adapts = options->timer == TIMER_AUTO && sysconf(_SC_NPROCESSORS_ONLN) >= MIN_CPUS_TO_ADAPT,
		.on_threads = options->timer == TIMER_PER_THREAD,
		.judged_ns = monotonic_ns(),
	};
	memcpy(timers->counter_programs, counter_programs, sizeof timers->counter_programs);
	for (int cpu = 0; cpu < cpu_count && !timers->on_threads; cpu++) {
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
	if ((timers->on_threads || timers->adapts) &&
	    !add_event(timers->per_thread, timers->clock, tid, -1, timers->timer_program, timers->on_threads))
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

static void move_timers(Timers *timers, bool on_threads)
{
	if (on_threads == timers->on_threads)
		return;
	timers->on_threads = on_threads;
	set_enabled(on_threads ? timers->per_thread : timers->per_cpu, true);
	set_enabled(on_threads ? timers->per_cpu : timers->per_thread, false);
}

void timers_stay_on_cpus(Timers *timers)
{
	if (timers->adapts)
		move_timers(timers, false);
	timers->adapts = false;
}

void timers_adapt(Timers *timers, int64_t now_ns, uint64_t switches, uint64_t samples)
{
	if (!timers->adapts || now_ns - timers->judged_ns < NS_PER_S)
		return;
	double cpu_s = (double)(samples - timers->samples) / timers->options->frequency_hz;
	double share = cpu_s * NS_PER_S / (double)(now_ns - timers->judged_ns) / timers->per_cpu->len;
	/* A target that hardly runs counts as calm, however short its turns. */
	double switch_rate = (double)(switches - timers->switches) / MAX(cpu_s, 0.1);
	timers->judged_ns = now_ns;
	timers->switches = switches;
	timers->samples = samples;

	bool on_threads =
		timers->on_threads ? switch_rate < BUSY_SWITCH_RATE : switch_rate < CALM_SWITCH_RATE && share < 0.5;
	move_timers(timers, on_threads);
}
