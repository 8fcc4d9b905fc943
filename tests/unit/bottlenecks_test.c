#include "analysis/bottlenecks/bottlenecks.h"
#include "analysis/weights.h"
#include "base/units.h"
#include "support/scenario.h"

#include <sys/syscall.h>

#define LOCK "main update libc:pthread_mutex_lock"

static const ThreadCriticality *row_of(const Bottlenecks *result, ThreadId id)
{
	for (guint i = 0; i < result->threads->len; i++)
		if (g_array_index(result->threads, ThreadCriticality, i).thread->id == id)
			return &g_array_index(result->threads, ThreadCriticality, i);
	g_assert_not_reached();
}

static const Bottleneck *assert_finding(const Bottlenecks *result, guint rank, const char *stack, SpanState state,
                                        int64_t critical_ns)
{
	g_assert_cmpuint(rank, <, result->findings->len);
	const Bottleneck *finding = &g_array_index(result->findings, Bottleneck, rank);
	g_autofree char *text = scenario_context_text(result->timeline->contexts, finding->context);
	g_assert_cmpstr(text, ==, stack);
	g_assert_cmpint(finding->state, ==, state);
	g_assert_cmpint(finding->critical_ns, ==, critical_ns);
	return finding;
}

static void resume(Scenario *scenario, int64_t time_ns, ThreadId thread, WakeCause cause, ThreadId waker)
{
	scenario_wake(scenario, time_ns, thread, cause, waker);
	scenario_run(scenario, time_ns, thread);
}

static ThreadId start(Scenario *scenario, const char *name)
{
	ThreadId thread = scenario_thread(scenario, name);
	scenario_start(scenario, 0, thread);
	return thread;
}

static void sleep_in(Scenario *scenario, int64_t time_ns, ThreadId thread, const char *stack)
{
	scenario_leave(scenario, time_ns, thread, THREAD_SLEEPING, SYS_clock_nanosleep, stack);
}

/* Wakes every 100 ns for 5. */
static void beat(Scenario *scenario, ThreadId heartbeat, int64_t from_ns, int64_t to_ns)
{
	for (int64_t time_ns = from_ns; time_ns < to_ns; time_ns += 100) {
		resume(scenario, time_ns, heartbeat, WAKE_TIMER, 0);
		sleep_in(scenario, time_ns + 5, heartbeat, "beat libc:usleep");
	}
}

static void test_worked_example(void)
{
	Scenario *scenario = scenario_new(1000);
	ThreadId t1 = start(scenario, "t1"), t2 = start(scenario, "t2");
	ThreadId t3 = start(scenario, "t3"), t4 = start(scenario, "t4");
	scenario_block(scenario, 12, t4, "main");
	scenario_block(scenario, 18, t3, "main");
	scenario_block(scenario, 22, t2, "main");
	scenario_wake(scenario, 62, t2, WAKE_THREAD, t1);
	scenario_run(scenario, 66, t2);
	scenario_block(scenario, 70, t1, "main");
	scenario_block(scenario, 80, t2, "main");
	g_autoptr(Timeline) timeline = scenario_finish(scenario, 80);
	g_autoptr(Bottlenecks) result = bottlenecks_find(timeline, 0);

	const int64_t expected_ns[] = { 0, 51, 19, 5, 3 };
	for (ThreadId id = t1; id <= t4; id++) {
		g_assert_cmpint(row_of(result, id)->criticality_ns, ==, expected_ns[id]);
		g_assert_cmpint(row_of(result, id)->runnable_share_ns, ==, id == t2 ? 2 : 0);
	}
	g_assert_cmpuint(result->parallelism.usual, ==, 4);
	g_assert_cmpint(result->critical_ns, ==, 50);
	g_assert_cmpfloat(g_array_index(result->parallelism.curve, ParallelismPoint, 63).runnable, ==, 1);

	g_autoptr(Bottlenecks) wider = bottlenecks_find(timeline, 3);
	g_assert_cmpint(wider->critical_ns, ==, 62);
}

