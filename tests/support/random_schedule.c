#include "support/scenario.h"

#include <sys/syscall.h>

enum {
	THREADS = 8,
	SAMPLE_PERIOD_NS = 40
};

typedef enum {
	UNBORN,
	RUNNING,
	RUNNABLE,
	BLOCKED,
	GONE
} Phase;

typedef struct {
	Scenario *scenario;
	GRand *random;
	Phase phases[THREADS + 1];
	ThreadId outsider;
	int64_t now_ns;
} Schedule;

static int below(Schedule *schedule, int limit)
{
	return g_rand_int_range(schedule->random, 0, limit);
}

static const char *any_stack(Schedule *schedule)
{
	static const char *const stacks[] = {
		"main serve parse",
		"main serve lookup libc:pthread_mutex_lock",
		"main serve@2 reply libc:write",
		"main flush libc:fsync",
		"main flush libc:fsync kernel:io_schedule",
		"[truncated] deep",
		"main",
	};
	return stacks[below(schedule, G_N_ELEMENTS(stacks))];
}

static ThreadId running_thread(Schedule *schedule)
{
	for (int start = below(schedule, THREADS), i = 0; i < THREADS; i++)
		if (schedule->phases[1 + (start + i) % THREADS] == RUNNING)
			return 1 + (start + i) % THREADS;
	return 0;
}

static Phase step_running(Schedule *schedule, ThreadId thread, bool recorded)
{
	static const struct {
		ThreadState state;
		int syscall;
	} ways[] = {
		{ THREAD_PREEMPTED, -1 },      { THREAD_SLEEPING, SYS_futex },     { THREAD_SLEEPING, SYS_read },
		{ THREAD_IO_WAIT, SYS_fsync }, { THREAD_SLEEPING, SYS_nanosleep },
	};
	int choice = below(schedule, 2 * G_N_ELEMENTS(ways));
	if (thread > 2 && !below(schedule, 100)) {
		if (recorded)
			scenario_exit(schedule->scenario, schedule->now_ns, thread);
		return GONE;
	}
	if (choice >= (int)G_N_ELEMENTS(ways)) {
		if (recorded)
			scenario_sample(schedule->scenario, schedule->now_ns, thread, any_stack(schedule));
		return RUNNING;
	}
	if (recorded)
		scenario_leave(schedule->scenario, schedule->now_ns, thread, ways[choice].state, ways[choice].syscall,
		               below(schedule, 4) ? any_stack(schedule) : NULL);
	return ways[choice].state == THREAD_PREEMPTED ? RUNNABLE : BLOCKED;
}

static void wake(Schedule *schedule, ThreadId thread, ThreadId running)
{
	static const WakeCause interrupts[] = { WAKE_TIMER, WAKE_DISK, WAKE_NETWORK };
	int choice = below(schedule, 8);
	if (choice < 3)
		scenario_wake(schedule->scenario, schedule->now_ns, thread, interrupts[choice], 0);
	else
		scenario_wake(schedule->scenario, schedule->now_ns, thread, WAKE_THREAD,
		              choice == 3 || !running ? schedule->outsider : running);
}

static Phase step(Schedule *schedule, ThreadId thread, bool recorded)
{
	ThreadId running = running_thread(schedule);
	switch (schedule->phases[thread]) {
	case UNBORN:
		if (running && recorded)
			scenario_fork(schedule->scenario, schedule->now_ns, running, thread);
		return running ? RUNNABLE : UNBORN;
	case RUNNABLE:
		if (recorded)
			scenario_run(schedule->scenario, schedule->now_ns, thread);
		return RUNNING;
	case BLOCKED:
		if (recorded)
			wake(schedule, thread, running);
		return RUNNABLE;
	case RUNNING:
		return step_running(schedule, thread, recorded);
	default:
		return GONE;
	}
}

GBytes *scenario_random_file(uint32_t seed, unsigned event_count, double drop_chance)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	Schedule schedule = { .scenario = scenario_new(SAMPLE_PERIOD_NS), .random = random };
	for (int i = 0; i < THREADS; i++)
		scenario_thread(schedule.scenario, i ? i % 2 ? "reader" : "writer" : "app");
	schedule.outsider = scenario_outsider(schedule.scenario, "client");
	scenario_start(schedule.scenario, 0, 1);
	schedule.phases[1] = RUNNING;

	for (unsigned i = 0; i < event_count; i++) {
		schedule.now_ns += below(&schedule, 10);
		ThreadId thread = 1 + below(&schedule, THREADS);
		schedule.phases[thread] = step(&schedule, thread, g_rand_double(random) >= drop_chance);
	}
	return scenario_finish_file(schedule.scenario, schedule.now_ns + 1);
}
