/*
 * Usage: simulate_schedule THREADS EVENTS [STACKS] > FILE
 * Writes a simulated trace for measuring the analyses: threads on 8 CPUs that wake each other.
 */
#include "support/scenario.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>

enum {
	CPUS = 8,
	DEFAULT_STACKS = 1000,
	SAMPLE_PERIOD_NS = 1000000,
	MEAN_STEP_NS = 10000,
	WAITS_PER_STACK = 16,
};

typedef struct {
	Scenario *scenario;
	GRand *random;
	int stack_count;
	StackId *working, *waiting;
	ThreadId on_cpu[CPUS];
	ThreadId *blocked;
	int blocked_count;
	int64_t now_ns;
	long events;
} Simulation;

static int below(Simulation *simulation, int limit)
{
	return g_rand_int_range(simulation->random, 0, limit);
}

static void add(Simulation *simulation, Event event)
{
	event.time_ns = simulation->now_ns;
	trace_writer_add_event(simulation->scenario->writer, &event);
	simulation->events++;
}

static void start_thread(Simulation *simulation, uint16_t cpu)
{
	int choice = below(simulation, simulation->blocked_count);
	ThreadId thread = simulation->blocked[choice], waker = simulation->on_cpu[below(simulation, CPUS)];
	simulation->blocked[choice] = simulation->blocked[--simulation->blocked_count];
	add(simulation,
	    (Event){
		    .kind = EVENT_WAKE, .thread = thread, .other = waker, .detail = waker ? WAKE_THREAD : WAKE_TIMER });
	simulation->now_ns += below(simulation, MEAN_STEP_NS / 4);
	add(simulation, (Event){ .kind = EVENT_SWITCH, .other = thread, .cpu = cpu });
	simulation->on_cpu[cpu] = thread;
}

static void stop_thread(Simulation *simulation, uint16_t cpu)
{
	ThreadId thread = simulation->on_cpu[cpu];
	if (!below(simulation, SAMPLE_PERIOD_NS / (CPUS * MEAN_STEP_NS))) {
		add(simulation, (Event){ .kind = EVENT_SAMPLE,
		                         .thread = thread,
		                         .stack = simulation->working[below(simulation, simulation->stack_count)],
		                         .count = SAMPLE_PERIOD_NS });
		simulation->now_ns++;
	}
	add(simulation, (Event){ .kind = EVENT_SWITCH,
	                         .thread = thread,
	                         .cpu = cpu,
	                         .detail = THREAD_SLEEPING,
	                         .syscall = SYSCALL_ID(SYS_futex) });
	if (!below(simulation, WAITS_PER_STACK))
		add(simulation, (Event){ .kind = EVENT_WAIT_STACK,
		                         .thread = thread,
		                         .stack = simulation->waiting[below(simulation, simulation->stack_count)] });
	simulation->blocked[simulation->blocked_count++] = thread;
	simulation->on_cpu[cpu] = 0;
}

int main(int argc, char **argv)
{
	int threads = argc >= 3 ? (int)strtol(argv[1], NULL, 10) : 0;
	int stacks = argc > 3 ? (int)strtol(argv[3], NULL, 10) : DEFAULT_STACKS;
	if (threads < 1 || stacks < 1) {
		fputs("Usage: simulate_schedule THREADS EVENTS [STACKS] > FILE\n", stderr);
		return 2;
	}
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autofree ThreadId *blocked = g_new(ThreadId, threads);
	g_autofree StackId *working = g_new(StackId, stacks), *waiting = g_new(StackId, stacks);
	Simulation simulation = {
		scenario_new(SAMPLE_PERIOD_NS), random, stacks, working, waiting, .blocked = blocked
	};
	for (int i = 0; i < stacks; i++) {
		g_autofree char *work = g_strdup_printf("main serve stage%d step%d", i % 10, i);
		g_autofree char *wait = g_strconcat(work, " libc:pthread_mutex_lock", NULL);
		simulation.working[i] = scenario_stack(simulation.scenario, work);
		simulation.waiting[i] = scenario_stack(simulation.scenario, wait);
	}
	while (simulation.blocked_count < threads)
		blocked[simulation.blocked_count++] = scenario_thread(simulation.scenario, "worker");

	for (long events = strtol(argv[2], NULL, 10); simulation.events < events;) {
		simulation.now_ns += below(&simulation, 2 * MEAN_STEP_NS);
		uint16_t cpu = below(&simulation, CPUS);
		if (simulation.on_cpu[cpu])
			stop_thread(&simulation, cpu);
		else if (simulation.blocked_count)
			start_thread(&simulation, cpu);
	}
	g_autoptr(GBytes) file = scenario_finish_file(simulation.scenario, simulation.now_ns);
	return fwrite(g_bytes_get_data(file, NULL), g_bytes_get_size(file), 1, stdout) != 1;
}
