#include "analysis/path/overview.h"
#include "support/requests.h"
#include "view/words/chains.h"

#include <sys/syscall.h>

static Execution execution_on(ThreadId thread, int64_t start_ns, int64_t end_ns)
{
	return (Execution){ start_ns, end_ns - start_ns, .thread = thread, .end_thread = thread };
}

/* Lines of "time chain", largest first. */
static char *tabulate(const Timeline *timeline, const Execution *execution)
{
	g_autoptr(PathOverview) overview = path_overview_new(timeline, execution);
	GString *table = g_string_new(NULL);
	for (guint i = 0; i < overview->ranked_causes->len; i++) {
		const Cause *cause = causes_at(overview->causes, g_array_index(overview->ranked_causes, uint32_t, i));
		g_autofree char *chain = scenario_context_text(timeline->contexts,
		                                               blame_context(cause->example.blames, cause->example.id));
		g_string_append_printf(table, "%.0f %s\n", cause->ns, chain);
	}
	return g_string_free(table, FALSE);
}

static void assert_table(const Timeline *timeline, Execution execution, const char *expected)
{
	g_autofree char *table = tabulate(timeline, execution.thread ? &execution : NULL);
	g_assert_cmpstr(table, ==, expected);
}

static void assert_first_theme(const Timeline *timeline, Execution execution, const char *expected)
{
	g_autoptr(PathOverview) overview = path_overview_new(timeline, execution.thread ? &execution : NULL);
	g_autofree char *words = theme_describe(overview->causes, g_array_index(overview->ranked_themes, uint32_t, 0));
	g_assert_cmpstr(words, ==, expected);
}

static const Execution WHOLE_RUN = { 0 };

static void test_worked_example(void)
{
	Scenario *scenario = scenario_new(1);
	ThreadId a = scenario_thread(scenario, "A"), b = scenario_thread(scenario, "B"),
		 h = scenario_thread(scenario, "H");
	scenario_start(scenario, 0, a);
	scenario_start(scenario, 0, b);
	scenario_sample(scenario, 5, a, "main work");
	scenario_displace(scenario, 10, a, THREAD_SLEEPING, h, "main lock");
	scenario_sample(scenario, 12, b, "flush");
	scenario_leave(scenario, 15, b, THREAD_IO_WAIT, SYS_fsync, "flush libc:fsync");
	scenario_wake(scenario, 41, b, WAKE_DISK, 0);
	scenario_run(scenario, 44, b);
	scenario_sample(scenario, 47, b, "flush");
	scenario_wake(scenario, 50, a, WAKE_THREAD, b);
	scenario_sample(scenario, 54, h, "spin");
	scenario_displace(scenario, 58, h, THREAD_PREEMPTED, a, "spin");
	scenario_sample(scenario, 64, a, "main work");
	g_autoptr(Timeline) timeline = scenario_finish(scenario, 80);

	Execution execution = execution_on(a, 0, 70);
	assert_table(timeline, execution,
	             "26 main lock [thread B] flush fsync [disk]\n"
	             "22 main work\n"
	             "11 main lock [thread B] flush\n"
	             "8 main lock [runnable] [thread H] spin\n"
	             "3 main lock [thread B] flush fsync [runnable]\n");
	assert_first_theme(timeline, execution,
	                   "in lock (app.c:1), waiting for a lock while thread B is in flush (app.c:1), waiting for "
	                   "the disk in fsync");
	g_autoptr(ExecutionTrees) trees = execution_trees_of_one(timeline, &execution);
	ExecutionTimes times = execution_times(trees, 0);
	g_assert_cmpint(times.path_ns[STATE_RUNNING], ==, 33);
	g_assert_cmpint(times.path_ns[STATE_DISK], ==, 26);
	g_assert_cmpint(times.path_ns[STATE_RUNNABLE], ==, 11);
	g_assert_cmpint(times.own_ns[SPAN_BLOCKED], ==, 40);
	g_assert_cmpuint(trees->switches[0], ==, 1);
}

