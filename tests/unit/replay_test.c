#include "analysis/replay/replay.h"
#include "base/units.h"
#include "findings/sources.h"
#include "support/scenario.h"

#include <math.h>
#include <sys/syscall.h>

enum {
	TICK_NS = 1000000,
	MOST_THREADS = 6,
	MOST_OPERATIONS = 128,
	ROUNDS = 6,
	SEEDS = 40,
};

static const char *const FUNCTIONS[] = { "parse", "encode", "flush", "step" };
enum {
	FLUSH = 2, /* It sleeps. The others run. */
	STEP = 3,  /* A moment on the CPU around each wait. */
	BARRIER = -1,
};

typedef struct {
	int function;
	int ticks;
} Operation;

/* Threads that compute, sleep and meet at a barrier. They take turns on the CPUs, a tick at a time. */
typedef struct {
	int threads;
	Operation operations[MOST_THREADS][MOST_OPERATIONS];
	int counts[MOST_THREADS];
} Program;

typedef struct {
	int at, ticks_left, last_ran, cpu;
	bool blocked, gone;
} Progress;

typedef struct {
	const Program *program;
	Scenario *scenario;
	Progress threads[MOST_THREADS];
	int percents[G_N_ELEMENTS(FUNCTIONS)];
	int tick, arrived, living;
} Machine;

static Program random_program(uint32_t seed)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	Program program = { .threads = g_rand_int_range(random, 2, MOST_THREADS + 1) };
	for (int thread = 0; thread < program.threads; thread++) {
		Operation *next = program.operations[thread];
		for (int round = 0; round < ROUNDS; round++) {
			for (int i = g_rand_int_range(random, 1, 4); i--;) {
				*next++ = (Operation){ STEP, 1 };
				*next++ = (Operation){ g_rand_int_range(random, 0, STEP),
					               2 * g_rand_int_range(random, 4, 40) };
			}
			*next++ = (Operation){ STEP, 1 };
			*next++ = (Operation){ BARRIER, 0 };
		}
		/* A main thread that exits just after a wake-up would seem to have killed the sleeper. */
		*next++ = (Operation){ STEP, thread ? 1 : 60 };
		program.counts[thread] = (int)(next - program.operations[thread]);
	}
	return program;
}

static void add_event(const Machine *machine, EventKind kind, int thread, Event event)
{
	event.kind = kind;
	event.thread = thread + 1;
	event.time_ns += (int64_t)machine->tick * TICK_NS;
	trace_writer_add_event(machine->scenario->writer, &event);
}

static void leave_cpu(Machine *machine, int thread, ThreadState state, int syscall, const char *stack)
{
	Progress *progress = &machine->threads[thread];
	add_event(machine, EVENT_SWITCH, thread,
	          (Event){ .detail = state, .cpu = progress->cpu, .syscall = SYSCALL_ID(syscall) });
	if (stack)
		add_event(machine, EVENT_WAIT_STACK, thread,
		          (Event){ .stack = scenario_stack(machine->scenario, stack) });
	progress->cpu = -1;
	progress->blocked = state == THREAD_SLEEPING;
}

static void wake(Machine *machine, int thread, WakeCause cause, int waker)
{
	add_event(machine, EVENT_WAKE, thread, (Event){ .detail = cause, .other = waker + 1 });
	machine->threads[thread].blocked = false;
	machine->threads[thread].at++;
	machine->threads[thread].ticks_left = machine->program->operations[thread][machine->threads[thread].at].ticks;
}

static int function_of(const Machine *machine, int thread)
{
	return machine->program->operations[thread][machine->threads[thread].at].function;
}

