#include "support/scenario.h"
#include "timeline/ownership.h"
#include "timeline/slices.h"
#include "timeline/stack_traits.h"

#include <sys/syscall.h>

static int64_t time_in(const Timeline *timeline, ThreadId id, const char *stack)
{
	int64_t total_ns = 0;
	Slices slices = slices_of(&timeline->threads[id], 0, INT64_MAX);
	for (Slice slice; slices_next(&slices, &slice);) {
		g_autofree char *text =
			scenario_context_text(timeline->contexts, timeline_context(timeline, slice.stack));
		total_ns += g_str_equal(text, stack) ? slice.end_ns - slice.start_ns : 0;
	}
	return total_ns;
}

static Timeline *run_block_run(void)
{
	Scenario *scenario = scenario_new(10);
	ThreadId a = scenario_thread(scenario, "a"), b = scenario_thread(scenario, "b");
	scenario_start(scenario, 0, a);
	scenario_start(scenario, 0, b);
	scenario_sample(scenario, 4, a, "main parse");
	scenario_sample(scenario, 14, a, "main render");
	scenario_block(scenario, 20, a, "main lock@7 libc:pthread_mutex_lock kernel:futex_wait");
	scenario_wake(scenario, 50, a, WAKE_THREAD, b);
	scenario_run(scenario, 55, a);
	scenario_exit(scenario, 60, a);
	return scenario_finish(scenario, 100);
}

static void test_states_and_stacks(void)
{
	g_autoptr(Timeline) timeline = run_block_run();
	const Thread *a = &timeline->threads[1];
	g_assert_cmpint(a->state_ns[SPAN_RUNNING], ==, 25);
	g_assert_cmpint(a->state_ns[SPAN_RUNNABLE], ==, 5);
	g_assert_cmpint(a->state_ns[SPAN_BLOCKED], ==, 30);
	g_assert_cmpint(time_in(timeline, 1, "main parse"), ==, 9);
	g_assert_cmpint(time_in(timeline, 1, "main render"), ==, 11);
	g_assert_cmpint(time_in(timeline, 1, "main lock pthread_mutex_lock futex_wait"), ==, 35);
	g_assert_cmpint(time_in(timeline, 2, "[no stack]"), ==, 100);

	const Span *blocked = &a->spans[1];
	g_assert_cmpuint(blocked->blocker, ==, 2);
	g_assert_cmpint(span_state(timeline, blocked), ==, STATE_THREAD);
	g_assert_cmpint(span_wait(timeline, blocked)->mechanism, ==, WAIT_MUTEX);
	g_assert_cmpstr(stack_traits(timeline, blocked->stack)->entry, ==, "pthread_mutex_lock");
	g_assert_cmpuint(stack_culprit(timeline->trace, blocked->stack).location->line, ==, 7);
	ContextId culprit = context_get(timeline->contexts, timeline_context(timeline, blocked->stack))->culprit;
	g_assert_cmpstr(context_get(timeline->contexts, culprit)->name, ==, "lock");
}

static void test_window(void)
{
	g_autoptr(Timeline) timeline = run_block_run();
	g_assert_true(timeline_clip(timeline, 15, 52, NULL));
	g_assert_cmpint(time_in(timeline, 1, "main render"), ==, 5);
	g_assert_cmpint(timeline->threads[1].state_ns[SPAN_RUNNABLE], ==, 2);
	g_assert_false(timeline_clip(timeline, 200, 300, NULL));
}

static void test_wake_before_switch_out(void)
{
	Scenario *scenario = scenario_new(10);
	ThreadId a = scenario_thread(scenario, "a"), b = scenario_thread(scenario, "b");
	scenario_start(scenario, 0, a);
	scenario_wake(scenario, 9, a, WAKE_THREAD, b);
	scenario_block(scenario, 10, a, "main");
	scenario_run(scenario, 15, a);
	/* This wake-up finds the thread running, and must not shorten its next sleep. */
	scenario_wake(scenario, 19, a, WAKE_THREAD, b);
	scenario_block(scenario, 20, a, "main");
	scenario_wake(scenario, 40, a, WAKE_TIMER, 0);
	scenario_run(scenario, 41, a);
	g_autoptr(Timeline) timeline = scenario_finish(scenario, 50);
	g_assert_cmpint(timeline->threads[a].state_ns[SPAN_RUNNABLE], ==, 6);
	g_assert_cmpint(timeline->threads[a].state_ns[SPAN_BLOCKED], ==, 20);
}

