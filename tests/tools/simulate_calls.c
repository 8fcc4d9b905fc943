/*
 * Usage: simulate_calls EVENTS DEPTH > FILE
 * Writes a simulated trace of threads that wait in many places. Successive stacks share only their outer half.
 */
#include "support/scenario.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>

enum {
	THREADS = 8,
	PLACES = 200,
	PERIOD_NS = 1000000,
	EVENTS_PER_WAIT = 4,
};

static StackId stack_of_place(Scenario *scenario, int place, long depth)
{
	g_autoptr(GString) text = g_string_new("main");
	for (long level = 2; level < depth; level++)
		g_string_append_printf(text, " f%ld_%d", level, level <= depth / 2 ? 0 : place);
	return scenario_stack(scenario, g_string_append(text, " libc:read")->str);
}

int main(int argc, char **argv)
{
	if (argc != 3) {
		fputs("Usage: simulate_calls EVENTS DEPTH > FILE\n", stderr);
		return 2;
	}
	Scenario *scenario = scenario_new(PERIOD_NS);
	for (int i = 0; i < THREADS; i++)
		scenario_start(scenario, 0, scenario_thread(scenario, "worker"));
	StackId stacks[PLACES];
	for (int i = 0; i < PLACES; i++)
		stacks[i] = stack_of_place(scenario, i, strtol(argv[2], NULL, 10));

	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	int64_t now_ns = 0;
	for (long wait = strtol(argv[1], NULL, 10) / EVENTS_PER_WAIT; wait > 0; wait--) {
		Event event = { .kind = EVENT_WAIT_STACK, .time_ns = now_ns + 500, .thread = 1 + wait % THREADS };
		event.stack = stacks[g_rand_int_range(random, 0, PLACES)];
		scenario_leave(scenario, event.time_ns, event.thread, THREAD_SLEEPING, SYS_read, NULL);
		trace_writer_add_event(scenario->writer, &event);
		now_ns += g_rand_int_range(random, 2000, 20000);
		scenario_wake(scenario, now_ns - 500, event.thread, WAKE_NETWORK, 0);
		scenario_run(scenario, now_ns, event.thread);
		if (wait % 100 != 0)
			continue;
		event = (Event){ .kind = EVENT_SAMPLE,
			         .time_ns = now_ns + 1,
			         .thread = event.thread,
			         .stack = event.stack,
			         .count = PERIOD_NS };
		trace_writer_add_event(scenario->writer, &event);
	}
	g_autoptr(GBytes) file = scenario_finish_file(scenario, now_ns + 2);
	return fwrite(g_bytes_get_data(file, NULL), g_bytes_get_size(file), 1, stdout) != 1;
}