static void test_leaves(void)
{
	Scenario *scenario = scenario_new(1);
	ThreadId app = scenario_thread(scenario, "app"), other = scenario_outsider(scenario, "other");
	scenario_start(scenario, 0, app);
	scenario_leave(scenario, 0, app, THREAD_THROTTLED, -1, "a");
	scenario_run(scenario, 70, app);
	scenario_leave(scenario, 70, app, THREAD_SLEEPING, SYS_nanosleep, "b");
	scenario_resume(scenario, 130, app, WAKE_TIMER, 0);
	scenario_leave(scenario, 130, app, THREAD_IO_WAIT, -1, "c");
	scenario_resume(scenario, 180, app, WAKE_DISK, 0);
	scenario_leave(scenario, 180, app, THREAD_SLEEPING, SYS_read, "d");
	scenario_resume(scenario, 220, app, WAKE_NETWORK, 0);
	scenario_leave(scenario, 220, app, THREAD_SLEEPING, SYS_read, "e");
	scenario_resume(scenario, 250, app, WAKE_THREAD, other);
	scenario_displace(scenario, 250, app, THREAD_PREEMPTED, other, "f");
	scenario_displace(scenario, 270, other, THREAD_SLEEPING, app, NULL);
	scenario_block(scenario, 270, app, "g");
	g_autoptr(Timeline) timeline = scenario_finish(scenario, 280);
	assert_table(timeline, WHOLE_RUN,
	             "70 a [throttled]\n60 b [timer]\n50 c [page fault]\n40 d [network]\n"
	             "30 e [outside task] [thread other]\n20 f [runnable] [thread other]\n10 g [unknown]\n");
}

static void test_lock_passed_along_a_queue(void)
{
	Scenario *scenario = scenario_new(10);
	ThreadId holder = scenario_thread(scenario, "janitor"), queue[3];
	scenario_start(scenario, 0, holder);
	for (int i = 0; i < 3; i++) {
		queue[i] = scenario_thread(scenario, "worker");
		scenario_start(scenario, 0, queue[i]);
		scenario_block(scenario, 0, queue[i],
		               i ? "get lookup libc:pthread_mutex_lock" : "put lookup libc:pthread_mutex_lock");
	}
	int64_t now_ns = 0;
	scenario_compute(scenario, &now_ns, holder, 100, "compact");
	for (int i = 0; i < 3; i++) {
		scenario_resume(scenario, now_ns, queue[i], WAKE_THREAD, i ? queue[i - 1] : holder);
		scenario_compute(scenario, &now_ns, queue[i], 10, "get lookup");
	}
	g_autoptr(Timeline) timeline = scenario_finish(scenario, 200);
	assert_table(timeline, execution_on(queue[2], 0, 130),
	             "100 get lookup pthread_mutex_lock [thread janitor] compact\n"
	             "20 get lookup pthread_mutex_lock [thread worker] get lookup\n10 get lookup\n");
}

static void test_samples_after_the_wait_take_no_blame(void)
{
	Scenario *scenario = scenario_new(100);
	ThreadId app = scenario_thread(scenario, "app"), holder = scenario_thread(scenario, "holder");
	scenario_start(scenario, 0, app);
	scenario_start(scenario, 0, holder);
	scenario_block(scenario, 0, app, "lock");
	scenario_sample(scenario, 1, holder, "critical");
	scenario_resume(scenario, 100, app, WAKE_THREAD, holder);
	scenario_sample(scenario, 101, holder, "innocent");
	g_autoptr(Timeline) timeline = scenario_finish(scenario, 200);
	assert_table(timeline, execution_on(app, 0, 100), "100 lock [thread holder] critical\n");
}

static void add_request(Scenario *scenario, ThreadId thread, int64_t issue_ns, int64_t end_ns, uint32_t device)
{
	Event request = { end_ns, end_ns - issue_ns, thread, .count = device, .kind = EVENT_DISK_REQUEST };
	trace_writer_add_event(scenario->writer, &request);
}