/* The thread is on a CPU, and has finished an operation. */
static void go_on(Machine *machine, int thread)
{
	const Program *program = machine->program;
	Progress *progress = &machine->threads[thread];
	while (!progress->ticks_left && progress->cpu >= 0) {
		if (++progress->at == program->counts[thread]) {
			leave_cpu(machine, thread, THREAD_DEAD, -1, NULL);
			progress->gone = true;
			machine->living--;
			return;
		}
		Operation operation = program->operations[thread][progress->at];
		if (operation.function != BARRIER) {
			progress->ticks_left = operation.ticks * (100 - machine->percents[operation.function]) / 100;
			if (operation.function == FLUSH && progress->ticks_left)
				leave_cpu(machine, thread, THREAD_SLEEPING, SYS_nanosleep, "main flush libc:nanosleep");
		} else if (++machine->arrived % program->threads) {
			leave_cpu(machine, thread, THREAD_SLEEPING, SYS_futex, "main libc:pthread_barrier_wait");
		} else {
			for (int other = 0; other < program->threads; other++)
				if (other != thread)
					wake(machine, other, WAKE_THREAD, thread);
		}
	}
}

/* Those that have waited longest get the CPUs. */
static void share_cpus(Machine *machine, int cpus)
{
	for (int thread = 0; thread < machine->program->threads; thread++)
		if (machine->threads[thread].cpu >= 0)
			leave_cpu(machine, thread, THREAD_PREEMPTED, -1, NULL);
	for (int cpu = 0; cpu < cpus; cpu++) {
		Progress *next = NULL;
		for (Progress *it = machine->threads; it < machine->threads + machine->program->threads; it++)
			if (!it->blocked && !it->gone && it->cpu < 0 && (!next || it->last_ran < next->last_ran))
				next = it;
		if (!next)
			return;
		next->cpu = cpu;
		next->last_ran = machine->tick * MOST_THREADS + cpu + 1;
		add_event(machine, EVENT_SWITCH, -1, (Event){ .other = next - machine->threads + 1, .cpu = cpu });
	}
}

static void pass_tick(Machine *machine)
{
	int threads = machine->program->threads;
	for (int thread = 0; thread < threads; thread++) {
		Progress *progress = &machine->threads[thread];
		progress->ticks_left -=
			progress->cpu >= 0 || (progress->blocked && function_of(machine, thread) == FLUSH);
		if (progress->cpu < 0)
			continue;
		g_autofree char *stack = g_strconcat("main ", FUNCTIONS[function_of(machine, thread)], NULL);
		add_event(machine, EVENT_SAMPLE, thread,
		          (Event){ .time_ns = TICK_NS / 2,
		                   .stack = scenario_stack(machine->scenario, stack),
		                   .count = TICK_NS });
	}
	machine->tick++;
	for (int thread = 0; thread < threads; thread++) {
		const Progress *progress = &machine->threads[thread];
		if (progress->blocked && function_of(machine, thread) == FLUSH && !progress->ticks_left)
			wake(machine, thread, WAKE_TIMER, -1);
		go_on(machine, thread);
	}
}

static Timeline *run_program(const Program *program, int cpus, int function, int percent)
{
	Machine machine = { program, scenario_new(TICK_NS), .living = program->threads };
	machine.percents[function] = percent;
	trace_writer_set_property(machine.scenario->writer, PROPERTY_CPU_COUNT, "%d", cpus);
	for (int thread = 0; thread < program->threads; thread++) {
		scenario_thread(machine.scenario, "app");
		machine.threads[thread] = (Progress){ .ticks_left = 1, .cpu = -1 };
		add_event(&machine, EVENT_PRESENT, thread, (Event){ .detail = THREAD_PREEMPTED });
	}
	while (machine.living) {
		share_cpus(&machine, cpus);
		pass_tick(&machine);
	}
	return scenario_finish(machine.scenario, (int64_t)machine.tick * TICK_NS);
}

static WhatIf *ask(const Timeline *timeline, const Executions *executions, Question question)
{
	g_autoptr(GError) error = NULL;
	WhatIf *whatif = whatif_new(timeline, executions, &question, &error);
	g_assert_no_error(error);
	return whatif;
}

static Estimate length_with(const Timeline *timeline, const char *function, double percent, uint32_t cpus)
{
	g_autoptr(WhatIf) whatif = ask(timeline, NULL, (Question){ &(Speedup){ function, percent }, 1, cpus });
	return whatif->forecast.length;
}