static void test_samples_show_a_lost_switch_in(void)
{
	Scenario *scenario = scenario_new(10);
	ThreadId a = scenario_thread(scenario, "a");
	scenario_start(scenario, 0, a);
	for (int from_ns = 0; from_ns <= 100; from_ns += 100) {
		scenario_leave(scenario, from_ns, a, THREAD_PREEMPTED, -1, "main parse");
		scenario_sample(scenario, from_ns + 1, a, "main parse");
		for (int ns = 40; ns < 100; ns += 10)
			scenario_sample(scenario, from_ns + ns, a, "main render");
	}
	g_autoptr(Timeline) timeline = scenario_finish(scenario, 200);
	g_assert_cmpint(timeline->threads[a].state_ns[SPAN_RUNNABLE], ==, 2 * 30);
	g_assert_cmpint(time_in(timeline, a, "main render"), ==, 2 * 70);
}

static void test_sampled_waits_are_unbiased(void)
{
	enum {
		QUANTUM = 1000,
		ROUNDS = 3000,
		SHORT = 10,
		LONG = 600
	};
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	Scenario *scenario = scenario_new(1000);
	ThreadId a = scenario_thread(scenario, "a");
	scenario_start(scenario, 0, a);
	int64_t now = 0;
	for (int i = 0; i < ROUNDS * 21; i++) {
		int length = i % 21 ? SHORT : LONG;
		scenario_block(scenario, ++now, a, NULL);
		scenario_wake(scenario, now + length, a, WAKE_TIMER, 0);
		scenario_run(scenario, now + length, a);
		Event taken = { .kind = EVENT_WAIT_STACK, .time_ns = now, .thread = a, .count = QUANTUM };
		taken.stack = scenario_stack(scenario, length == LONG ? "main rare" : "main frequent");
		if (g_rand_int_range(random, 0, QUANTUM) < length)
			trace_writer_add_event(scenario->writer, &taken);
		now += length;
	}
	g_autoptr(Timeline) timeline = scenario_finish(scenario, now);
	g_assert_cmpfloat_with_epsilon((double)time_in(timeline, a, "main rare") / (ROUNDS * LONG), 1, 0.05);
	g_assert_cmpfloat_with_epsilon((double)time_in(timeline, a, "main frequent") / (ROUNDS * 20 * SHORT), 1, 0.1);
}

static void test_last_outsider_does_not_keep_the_cpu(void)
{
	Scenario *scenario = scenario_new(10);
	ThreadId a = scenario_thread(scenario, "a"), outsider = scenario_outsider(scenario, "kworker");
	scenario_start(scenario, 0, a);
	scenario_displace(scenario, 10, a, THREAD_PREEMPTED, outsider, "main");
	g_autoptr(Timeline) timeline = scenario_finish(scenario, 100);
	const Cpu *cpu = &timeline->cpus[0];
	g_assert_cmpuint(cpu->turns[cpu_turn_at(cpu, 90)].thread, ==, THREAD_UNKNOWN);
}

static void assert_time_adds_up(const Timeline *timeline)
{
	for (ThreadId id = 1; id < timeline->thread_count; id++) {
		const Thread *thread = &timeline->threads[id];
		const int64_t *ns = thread->state_ns;
		g_assert_cmpint(ns[0] + ns[1] + ns[2], ==, thread->end_ns - thread->start_ns);

		int64_t reached_ns = thread->start_ns;
		Slices slices = slices_of(thread, 0, INT64_MAX);
		for (Slice slice; slices_next(&slices, &slice); reached_ns = slice.end_ns) {
			g_assert_cmpint(slice.start_ns, ==, reached_ns);
			g_assert_cmpint(slice.end_ns, >, slice.start_ns);
			g_assert_cmpuint(slice.stack, !=, STACK_NONE);
		}
		g_assert_cmpint(reached_ns, ==, thread->end_ns);
	}
}

static void test_random_schedules_add_up(void)
{
	for (uint32_t seed = 0; seed < 200; seed++) {
		g_autoptr(Timeline) timeline = scenario_random(seed, 600, seed % 2 ? 0.1 : 0);
		assert_time_adds_up(timeline);
		g_assert_true(timeline_clip(timeline, 300 + seed, 305 + 9 * seed, NULL));
		assert_time_adds_up(timeline);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/timeline/states-and-stacks", test_states_and_stacks);
	g_test_add_func("/timeline/window", test_window);
	g_test_add_func("/timeline/wake-before-switch-out", test_wake_before_switch_out);
	g_test_add_func("/timeline/sampled-waits-are-unbiased", test_sampled_waits_are_unbiased);
	g_test_add_func("/timeline/random-schedules-add-up", test_random_schedules_add_up);
	g_test_add_func("/timeline/last-outsider-does-not-keep-the-cpu", test_last_outsider_does_not_keep_the_cpu);
	g_test_add_func("/timeline/lost-switch-in", test_samples_show_a_lost_switch_in);
	return g_test_run();
}