static Timeline *share_a_disk(int64_t writer_end_ns, int64_t backup_end_ns)
{
	Scenario *scenario = scenario_new(1);
	ThreadId app = scenario_thread(scenario, "app"), writer = scenario_thread(scenario, "writer");
	ThreadId backup = scenario_outsider(scenario, "backup"), elsewhere = scenario_outsider(scenario, "elsewhere");
	scenario_start(scenario, 0, app);
	scenario_start(scenario, 0, writer);
	scenario_leave(scenario, 0, writer, THREAD_IO_WAIT, SYS_write, "dump");
	scenario_leave(scenario, 0, app, THREAD_IO_WAIT, SYS_fsync, "commit");
	add_request(scenario, backup, 0, backup_end_ns, 1);
	add_request(scenario, writer, 0, writer_end_ns, 1);
	add_request(scenario, elsewhere, 0, 100, 2);
	add_request(scenario, app, 0, 100, 1);
	scenario_resume(scenario, 100, app, WAKE_DISK, 0);
	return scenario_finish(scenario, 100);
}

static void test_disk_rivals(void)
{
	g_autoptr(Timeline) crowded = share_a_disk(90, 30);
	assert_table(crowded, execution_on(1, 0, 100),
	             "75 commit [disk] [thread writer] dump\n25 commit [disk] [thread backup]\n");
	g_autoptr(Timeline) brushed = share_a_disk(10, 5);
	assert_table(brushed, execution_on(1, 0, 100),
	             "85 commit [disk]\n10 commit [disk] [thread writer] dump\n5 commit [disk] [thread backup]\n");
}

static void test_creator(void)
{
	Scenario *scenario = scenario_new(10);
	ThreadId app = scenario_thread(scenario, "app"), shell = scenario_process(scenario, "sh");
	ThreadId child = scenario_process(scenario, "cc");
	int64_t now_ns = 0;
	scenario_start(scenario, 0, app);
	scenario_start(scenario, 0, shell);
	scenario_leave(scenario, 0, app, THREAD_SLEEPING, SYS_read, "collect");
	scenario_compute(scenario, &now_ns, shell, 30, "expand");
	scenario_fork(scenario, now_ns, shell, child);
	scenario_run(scenario, now_ns, child);
	scenario_compute(scenario, &now_ns, child, 70, "compile");
	scenario_resume(scenario, now_ns, app, WAKE_THREAD, child);
	g_autoptr(Timeline) timeline = scenario_finish(scenario, now_ns);
	assert_table(timeline, WHOLE_RUN, "70 collect [thread cc] compile\n30 collect [thread sh] expand\n");
}

static void test_handover(void)
{
	Scenario *scenario = scenario_new(10);
	ThreadId front = scenario_thread(scenario, "front"), worker = scenario_thread(scenario, "worker");
	ThreadId store = scenario_thread(scenario, "store");
	for (ThreadId thread = front; thread <= store; thread++)
		scenario_start(scenario, 0, thread);
	scenario_block(scenario, 0, store, "idle");
	scenario_sample(scenario, 10, front, "parse");
	scenario_sample(scenario, 10, worker, "earlier_request");
	scenario_block(scenario, 30, worker, "idle");
	int64_t now_ns = 50;
	scenario_resume(scenario, now_ns, worker, WAKE_THREAD, front);
	scenario_compute(scenario, &now_ns, worker, 10, "serve");
	scenario_resume(scenario, now_ns, store, WAKE_THREAD, worker);
	scenario_block(scenario, now_ns, worker, "serve ask");
	scenario_compute(scenario, &now_ns, store, 30, "find");
	scenario_resume(scenario, now_ns, worker, WAKE_THREAD, store);
	scenario_compute(scenario, &now_ns, worker, 10, "serve");
	g_autoptr(Timeline) timeline = scenario_finish(scenario, now_ns);
	assert_table(timeline, (Execution){ 0, 100, .thread = front, .end_thread = worker },
	             "50 parse\n30 serve ask [thread store] find\n20 serve\n");
}