/* One stretch on a CPU, of which only the second half is serial, ends at a barrier. */
static void test_samples_are_weighted_by_their_own_moment(void)
{
	Scenario *scenario = scenario_new(100);
	ThreadId a = start(scenario, "worker"), b = start(scenario, "worker"), idle = start(scenario, "pool");
	scenario_block(scenario, 0, idle, "pool libc:pthread_cond_wait");
	scenario_sample(scenario, 50, a, "main transform");
	scenario_block(scenario, 100, b, "main@9 libc:pthread_barrier_wait");
	scenario_sample(scenario, 150, a, "main merge@3");
	scenario_sample(scenario, 250, a, "main merge@4");
	scenario_sample(scenario, 350, a, "main merge@4 libc:memcpy");
	resume(scenario, 400, b, WAKE_THREAD, a);
	resume(scenario, 400, idle, WAKE_THREAD, a);
	g_autoptr(Timeline) timeline = scenario_finish(scenario, 400);
	g_autoptr(Bottlenecks) result = bottlenecks_find(timeline, 0);

	g_assert_cmpuint(result->findings->len, ==, 1);
	const Bottleneck *merge = assert_finding(result, 0, "main merge", SPAN_RUNNING, 300);
	g_assert_cmpuint(merge->location->line, ==, 4);
	g_assert_cmpint(g_array_index(merge->lines, CriticalPlace, 0).critical_ns, ==, 200);
	g_assert_cmpint(g_array_index(result->functions, CriticalPlace, 0).critical_ns, ==, 300);
	const Waiter *first = &g_array_index(merge->waiters, Waiter, 0);
	g_assert_cmpint(first->mechanism, ==, WAIT_BARRIER);
	g_assert_cmpuint(first->location->line, ==, 9);
	g_assert_cmpfloat(first->waited_ns, ==, 300);
	g_assert_true(g_array_index(merge->waiters, Waiter, 1).loose);
}

/* The main thread joins the heartbeat, and the second waiter gets the lock from the first. */
static void test_sleeping_holder_beside_a_heartbeat(void)
{
	Scenario *scenario = scenario_new(1000);
	ThreadId first = start(scenario, "app"), heartbeat = start(scenario, "heartbeat");
	ThreadId holder = start(scenario, "holder"), a = start(scenario, "worker"), b = start(scenario, "worker");
	scenario_block(scenario, 0, first, "main libc:pthread_join");
	sleep_in(scenario, 0, heartbeat, "beat libc:usleep");
	scenario_block(scenario, 0, a, LOCK);
	scenario_block(scenario, 0, b, LOCK);
	sleep_in(scenario, 0, holder, "main flush libc:usleep");
	beat(scenario, heartbeat, 50, 1000);
	resume(scenario, 1000, holder, WAKE_TIMER, 0);
	resume(scenario, 1000, a, WAKE_THREAD, holder);
	resume(scenario, 1000, b, WAKE_THREAD, a);
	resume(scenario, 1000, heartbeat, WAKE_TIMER, 0);
	resume(scenario, 1000, first, WAKE_THREAD, heartbeat);
	g_autoptr(Timeline) timeline = scenario_finish(scenario, 1000);
	g_autoptr(Bottlenecks) result = bottlenecks_find(timeline, 0);

	const Bottleneck *flush = assert_finding(result, 0, "main flush", SPAN_BLOCKED, 1000);
	g_assert_cmpint(row_of(result, heartbeat)->criticality_ns, ==, 0);
	g_assert_cmpint(result->wall.ns[WALL_SLEEP], ==, 1000);
	g_assert_cmpuint(flush->waiters->len, ==, 1);
	g_assert_cmpuint(g_array_index(flush->waiters, Waiter, 0).threads, ==, 2);
	g_assert_cmpfloat(g_array_index(result->locks, ContendedLock, 0).total.waited_ns, ==, 2000);
}

static void test_heartbeat_hides_no_serial_time(void)
{
	Scenario *scenario = scenario_new(1000);
	ThreadId first = start(scenario, "app"), heartbeat = start(scenario, "heartbeat");
	sleep_in(scenario, 0, heartbeat, "beat libc:usleep");
	scenario_sample(scenario, 10, first, "main work");
	beat(scenario, heartbeat, 50, 1000);
	g_autoptr(Timeline) timeline = scenario_finish(scenario, 1000);
	g_autoptr(Bottlenecks) result = bottlenecks_find(timeline, 0);
	assert_finding(result, 0, "main work", SPAN_RUNNING, 1000);
}