/* Turns of a tick only come close to equal shares. With a CPU for each thread, the replay is exact. */
static void test_random_programs(void)
{
	for (uint32_t seed = 1; seed <= SEEDS; seed++) {
		Program program = random_program(seed);
		int cpus = seed % 2 ? MOST_THREADS : 1 + (int)seed / 2 % 3, function = (int)seed % STEP;
		int percent = seed % 4 < 2 ? 50 : 100, other_cpus = seed % 5 ? cpus : 1 + (int)seed / 5 % 4;
		g_autoptr(Timeline) recorded = run_program(&program, cpus, 0, 0);
		g_autoptr(Timeline) rerun = run_program(&program, other_cpus, function, percent);
		Estimate length = length_with(recorded, FUNCTIONS[function], percent, other_cpus);
		double truth_ns = (double)timeline_duration_ns(rerun);
		double tolerance = MIN(cpus, other_cpus) >= program.threads ? 1e-9 : 0.02;
		g_assert_cmpfloat_with_epsilon(length.replayed_ns / length.recorded_ns, 1, tolerance);
		g_assert_cmpfloat_with_epsilon(length.predicted_ns / truth_ns, 1, tolerance);
		g_assert_cmpfloat(length.low_ns, <=, truth_ns);
		g_assert_cmpfloat(length.high_ns, >=, truth_ns);
	}
}

/* These have any wake-up at any time, and with lost events they make no sense. The replay must still end. */
static void test_random_schedules(void)
{
	for (uint32_t seed = 1; seed <= SEEDS; seed++) {
		g_autoptr(Timeline) timeline = scenario_random(seed, 2000, seed % 2 ? 0 : 0.1);
		g_autoptr(WhatIf) whatif = whatif_new(timeline, NULL, &(Question){ 0 }, NULL);
		if (seed % 2)
			g_assert_cmpfloat_with_epsilon(
				whatif->forecast.length.replayed_ns / whatif->forecast.length.recorded_ns, 1, 0.01);
	}
}

static void compute(Scenario *scenario, ThreadId thread, int tick, const char *stack)
{
	scenario_sample(scenario, (int64_t)tick * TICK_NS + TICK_NS / 2, thread, stack);
}

/* The main thread runs `left` for 100 ticks, and its child `right` for 80. The join never has to wait. */
static Timeline *twins(int lost_ticks)
{
	Scenario *scenario = scenario_new(TICK_NS);
	ThreadId main = scenario_thread(scenario, "app"), child = scenario_thread(scenario, "child");
	scenario_start(scenario, 0, main);
	scenario_fork(scenario, 0, main, child);
	scenario_run(scenario, 0, child);
	for (int tick = 0; tick < 100; tick++) {
		if (tick == 80)
			scenario_exit(scenario, 80 * NS_PER_MS, child);
		compute(scenario, main, tick, "main left");
		if (tick < 80)
			compute(scenario, child, tick, "worker right");
	}
	if (lost_ticks)
		trace_writer_add_event(scenario->writer, &(Event){ .kind = EVENT_LOSS,
		                                                   .time_ns = 100 * NS_PER_MS,
		                                                   .count = 1,
		                                                   .value = lost_ticks * NS_PER_MS });
	scenario_exit(scenario, 100 * NS_PER_MS, main);
	return scenario_finish(scenario, 100 * NS_PER_MS);
}

static void test_twins(void)
{
	g_autoptr(Timeline) timeline = twins(0);
	g_assert_cmpfloat(length_with(timeline, "right", 100, 0).predicted_ns, ==, 100 * NS_PER_MS);
	g_assert_cmpfloat(length_with(timeline, "left", 50, 0).predicted_ns, ==, 80 * NS_PER_MS);
	g_assert_cmpfloat(length_with(timeline, "left", 0, 1).predicted_ns, ==, 180 * NS_PER_MS);

	g_autoptr(WhatIf) whatif = ask(timeline, NULL, (Question){ 0 });
	const FunctionGain *ranked = (const FunctionGain *)whatif->functions->data;
	g_assert_cmpuint(whatif->functions->len, ==, 2);
	g_assert_cmpstr(ranked[0].location->function, ==, "left");
	g_assert_cmpfloat_with_epsilon(ranked[0].gain_ns, 20 * NS_PER_MS, 1);
	g_assert_cmpfloat_with_epsilon(ranked[1].gain_ns, 0, 1);
	g_assert_cmpstr(whatif->next->function, ==, "right");
	g_assert_cmpfloat_with_epsilon(whatif->next_gain_ns, 80 * NS_PER_MS, 1);
}

