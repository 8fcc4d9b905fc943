/*
 * Writes a simulated trace of a server to standard output: make_executions EXECUTIONS ROUND_TRIPS.
 * Each request makes that many round trips to a store, and every hundredth also waits for a janitor's lock.
 */
#include "base/units.h"
#include "support/requests.h"

#include <stdio.h>
#include <stdlib.h>

enum {
	WORKERS = 16,
	HANDLERS = 40,
	LEAVES = 50,
};

typedef struct {
	Scenario *scenario;
	GRand *random;
	int64_t now_ns;
	StackId running[HANDLERS][LEAVES], asking[HANDLERS], serving[LEAVES], idle, locking, compacting;
} Simulation;

static void add_stack(Simulation *simulation, EventKind kind, int64_t time_ns, ThreadId thread, StackId stack)
{
	Event event = { .time_ns = time_ns,
		        .kind = kind,
		        .thread = thread,
		        .stack = stack,
		        .count = kind == EVENT_SAMPLE ? NS_PER_MS : 0 };
	trace_writer_add_event(simulation->scenario->writer, &event);
}

static void compute(Simulation *simulation, ThreadId thread, int64_t mean_ns, const StackId *stacks, int stack_count)
{
	int64_t end_ns = simulation->now_ns + g_rand_int_range(simulation->random, mean_ns / 2, mean_ns * 3 / 2);
	for (int64_t tick = simulation->now_ns / NS_PER_MS + 1; tick * NS_PER_MS < end_ns; tick++)
		add_stack(simulation, EVENT_SAMPLE, tick * NS_PER_MS, thread,
		          stacks[g_rand_int_range(simulation->random, 0, stack_count)]);
	simulation->now_ns = end_ns;
}

static void hand_over(Simulation *simulation, ThreadId from, StackId stack, ThreadId to)
{
	scenario_wake(simulation->scenario, simulation->now_ns, to, WAKE_THREAD, from);
	simulation->now_ns += 1000;
	scenario_block(simulation->scenario, simulation->now_ns, from, NULL);
	add_stack(simulation, EVENT_WAIT_STACK, simulation->now_ns, from, stack);
	simulation->now_ns += 2000;
	scenario_run(simulation->scenario, simulation->now_ns, to);
}

static void define_stacks(Simulation *simulation)
{
	Scenario *scenario = simulation->scenario;
	for (int handler = 0; handler < HANDLERS; handler++) {
		for (int leaf = 0; leaf < LEAVES; leaf++) {
			g_autofree char *running = g_strdup_printf("main loop dispatch route handler%d step%d leaf%d",
			                                           handler, leaf / 8, leaf);
			g_autofree char *serving = g_strdup_printf("store serve find%d", leaf);
			simulation->running[handler][leaf] = scenario_stack(scenario, running);
			simulation->serving[leaf] = scenario_stack(scenario, serving);
		}
		g_autofree char *asking =
			g_strdup_printf("main loop dispatch route handler%d ask libc:sem_wait", handler);
		simulation->asking[handler] = scenario_stack(scenario, asking);
	}
	simulation->idle = scenario_stack(scenario, "main loop libc:sem_wait");
	simulation->locking = scenario_stack(scenario, "main loop dispatch lookup libc:pthread_mutex_lock");
	simulation->compacting = scenario_stack(scenario, "janitor compact_log");
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	long count = strtol(argv[1], NULL, 10), round_trips = strtol(argv[2], NULL, 10);
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	Simulation simulation = { .scenario = scenario_new(NS_PER_MS), .random = random };
	Scenario *scenario = simulation.scenario;
	define_stacks(&simulation);
	for (int i = 0; i < WORKERS; i++)
		scenario_thread(scenario, "worker");
	ThreadId store = scenario_process(scenario, "store"), janitor = scenario_thread(scenario, "janitor");
	scenario_start(scenario, 0, 1);

	for (long i = 0; i < count; i++) {
		ThreadId worker = 1 + i % WORKERS;
		int handler = g_rand_int_range(random, 0, HANDLERS);
		scenario_mark(scenario, simulation.now_ns, worker, MARKER_BEGIN, 0);
		for (long trip = 0; trip < round_trips; trip++) {
			compute(&simulation, worker, 100 * NS_PER_US, simulation.running[handler], LEAVES);
			hand_over(&simulation, worker, simulation.asking[handler], store);
			compute(&simulation, store, 50 * NS_PER_US, simulation.serving, LEAVES);
			hand_over(&simulation, store, simulation.idle, worker);
		}
		if (i % 100 == 99) {
			hand_over(&simulation, worker, simulation.locking, janitor);
			compute(&simulation, janitor, 15 * NS_PER_MS, &simulation.compacting, 1);
			hand_over(&simulation, janitor, simulation.idle, worker);
		}
		scenario_mark(scenario, simulation.now_ns, worker, MARKER_END, 0);
		hand_over(&simulation, worker, simulation.idle, 1 + (i + 1) % WORKERS);
	}
	g_autoptr(GBytes) file = scenario_finish_file(scenario, simulation.now_ns);
	return fwrite(g_bytes_get_data(file, NULL), g_bytes_get_size(file), 1, stdout) != 1;
}