static void test_lone_waits(void)
{
	static const struct {
		ThreadState state;
		int syscall;
		WakeCause cause;
		WallKind kind;
	} waits[] = {
		{ THREAD_SLEEPING, SYS_clock_nanosleep, WAKE_TIMER, WALL_SLEEP },
		{ THREAD_SLEEPING, SYS_futex, WAKE_TIMER, WALL_SLEEP },
		{ THREAD_IO_WAIT, SYS_fsync, WAKE_DISK, WALL_DISK },
		{ THREAD_IO_WAIT, SYS_read, WAKE_DISK, WALL_DISK },
		{ THREAD_SLEEPING, SYS_write, WAKE_THREAD, WALL_BLOCKED },
		{ THREAD_SLEEPING, SYS_flock, WAKE_THREAD, WALL_BLOCKED },
		{ THREAD_SLEEPING, SYS_epoll_wait, WAKE_TIMER, WALL_IDLE },
		{ THREAD_SLEEPING, SYS_read, WAKE_THREAD, WALL_IDLE },
		{ THREAD_SLEEPING, SYS_accept, WAKE_NETWORK, WALL_IDLE },
		{ THREAD_STOPPED, -1, WAKE_THREAD, WALL_IDLE },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(waits); i++) {
		Scenario *scenario = scenario_new(1000);
		ThreadId first = start(scenario, "app"), heartbeat = start(scenario, "heartbeat");
		ThreadId outsider = scenario_outsider(scenario, "client");
		sleep_in(scenario, 0, heartbeat, "beat libc:usleep");
		scenario_leave(scenario, 20, first, waits[i].state, waits[i].syscall, "main wait libc:call");
		beat(scenario, heartbeat, 50, 1000);
		resume(scenario, 1000, first, waits[i].cause, waits[i].cause == WAKE_THREAD ? outsider : 0);
		g_autoptr(Timeline) timeline = scenario_finish(scenario, 1000);
		g_autoptr(Bottlenecks) result = bottlenecks_find(timeline, 0);

		g_assert_cmpint(result->wall.ns[waits[i].kind], ==, 980);
		g_assert_cmpint(row_of(result, first)->blocked_ns, ==, waits[i].kind == WALL_IDLE ? 0 : 980);
		g_assert_cmpint(row_of(result, heartbeat)->criticality_ns, ==, 0);
	}
}

static void test_spinning_is_waiting(void)
{
	Scenario *scenario = scenario_new(100);
	ThreadId a = start(scenario, "worker"), b = start(scenario, "worker");
	scenario_sample(scenario, 50, a, "main merge");
	scenario_sample(scenario, 50, b, "main await libc:sched_yield kernel:schedule");
	g_autoptr(Timeline) timeline = scenario_finish(scenario, 100);
	g_autoptr(Bottlenecks) result = bottlenecks_find(timeline, 0);

	const Bottleneck *merge = assert_finding(result, 0, "main merge", SPAN_RUNNING, 100);
	g_assert_cmpint(g_array_index(merge->waiters, Waiter, 0).mechanism, ==, WAIT_SPIN);
	g_assert_cmpstr(g_array_index(result->spins, Site, 0).location->function, ==, "await");
	g_assert_cmpfloat(g_array_index(result->spins, Site, 0).cpu_ns, ==, 100);
}

static void test_ring_of_wakers(void)
{
	Scenario *scenario = scenario_new(100);
	ThreadId a = start(scenario, "a"), b = start(scenario, "b"), busy = start(scenario, "busy");
	scenario_block(scenario, 0, a, LOCK);
	scenario_block(scenario, 0, b, LOCK);
	scenario_sample(scenario, 10, busy, "main work");
	scenario_exit(scenario, 50, busy);
	scenario_wake(scenario, 100, a, WAKE_THREAD, b);
	scenario_wake(scenario, 100, b, WAKE_THREAD, a);
	g_autoptr(Timeline) timeline = scenario_finish(scenario, 100);
	g_autoptr(Bottlenecks) result = bottlenecks_find(timeline, 0);
	g_assert_cmpuint(assert_finding(result, 0, "main work", SPAN_RUNNING, 50)->waiters->len, ==, 0);
	g_assert_cmpint(result->wall.ns[WALL_IDLE], ==, 50);
}