static void test_gain_of_finding(void)
{
	g_autoptr(Timeline) timeline = twins(0);
	g_autoptr(Summary) summary = summary_new(timeline, "");
	const Finding *first = &g_array_index(summary->findings, Finding, 0);
	g_assert_cmpstr(first->location->function, ==, "left");
	g_assert_true(first->gain.known);
	g_assert_cmpfloat_with_epsilon(first->gain.ns, 20 * NS_PER_MS, 1);
}

static void test_plain_cpu_time_ranks_by_gain(void)
{
	g_autoptr(Timeline) timeline = twins(0);
	Finding both[] = {
		{ FINDING_HOT, MECHANISM_CPU, 50e6, .gain = { .known = true, .low_ns = 0, .high_ns = 32e6 } },
		{ FINDING_HOT, MECHANISM_CPU, 30e6, .gain = { .known = true, .low_ns = 19e6, .high_ns = 55e6 } },
	};
	g_autoptr(GArray) findings = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(Finding)), both, 2);
	findings_rank(&(Summary){ .timeline = timeline, .findings = findings });
	g_assert_cmpfloat(g_array_index(findings, Finding, 0).ns, ==, 30e6);
}

static void test_lost_events(void)
{
	g_autoptr(Timeline) whole = twins(0), dented = twins(5), broken = twins(50);
	g_assert_cmpfloat_with_epsilon(length_with(dented, "left", 50, 0).high_ns -
	                                       length_with(whole, "left", 50, 0).high_ns,
	                               5 * NS_PER_MS, 1);
	g_autoptr(GError) error = NULL;
	g_assert_null(whatif_new(broken, NULL, &(Question){ 0 }, &error));
	g_assert_nonnull(strstr(error->message, "events were lost in 50%"));
}

/* Two threads take turns on one of two CPUs, as under an affinity mask that the trace does not show. */
static void test_declines_what_it_cannot_reproduce(void)
{
	Scenario *scenario = scenario_new(TICK_NS);
	trace_writer_set_property(scenario->writer, PROPERTY_CPU_COUNT, "2");
	ThreadId main = scenario_thread(scenario, "app"), child = scenario_thread(scenario, "child");
	scenario_start(scenario, 0, main);
	scenario_fork(scenario, 0, main, child);
	for (int tick = 1; tick < 100; tick++)
		scenario_displace(scenario, (int64_t)tick * TICK_NS, tick % 2 ? main : child, THREAD_PREEMPTED,
		                  tick % 2 ? child : main, "main work");
	g_autoptr(Timeline) timeline = scenario_finish(scenario, 100 * NS_PER_MS);
	g_autoptr(GError) error = NULL;
	g_assert_null(whatif_new(timeline, NULL, &(Question){ 0 }, &error));
	g_assert_nonnull(strstr(error->message, "where the recording took 100 ms"));
}

static void test_needs_switches(void)
{
	Scenario *scenario = scenario_new(TICK_NS);
	compute(scenario, scenario_thread(scenario, "app"), 1, "main work");
	g_autoptr(Timeline) timeline = scenario_finish(scenario, 5 * NS_PER_MS);
	g_autoptr(GError) error = NULL;
	g_assert_null(whatif_new(timeline, NULL, &(Question){ 0 }, &error));
	g_assert_nonnull(strstr(error->message, "no context switches"));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/replay/random-programs", test_random_programs);
	g_test_add_func("/replay/random-schedules", test_random_schedules);
	g_test_add_func("/replay/twins", test_twins);
	g_test_add_func("/replay/gain-of-finding", test_gain_of_finding);
	g_test_add_func("/replay/rank-by-gain", test_plain_cpu_time_ranks_by_gain);
	g_test_add_func("/replay/lost-events", test_lost_events);
	g_test_add_func("/replay/declines", test_declines_what_it_cannot_reproduce);
	g_test_add_func("/replay/needs-switches", test_needs_switches);
	return g_test_run();
}