static void test_threads_that_wake_each_other(void)
{
	Scenario *scenario = scenario_new(1);
	ThreadId a = scenario_thread(scenario, "A"), b = scenario_thread(scenario, "B");
	scenario_start(scenario, 0, a);
	scenario_start(scenario, 0, b);
	scenario_block(scenario, 0, a, "here");
	scenario_block(scenario, 0, b, "there");
	scenario_wake(scenario, 10, a, WAKE_THREAD, b);
	scenario_wake(scenario, 10, b, WAKE_THREAD, a);
	g_autoptr(Timeline) timeline = scenario_finish(scenario, 10);
	assert_table(timeline, execution_on(a, 0, 10), "10 here [thread B] there [unknown]\n");
}

static void test_deep_chain(void)
{
	enum {
		DEPTH = 50000
	};
	Scenario *scenario = scenario_new(10);
	int64_t now_ns = 0;
	scenario_start(scenario, 0, scenario_process(scenario, "p0"));
	for (ThreadId parent = 1; parent < DEPTH; parent++) {
		g_autofree char *name = g_strdup_printf("p%u", parent);
		ThreadId child = scenario_process(scenario, name);
		scenario_fork(scenario, ++now_ns, parent, child);
		scenario_leave(scenario, now_ns, parent, THREAD_SLEEPING, SYS_wait4, "main reap");
		scenario_run(scenario, now_ns, child);
	}
	scenario_sleep(scenario, &now_ns, DEPTH, 1000000, "main nap");
	for (ThreadId child = DEPTH; child > 1; child--) {
		scenario_resume(scenario, ++now_ns, child - 1, WAKE_THREAD, child);
		scenario_exit(scenario, now_ns, child);
	}
	g_autoptr(Timeline) timeline = scenario_finish(scenario, now_ns);
	g_autofree char *table = tabulate(timeline, NULL);
	*strchr(table, '\n') = 0;
	g_assert_true(g_str_has_prefix(table, "1000000 main reap [thread p1] main reap"));
	g_assert_true(g_str_has_suffix(table, "[more threads] [thread p49999] main nap [timer]"));
	g_assert_cmpuint(strlen(table), <, 400);
}

static void test_threads_that_die_with_the_process(void)
{
	Scenario *scenario = scenario_new(10);
	ThreadId app = scenario_thread(scenario, "app"), spinner = scenario_thread(scenario, "spinner");
	scenario_start(scenario, 0, app);
	scenario_resume(scenario, 0, spinner, WAKE_THREAD, app);
	scenario_sample(scenario, 5, app, "work");
	scenario_sample(scenario, 5, spinner, "spin");
	scenario_exit(scenario, 99, app);
	scenario_sample(scenario, 99, spinner, "spin");
	scenario_exit(scenario, 100, spinner);
	g_autoptr(Timeline) timeline = scenario_finish(scenario, 100);
	assert_table(timeline, WHOLE_RUN, "99 work\n1 spin\n");
}

static void test_wait_ended_by_a_fatal_signal(void)
{
	const int64_t killed_ns = 2000000000;
	for (int by_timer = 0; by_timer < 2; by_timer++) {
		Scenario *scenario = scenario_new(10);
		ThreadId app = scenario_thread(scenario, "app"), killer = scenario_outsider(scenario, "kill");
		scenario_start(scenario, 0, app);
		scenario_block(scenario, 0, app, "main libc:pthread_join");
		scenario_resume(scenario, killed_ns, app, by_timer ? WAKE_TIMER : WAKE_THREAD, by_timer ? 0 : killer);
		scenario_exit(scenario, killed_ns + 10, app);
		g_autoptr(Timeline) timeline = scenario_finish(scenario, killed_ns + 10);
		assert_table(timeline, execution_on(app, 0, killed_ns), "2000000000 main pthread_join [unknown]\n");
	}
}

