#include "burst/scout.h"

#include "base/error.h"
#include "base/units.h"
#include "bursts.skel.h"
#include "capture/perf/perf_rings.h"
#include "os/clock.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

struct Scout {
	struct bursts_bpf *skeleton;
	volatile struct burst_state *state;
	struct ring_buffer *notices;
	GArray *cpu_timers; /* Descriptors. */
	int thread_timer;
	int cancel_fd;
	int64_t cpu_tick_ns;
	uint64_t planned_tick;
	uint64_t drawn_tick;
	int64_t least_tick_ns; /* That the kernel does not throttle. */
};

static int open_timer(const struct bpf_program *program, int64_t tick_ns, pid_t tid, int cpu)
{
	struct perf_event_attr clock = {
		.type = PERF_TYPE_SOFTWARE,
		.config = cpu < 0 ? PERF_COUNT_SW_TASK_CLOCK : PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = tick_ns,
		.exclude_idle = true,
		.remove_on_exec = cpu < 0,
	};
	int fd = perf_open(&clock, tid, cpu);
	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(program)) == 0)
		return fd;
	int problem = errno;
	close(fd);
	errno = problem;
	return -1;
}

static int ignore_notice(G_GNUC_UNUSED void *data, G_GNUC_UNUSED void *notice, G_GNUC_UNUSED size_t size)
{
	return 0;
}

static bool load(Scout *scout, const BpfSource *source, GError **error)
{
	struct bursts_bpf *skeleton = scout->skeleton = bursts_bpf__open();
	if (!skeleton)
		return fail_errno(error, "cannot open the bursts' BPF programs");
	if (!bpf_source_share(source, skeleton->obj, &skeleton->rodata->settings, error))
		return false;
	if (bursts_bpf__load(skeleton) != 0 || bursts_bpf__attach(skeleton) != 0)
		return fail_errno(error, "the kernel refused the bursts' BPF programs");
	scout->state = &skeleton->bss->state;
	scout->notices = ring_buffer__new(bpf_map__fd(skeleton->maps.notices), ignore_notice, NULL, NULL);
	if (!scout->notices || scout->cancel_fd < 0)
		return fail_errno(error, "cannot wait for the bursts' BPF programs");

	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
		int fd = open_timer(skeleton->progs.on_cpu_tick, scout->cpu_tick_ns, -1, cpu);
		if (fd >= 0)
			g_array_append_val(scout->cpu_timers, fd);
		else if (errno != ENODEV)
			return fail_errno(error, "cannot start the bursts' timer on CPU %d", cpu);
	}
	return true;
}

Scout *scout_new(const BpfSource *source, int64_t tick_ns, GError **error)
{
	int64_t unthrottled_ns = 2 * NS_PER_S / kernel_max_sample_rate();
	Scout *scout = g_new(Scout, 1);
	*scout = (Scout){
		.cpu_timers = g_array_new(false, false, sizeof(int)),
		.thread_timer = -1,
		.cancel_fd = eventfd(0, EFD_CLOEXEC),
		.cpu_tick_ns = MAX(tick_ns, unthrottled_ns),
		.least_tick_ns = unthrottled_ns,
	};
	if (load(scout, source, error))
		return scout;
	scout_free(scout);
	return NULL;
}

void scout_stop(Scout *scout)
{
	for (guint i = 0; i < scout->cpu_timers->len; i++)
		close(g_array_index(scout->cpu_timers, int, i));
	g_array_set_size(scout->cpu_timers, 0);
	if (scout->skeleton)
		bursts_bpf__detach(scout->skeleton);
}

void scout_free(Scout *scout)
{
	scout_stop(scout);
	g_array_unref(scout->cpu_timers);
	close(scout->cancel_fd);
	ring_buffer__free(scout->notices);
	bursts_bpf__destroy(scout->skeleton);
	g_free(scout);
}

int64_t scout_user_ns(const Scout *scout)
{
	return scout->state->user_ticks * scout->cpu_tick_ns;
}

int64_t scout_call_ns(const Scout *scout)
{
	return scout->state->call_ticks * scout->cpu_tick_ns;
}