static int64_t total_weight(const Timeline *timeline, Weight weight)
{
	g_autoptr(GArray) weights = weights_collect(timeline, weight);
	int64_t total_ns = 0;
	for (guint i = 0; i < weights->len; i++)
		total_ns += g_array_index(weights, StackWeight, i).ns;
	return total_ns;
}

static void assert_adds_up(const Timeline *timeline)
{
	g_autoptr(Bottlenecks) result = bottlenecks_find(timeline, 0);
	int64_t duration_ns = timeline_duration_ns(timeline), busy_ns = duration_ns - result->wall.ns[WALL_IDLE];
	int64_t wall_ns = 0, shares_ns = 0, life_ns = 0, running_ns = 0;
	for (WallKind kind = 0; kind < WALL_KIND_COUNT; kind++)
		wall_ns += result->wall.ns[kind];
	for (guint i = 0; i < result->threads->len; i++) {
		const ThreadCriticality *row = &g_array_index(result->threads, ThreadCriticality, i);
		shares_ns += row->criticality_ns + row->runnable_share_ns;
		life_ns += row->thread->end_ns - row->thread->start_ns;
		running_ns += row->thread->state_ns[SPAN_RUNNING];
	}
	g_assert_cmpint(wall_ns, ==, duration_ns);
	g_assert_cmpint(ABS(shares_ns - busy_ns), <=, result->threads->len); /* Each row is rounded. */
	g_assert_cmpint(total_weight(timeline, WEIGHT_CRITICALITY), ==, busy_ns);
	g_assert_cmpint(total_weight(timeline, WEIGHT_WALL), ==, life_ns);
	g_assert_cmpint(total_weight(timeline, WEIGHT_CPU), ==, running_ns);
	g_assert_cmpint(total_weight(timeline, WEIGHT_WAIT), ==, life_ns - running_ns);
}

static void test_random_schedules_add_up(void)
{
	for (uint32_t seed = 1; seed <= 60; seed++) {
		g_autoptr(Timeline) timeline = scenario_random(seed, 2000, seed % 3 * 0.1);
		assert_adds_up(timeline);
		g_assert_true(timeline_clip(timeline, 1000 + seed, 5000, NULL));
		assert_adds_up(timeline);
	}
}

/* Eight threads are active for 100 ms, and three of them for 100 ms more. */
static int64_t critical_ns_on(int cpus)
{
	Scenario *scenario = scenario_new(NS_PER_MS);
	trace_writer_set_property(scenario->writer, PROPERTY_CPU_COUNT, "%d", cpus);
	for (int i = 0; i < 8; i++)
		start(scenario, "worker");
	for (ThreadId thread = 4; thread <= 8; thread++)
		scenario_leave(scenario, 100 * NS_PER_MS, thread, THREAD_DEAD, SYS_exit, NULL);
	g_autoptr(Timeline) timeline = scenario_finish(scenario, 200 * NS_PER_MS);
	g_autoptr(Bottlenecks) result = bottlenecks_find(timeline, 0);
	return result->critical_ns;
}

static void test_a_thread_for_each_cpu_is_enough(void)
{
	g_assert_cmpint(critical_ns_on(2), ==, 0);
	g_assert_cmpint(critical_ns_on(8), ==, 100 * NS_PER_MS);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/bottlenecks/worked-example", test_worked_example);
	g_test_add_func("/bottlenecks/own-moment", test_samples_are_weighted_by_their_own_moment);
	g_test_add_func("/bottlenecks/sleeping-holder", test_sleeping_holder_beside_a_heartbeat);
	g_test_add_func("/bottlenecks/heartbeat-hides-nothing", test_heartbeat_hides_no_serial_time);
	g_test_add_func("/bottlenecks/lone-waits", test_lone_waits);
	g_test_add_func("/bottlenecks/spinning", test_spinning_is_waiting);
	g_test_add_func("/bottlenecks/ring", test_ring_of_wakers);
	g_test_add_func("/bottlenecks/random", test_random_schedules_add_up);
	g_test_add_func("/bottlenecks/enough-threads", test_a_thread_for_each_cpu_is_enough);
	return g_test_run();
}