/* Two stages work side by side for 1,000 ns. The second then waits `late_ns` for the first, which rested until
 * `began_ns`. */
static Timeline *finish_late(int64_t began_ns, int64_t late_ns)
{
	Scenario *scenario = scenario_new(1);
	ThreadId second = scenario_thread(scenario, "second"), first = scenario_thread(scenario, "first");
	scenario_start(scenario, 0, second);
	scenario_start(scenario, 0, first);
	int64_t now_ns = 0;
	scenario_sleep(scenario, &now_ns, first, began_ns, "rest");
	scenario_sample(scenario, 900, first, "produce");
	scenario_sample(scenario, 900, second, "consume");
	scenario_leave(scenario, 1000, second, THREAD_SLEEPING, SYS_read, "fill");
	scenario_resume(scenario, 1000 + late_ns, second, WAKE_THREAD, first);
	return scenario_finish(scenario, 1000 + late_ns);
}

static void test_run_stays_on_the_thread_that_was_behind(void)
{
	g_autoptr(Timeline) slower = finish_late(0, 200);
	assert_table(slower, WHOLE_RUN, "1200 fill [thread first] produce\n");
	assert_table(slower, execution_on(1, 0, 1200), "1000 consume\n200 fill [thread first] produce\n");
	g_autoptr(Timeline) brief = finish_late(0, 10);
	assert_table(brief, WHOLE_RUN, "910 consume\n100 fill [thread first] produce\n");
	g_autoptr(Timeline) rested = finish_late(800, 200);
	assert_table(rested, WHOLE_RUN, "800 consume\n400 fill [thread first] produce\n");
}

static void test_chosen_thread_has_its_own_life(void)
{
	Scenario *scenario = scenario_new(1);
	ThreadId make = scenario_process(scenario, "make"), compiler = scenario_process(scenario, "cc1");
	scenario_start(scenario, 0, make);
	scenario_fork(scenario, 100, make, compiler);
	scenario_run(scenario, 100, compiler);
	scenario_sample(scenario, 110, compiler, "compile");
	scenario_exit(scenario, 120, compiler);
	g_autoptr(Timeline) timeline = scenario_finish(scenario, 2000);
	g_assert_true(timeline_select_threads(timeline, (const char *const[]){ "cc1", NULL }, NULL));
	assert_table(timeline, WHOLE_RUN, "20 compile\n");
}

/* The first thread waits twice in nameless system code. An exit ends the second wait. */
static Timeline *wait_twice(const char *first_stack)
{
	static const char second_stack[] = "main@5 libc:libc.so.6+0x10";
	Scenario *scenario = scenario_new(1);
	ThreadId first = scenario_thread(scenario, "app"), worker = scenario_thread(scenario, "worker");
	scenario_start(scenario, 0, first);
	scenario_start(scenario, 0, worker);
	for (int end_ns = 10; end_ns <= 110; end_ns += 100) {
		bool exits = end_ns == 110;
		scenario_block(scenario, exits ? 11 : 0, first, exits ? second_stack : first_stack ?: second_stack);
		scenario_sample(scenario, end_ns - 5, worker, "work@2");
		scenario_wake(scenario, end_ns, first, WAKE_THREAD, worker);
		Event waking = { end_ns, .kind = EVENT_WAKER_STACK, .thread = worker, .other = first,
			         .stack = exits ? STACK_EXITING : scenario_stack(scenario, "work@3") };
		trace_writer_add_event(scenario->writer, &waking);
		scenario_run(scenario, end_ns, first);
	}
	scenario_exit(scenario, 110, worker);
	return scenario_finish(scenario, 110);
}

static void test_join_without_symbols(void)
{
	g_autoptr(Timeline) joins = wait_twice("main@4 libc:libc.so.6+0x10");
	assert_first_theme(joins, execution_on(1, 11, 110),
	                   "in main (app.c:5), waiting for a thread to end while thread worker runs work (app.c:2)");
	g_autoptr(Timeline) also_woken = wait_twice(NULL);
	assert_first_theme(also_woken, execution_on(1, 11, 110),
	                   "in main (app.c:5), waiting on a futex while thread worker runs work (app.c:2)");
}