/* False if the scout is cancelled. */
static bool await_notice(Scout *scout, int timeout_ms)
{
	struct pollfd sources[] = { { scout->cancel_fd, POLLIN, 0 },
		                    { bpf_map__fd(scout->skeleton->maps.notices), POLLIN, 0 } };
	poll(sources, G_N_ELEMENTS(sources), timeout_ms);
	ring_buffer__consume(scout->notices);
	return !sources[0].revents;
}

/* One tick more or less, or two threads on two CPUs could take turns in step with the draws. */
void scout_plan_draw(Scout *scout, int64_t pause_ns)
{
	double ticks = (double)pause_ns / scout->cpu_tick_ns + g_random_double_range(-0.5, 1.5);
	scout->state->drawn.task = 0;
	scout->planned_tick = scout->state->user_ticks + (uint64_t)MAX(ticks, 1);
	scout->state->draw_at = scout->planned_tick;
}

int64_t scout_await_draw(Scout *scout)
{
	do {
		if (!await_notice(scout, scout->state->drawn.task ? 0 : -1))
			return 0;
	} while (!scout->state->drawn.task);
	scout->state->watch = (struct burst_watch){ 0 };
	scout->state->watch.thread = scout->state->drawn;
	int64_t ticks = scout->planned_tick - scout->drawn_tick;
	scout->drawn_tick = scout->planned_tick;
	return ticks * scout->cpu_tick_ns;
}

bool scout_has_drawn(const Scout *scout)
{
	return scout->state->drawn.task != 0;
}

void scout_cancel(Scout *scout)
{
	eventfd_write(scout->cancel_fd, 1);
}

volatile struct burst_watch *scout_watch(const Scout *scout)
{
	return &scout->state->watch;
}

bool scout_lead_in(Scout *scout, int64_t patience_ns)
{
	int64_t end_ns = monotonic_ns() + patience_ns;
	for (int64_t left_ns = patience_ns; left_ns > 0 && scout->state->watch.native_calls < BURST_ENOUGH_CALLS;
	     left_ns = end_ns - monotonic_ns())
		if (!await_notice(scout, (left_ns + NS_PER_MS - 1) / NS_PER_MS))
			return false;
	return true;
}

static uint64_t signal_bit(int signal)
{
	return UINT64_C(1) << (signal - 1);
}

uint64_t scout_choose_signals(Scout *scout, const ThreadStatus *status)
{
	/* C libraries keep this one unblocked for themselves, and their handlers ignore other senders. */
	const int library_signal = 33;
	const struct {
		int signal;
		bool is_harmless;
	} choices[BURST_SIGNAL_CHOICES] = {
		{ SIGURG, !(status->caught_signals & signal_bit(SIGURG)) },
		{ SIGWINCH, !(status->caught_signals & signal_bit(SIGWINCH)) },
		{ library_signal, (status->caught_signals & signal_bit(library_signal)) && status->can_queue_signals },
		{ SIGWINCH, true },
	};
	uint64_t chosen = 0;
	for (size_t i = 0, count = 0; i < G_N_ELEMENTS(choices); i++) {
		if (choices[i].is_harmless) {
			scout->state->watch.signals[count++] = choices[i].signal;
			chosen |= signal_bit(choices[i].signal);
		}
	}
	return chosen;
}

bool scout_arm(Scout *scout, int64_t tick_ns, GError **error)
{
	scout->state->watch.is_armed = true;
	scout->thread_timer = open_timer(scout->skeleton->progs.on_thread_tick, MAX(tick_ns, scout->least_tick_ns),
	                                 scout->state->watch.thread.tid, -1);
	return scout->thread_timer >= 0 || fail_errno(error, "cannot set a timer on it with perf_event_open");
}

void scout_disarm(Scout *scout)
{
	scout->state->watch.is_armed = false;
	/* A running timer is reprogrammed at each stop, which can cost several times the stop itself. */
	ioctl(scout->thread_timer, PERF_EVENT_IOC_DISABLE, 0);
}

void scout_end_watch(Scout *scout)
{
	scout->state->watch.thread.task = 0;
	if (scout->thread_timer >= 0)
		close(scout->thread_timer);
	scout->thread_timer = -1;
}

bool scout_saw_ptrace(const Scout *scout, pid_t id)
{
	for (size_t i = 0; i < BURST_MAX_PTRACE_USERS; i++)
		if (scout->state->ptrace_users[i] == id)
			return true;
	return false;
}