static void collect(const Segment *segment, void *segments)
{
	g_array_append_vals(segments, segment, 1);
}

static void assert_adds_up(PathWalker *walker, const Execution *execution, int64_t start_ns, int64_t end_ns)
{
	g_autoptr(GArray) segments = g_array_new(FALSE, FALSE, sizeof(Segment));
	path_walk_joined(walker, execution, collect, segments);
	for (guint i = 0; i < segments->len; i++) {
		const Segment *segment = &g_array_index(segments, Segment, i);
		g_assert_cmpint(segment->start_ns, ==, start_ns);
		g_assert_cmpint(segment->duration_ns, >, 0);
		g_assert_cmpuint(segment->state, <, LEAF_STATE_COUNT);
		g_assert_cmpuint(segment->state, ==, blame_get(path_blames(walker), segment->blame)->state);
		start_ns += segment->duration_ns;
	}
	g_assert_cmpint(start_ns, ==, end_ns);
}

static void test_random_schedules(void)
{
	static const double drop_chances[] = { 0, 0.02, 0.3 };
	for (uint32_t seed = 0; seed < 150; seed++) {
		g_autoptr(Timeline) timeline = scenario_random(seed, 1000, drop_chances[seed % 3]);
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		if (seed % 5 == 0)
			g_assert_true(timeline_clip(timeline, timeline->end_ns / 4, timeline->end_ns * 3 / 4, NULL));
		g_autoptr(PathWalker) walker = path_walker_new(timeline);
		assert_adds_up(walker, NULL, timeline->start_ns, timeline->end_ns);
		for (int i = 0; i < 20; i++) {
			int64_t start_ns = g_rand_int_range(random, timeline->start_ns, timeline->end_ns);
			Execution execution = execution_on(g_rand_int_range(random, 1, 9), start_ns,
			                                   g_rand_int_range(random, start_ns, timeline->end_ns + 1));
			execution.end_thread = i % 2 ? execution.thread : (ThreadId)g_rand_int_range(random, 1, 9);
			assert_adds_up(walker, &execution, start_ns, execution_end_ns(&execution));
		}

		g_autoptr(PathOverview) overview = path_overview_new(timeline, NULL);
		int64_t steps_ns = 0;
		for (guint i = 0; i < overview->steps->len; i++)
			steps_ns += g_array_index(overview->steps, PathStep, i).duration_ns;
		g_assert_cmpint(steps_ns, ==, timeline_duration_ns(timeline));
		for (guint i = 0; i < overview->causes->themes->len; i++)
			g_free(theme_describe(overview->causes, i));
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/path/worked-example", test_worked_example);
	g_test_add_func("/path/leaves", test_leaves);
	g_test_add_func("/path/lock-passed-along-a-queue", test_lock_passed_along_a_queue);
	g_test_add_func("/path/samples-after-the-wait-take-no-blame", test_samples_after_the_wait_take_no_blame);
	g_test_add_func("/path/disk-rivals", test_disk_rivals);
	g_test_add_func("/path/creator", test_creator);
	g_test_add_func("/path/handover", test_handover);
	g_test_add_func("/path/threads-that-wake-each-other", test_threads_that_wake_each_other);
	g_test_add_func("/path/deep-chain", test_deep_chain);
	g_test_add_func("/path/threads-that-die-with-the-process", test_threads_that_die_with_the_process);
	g_test_add_func("/path/fatal-signal", test_wait_ended_by_a_fatal_signal);
	g_test_add_func("/path/thread-that-was-behind", test_run_stays_on_the_thread_that_was_behind);
	g_test_add_func("/path/chosen-thread", test_chosen_thread_has_its_own_life);
	g_test_add_func("/path/random-schedules", test_random_schedules);
	g_test_add_func("/path/join-without-symbols", test_join_without_symbols);
	return g_test_run();
}
