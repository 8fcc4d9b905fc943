#include "base/units.h"
#include "export/export.h"
#include "support/scenario.h"
#include "timeline/places.h"
#include "view/json/bottlenecks.h"
#include "view/json/info.h"
#include "view/json/summary.h"
#include "view/text/bottlenecks.h"
#include "view/text/info.h"
#include "view/text/summary.h"
#include "view/words/findings.h"
#include "view/words/phrases.h"
#include "view/words/summary.h"

#include <sys/syscall.h>

#define MS(count) ((count)*NS_PER_MS)

static ThreadId start(Scenario *scenario, const char *name)
{
	ThreadId thread = scenario_thread(scenario, name);
	scenario_start(scenario, 0, thread);
	return thread;
}

/* One sample a millisecond on each of the first `threads` threads. "%d" in the stack counts from 0 to 19. */
static void work(Scenario *scenario, int from_ms, int to_ms, ThreadId threads, const char *stack)
{
	for (int ms = from_ms; ms < to_ms; ms++) {
		g_autofree char *number = g_strdup_printf("%d", ms % 20);
		g_autoptr(GString) text = g_string_new(stack);
		g_string_replace(text, "%d", number, 0);
		for (ThreadId thread = 1; thread <= threads; thread++)
			scenario_sample(scenario, MS(ms) + MS(1) / 2, thread, text->str);
	}
}

static void assert_sentences(Timeline *loaded, const char *const *expected)
{
	g_autoptr(Timeline) timeline = loaded;
	g_autoptr(Summary) summary = summary_new(timeline, "");
	g_autoptr(GPtrArray) sentences = g_ptr_array_new_with_free_func(g_free);
	for (guint i = 0; i < summary->findings->len; i++)
		g_ptr_array_add(sentences, finding_sentence(summary, &g_array_index(summary->findings, Finding, i)));
	g_ptr_array_add(sentences, NULL);
	g_autofree char *got = g_strjoinv("|", (char **)sentences->pdata), *wanted = g_strjoinv("|", (char **)expected);
	g_assert_cmpstr(got, ==, wanted);
}

#define ASSERT_SENTENCES(timeline, ...) assert_sentences(timeline, (const char *const[]){ __VA_ARGS__, NULL })

static Timeline *parallel_then_serial(int serial_ms, const char *parallel, const char *serial)
{
	Scenario *scenario = scenario_new(MS(1));
	ThreadId a = start(scenario, "worker"), b = start(scenario, "worker");
	work(scenario, 0, 1000 - serial_ms, 2, parallel);
	scenario_block(scenario, MS(1000 - serial_ms), b, "main@7 libc:pthread_barrier_wait");
	work(scenario, 1000 - serial_ms, 1000, 1, serial);
	scenario_wake(scenario, MS(1000), b, WAKE_THREAD, a);
	return scenario_finish(scenario, MS(1000));
}

static void test_serial_phase_leads(void)
{
	ASSERT_SENTENCES(parallel_then_serial(200, "main transform@2", "main merge@5"),
	                 "merge (app.c:5) runs alone for 200 ms (20% of the run). Meanwhile another thread waited at a "
	                 "barrier in main (app.c:7). Make it faster, or spread it over the CPUs that stay unused.",
	                 "transform (app.c:2) runs for 800 ms (80% of the run).");
}

static void test_trivial_serial_phase_is_left_out(void)
{
	ASSERT_SENTENCES(parallel_then_serial(20, "main transform@2 libc:memcpy", "main merge@5"),
	                 "transform (app.c:2) runs for 980 ms (98% of the run), 100% of it in memcpy.");
}

static void test_small_functions_roll_up(void)
{
	ASSERT_SENTENCES(parallel_then_serial(0, "main parse@3 rule%d", ""),
	                 "Code under parse (app.c:3) runs for 1.00 s (100% of the run).");
	ASSERT_SENTENCES(parallel_then_serial(0, "main deflate@3 app+0x%d", ""),
	                 "Code under deflate (app.c:3) runs for 1.00 s (100% of the run).");
	ASSERT_SENTENCES(parallel_then_serial(0, "libc:start_thread app+0x%d", ""),
	                 "Nameless code in app runs for 1.00 s (100% of the run). Its debug symbols would show "
	                 "which function.");
}

static void test_one_function_is_told_once(void)
{
	ASSERT_SENTENCES(parallel_then_serial(900, "main merge@5", "main merge@5"),
	                 "merge (app.c:5) runs alone for 1.00 s (100% of the run). The threads have uneven shares of "
	                 "it. Meanwhile another thread waited at a barrier in main (app.c:7). Split the work evenly, "
	                 "or hand it out in smaller pieces.");
}

static Timeline *work_then_wait(int work_ms, ThreadState state, int syscall, WakeCause cause, const char *stack)
{
	Scenario *scenario = scenario_new(MS(1));
	ThreadId thread = start(scenario, "app");
	work(scenario, 0, work_ms, 1, "main compute@2");
	scenario_leave(scenario, MS(work_ms), thread, state, syscall, stack);
	scenario_wake(scenario, MS(400), thread, cause, 0);
	return scenario_finish(scenario, MS(400));
}

static void test_lone_thread(void)
{
	ASSERT_SENTENCES(work_then_wait(100, THREAD_SLEEPING, SYS_nanosleep, WAKE_TIMER, "main rest@9 libc:usleep"),
	                 "rest (app.c:9) sleeps in usleep for 300 ms (75% of the run).",
	                 "compute (app.c:2) runs for 100 ms (25% of the run).");
	ASSERT_SENTENCES(work_then_wait(300, THREAD_IO_WAIT, SYS_fsync, WAKE_DISK, "main save@4 libc:fsync"),
	                 "compute (app.c:2) runs for 300 ms (75% of the run).",
	                 "save (app.c:4) waits for the disk in fsync for 100 ms (25% of the run).");
	ASSERT_SENTENCES(work_then_wait(2, THREAD_SLEEPING, SYS_recvfrom, WAKE_NETWORK, "main fetch@6 libc:recv"),
	                 "fetch (app.c:6) waits for the network in recv for 398 ms (100% of the run). The program has "
	                 "nothing to do in that time.");
}

static void test_throttling(void)
{
	Scenario *scenario = scenario_new(MS(1));
	ThreadId thread = start(scenario, "app");
	work(scenario, 0, 2, 1, "main compute");
	scenario_leave(scenario, MS(2), thread, THREAD_THROTTLED, -1, "main compute");
	ASSERT_SENTENCES(
		scenario_finish(scenario, MS(10)),
		"The CPU quota of its cgroup stops the program for 8.00 ms (80% of the run). Raise cpu.max, or "
		"the container's CPU limit.");
}

static void test_rival_takes_the_cpu(void)
{
	Scenario *scenario = scenario_new(MS(1));
	ThreadId thread = start(scenario, "app"), rival = scenario_outsider(scenario, "backup");
	scenario_displace(scenario, 0, thread, THREAD_PREEMPTED, rival, "main compute");
	scenario_displace(scenario, MS(10), rival, THREAD_PREEMPTED, thread, NULL);
	ASSERT_SENTENCES(scenario_finish(scenario, MS(10)), "Threads queue for a CPU for 10.0 ms (100% of the run). "
	                                                    "Other programs take the CPUs, above all backup.");
}

static void test_deadlock(void)
{
	Scenario *scenario = scenario_new(MS(1));
	ThreadId first = start(scenario, "app"), a = start(scenario, "teller"), b = start(scenario, "teller");
	scenario_block(scenario, 0, first, "main libc:pthread_join");
	scenario_block(scenario, 0, a, "transfer@3 libc:pthread_mutex_lock");
	scenario_block(scenario, MS(1), b, "transfer@3 libc:pthread_mutex_lock");
	g_autoptr(Timeline) timeline = scenario_finish(scenario, MS(1000));
	g_autoptr(Summary) summary = summary_new(timeline, "");
	g_assert_cmpuint(summary->findings->len, ==, 1);
	g_assert_cmpint(g_array_index(summary->findings, Finding, 0).kind, ==, FINDING_HANG);
	g_assert_null(finding_command(summary, &g_array_index(summary->findings, Finding, 0)));
	g_assert_cmpuint(summary->hang->stuck->len, ==, 2);
	g_assert_cmpuint(g_array_index(summary->hang->stuck, StuckThreads, 0).threads, ==, 2);
	g_assert_cmpint(summary->hang->silent_ns, ==, MS(999));
}

static void test_hang_that_began_earlier(void)
{
	Scenario *scenario = scenario_new(MS(1));
	Event waiting = { .kind = EVENT_PRESENT,
		          .thread = scenario_thread(scenario, "app"),
		          .detail = THREAD_SLEEPING,
		          .syscall = SYSCALL_ID(SYS_futex),
		          .stack = scenario_stack(scenario, "transfer@3 libc:pthread_mutex_lock") };
	trace_writer_add_event(scenario->writer, &waiting);
	ASSERT_SENTENCES(scenario_finish(scenario, MS(1000)),
	                 "The program hangs: it made no progress in the last 1.00 s (100% of the run). Thread app has "
	                 "waited over 1.00 s for a mutex in transfer (app.c:3) without getting it.");
}

/* Two threads work throughout, so that no time is critical. Two others wait for their lock, by way of two callers. */
static void test_one_lock_is_told_once(void)
{
	Scenario *scenario = scenario_new(MS(1));
	ThreadId holder = start(scenario, "worker");
	start(scenario, "worker");
	ThreadId a = start(scenario, "worker"), b = start(scenario, "worker");
	scenario_block(scenario, 0, a, "main get update@4 libc:pthread_mutex_lock");
	scenario_block(scenario, 0, b, "main put update@4 libc:pthread_mutex_lock");
	work(scenario, 0, 100, 2, "main rebuild@8");
	scenario_wake(scenario, MS(100), a, WAKE_THREAD, holder);
	scenario_wake(scenario, MS(100), b, WAKE_THREAD, holder);
	ASSERT_SENTENCES(scenario_finish(scenario, MS(100)),
	                 "rebuild (app.c:8) runs while holding a mutex, which costs 100 ms (100% of the run). 2 "
	                 "threads waited for it 2 times, in update (app.c:4). The holder is inferred from who woke "
	                 "them. Hold it for less time, or split it.");
}

static Timeline *work_in_turn(int first_ms, const char *first, const char *second)
{
	Scenario *scenario = scenario_new(MS(1));
	start(scenario, "app");
	work(scenario, 0, first_ms, 1, first);
	work(scenario, first_ms, 100, 1, second);
	return scenario_finish(scenario, MS(100));
}

#define LONG_TYPE "std::basic_string<char,std::char_traits<char>,std::allocator<char>>"

static void test_long_names_are_shortened(void)
{
	static const char *const names[][2] = {
		{ "Table<int>::find", "Table<int>::find" },
		{ "Table<" LONG_TYPE ">::find<int>", "Table<...>::find<int>" },
		{ "Log<" LONG_TYPE ">::operator<< <" LONG_TYPE ">", "Log<...>::operator<< <std::basic_string<...>>" },
		{ "<Vec<fn() -> " LONG_TYPE "> as Drop>::drop", "<Vec<...> as Drop>::drop" },
		{ "cut_short<" LONG_TYPE, "cut_short<std::basic_string<...>" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		g_assert_cmpstr(place_short_name(names[i][0]), ==, names[i][1]);

	g_autoptr(Timeline) timeline = work_in_turn(100, "main Table<" LONG_TYPE ">::find@2", "");
	g_autoptr(Summary) summary = summary_new(timeline, "");
	const Finding *finding = &g_array_index(summary->findings, Finding, 0);
	g_autofree char *sentence = finding_sentence(summary, finding), *command = finding_command(summary, finding);
	g_assert_cmpstr(sentence, ==, "Table<...>::find (app.c:2) runs for 100 ms (100% of the run).");
	g_assert_cmpstr(command, ==, "whyslow hot");
	g_assert_cmpstr(finding->location->function, ==, "Table<" LONG_TYPE ">::find");
}

static void test_interpreter_hides_the_script(void)
{
	for (int script_ms = 10; script_ms <= 90; script_ms += 80) {
		g_autoptr(Timeline) timeline =
			work_in_turn(100 - script_ms, "main draw", "main _PyEval_EvalFrameDefault PyLong_Add");
		g_autoptr(Summary) summary = summary_new(timeline, "");
		g_autoptr(GPtrArray) caveats = summary_caveats(summary);
		g_assert_cmpuint(caveats->len, ==, script_ms == 90);
		if (caveats->len)
			g_assert_nonnull(strstr(caveats->pdata[0], "Python interpreter"));
	}
}

/* The wake-up comes from exit_group, its stack was not taken, and the recording stops before the teller is gone. */
static void test_exit_is_no_unlock(void)
{
	Scenario *scenario = scenario_new(MS(1));
	ThreadId first = start(scenario, "app"), teller = start(scenario, "teller");
	scenario_leave(scenario, 0, first, THREAD_SLEEPING, SYS_nanosleep, "main libc:sleep");
	scenario_block(scenario, 0, teller, "transfer libc:pthread_mutex_lock");
	scenario_wake(scenario, MS(1000), first, WAKE_TIMER, 0);
	scenario_run(scenario, MS(1000), first);
	scenario_wake(scenario, MS(1001), teller, WAKE_THREAD, first);
	scenario_exit(scenario, MS(1002), first);
	scenario_run(scenario, MS(1002), teller);

	g_autoptr(Timeline) timeline = scenario_finish(scenario, MS(1003));
	g_autoptr(Summary) summary = summary_new(timeline, "");
	g_assert_cmpuint(summary->findings->len, ==, 1);
	g_assert_cmpint(g_array_index(summary->findings, Finding, 0).kind, ==, FINDING_HANG);
}

static void test_samples_alone(void)
{
	Scenario *scenario = scenario_new(MS(1));
	scenario_thread(scenario, "app");
	work(scenario, 0, 100, 1, "main compute@2");
	g_autoptr(Timeline) timeline = scenario_finish(scenario, MS(400));
	g_autoptr(Summary) summary = summary_new(timeline, "");
	g_assert_cmpuint(summary->findings->len, ==, 1);
	g_assert_cmpint(g_array_index(summary->findings, Finding, 0).kind, ==, FINDING_HOT);
	g_autoptr(GArray) wall = phrase_wall_shares(summary->bottlenecks);
	g_autoptr(GPtrArray) caveats = summary_caveats(summary);
	g_assert_cmpstr(g_array_index(wall, WallShare, 0).label, ==, "on no CPU, for reasons not recorded");
	g_assert_nonnull(strstr(caveats->pdata[0], "no context switches"));
}

static void test_losses_and_nothing_to_say(void)
{
	Scenario *scenario = scenario_new(MS(1));
	start(scenario, "app");
	work(scenario, 0, 2, 1, "main");
	trace_writer_add_event(scenario->writer, &(Event){ MS(2), MS(1), .count = 7, .kind = EVENT_LOSS });
	g_autoptr(Timeline) timeline = scenario_finish(scenario, MS(2));
	g_autoptr(Summary) summary = summary_new(timeline, "");
	g_autofree char *verdict = summary_verdict(summary);
	g_autoptr(GPtrArray) caveats = summary_caveats(summary);
	g_assert_cmpstr(verdict, ==, "Nothing stands out: the program ran too briefly to judge.");
	g_assert_cmpstr(caveats->pdata[0], ==,
	                "7 events were lost, in 50% of the time. Times and waiters may be wrong there.");
}

static void test_folded_names_stay_text(void)
{
	Scenario *scenario = scenario_new(10);
	ThreadId thread = start(scenario, "a;b\n");
	scenario_sample(scenario, 5, thread, "main f<[u8;4]>");
	scenario_leave(scenario, 10, thread, THREAD_PREEMPTED, -1, "main");
	g_autoptr(Timeline) timeline = scenario_finish(scenario, 30);
	char text[200] = "";
	FILE *out = fmemopen(text, sizeof text, "w");
	g_assert_true(export_folded(timeline, &(ExportOptions){ .weight = WEIGHT_WALL }, out, NULL));
	fclose(out);
	g_assert_cmpstr(text, ==, "a:b\\x0a;main;[runnable] 20\na:b\\x0a;main;f<[u8:4]> 10\n");
}

static void test_every_view_of_random_schedules(void)
{
	FILE *out = fopen("/dev/null", "w");
	for (uint32_t seed = 1; seed <= 60; seed++) {
		g_autoptr(Timeline) timeline = scenario_random(seed, seed % 4 ? 1500 : seed / 4 - 1, seed % 3 * 0.1);
		g_autoptr(Summary) summary = summary_new(timeline, "");
		g_autoptr(json_t) answer = summary_json(summary), bottlenecks = bottlenecks_json(summary->bottlenecks);
		g_assert_true(json_is_array(json_object_get(answer, "findings")));
		g_assert_cmpuint(json_array_size(json_object_get(bottlenecks, "findings")), ==,
		                 summary->bottlenecks->findings->len);
		g_assert_true(summary->findings->len || json_is_string(json_object_get(answer, "verdict")));
		summary_print(summary, out);
		bottlenecks_print(summary->bottlenecks, out);
		info_print(timeline, &summary->trust, out);
		info_print_json(timeline, &summary->trust, out);
	}
	fclose(out);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/summary/serial-phase", test_serial_phase_leads);
	g_test_add_func("/summary/trivial-serial-phase", test_trivial_serial_phase_is_left_out);
	g_test_add_func("/summary/roll-up", test_small_functions_roll_up);
	g_test_add_func("/summary/no-repeats", test_one_function_is_told_once);
	g_test_add_func("/summary/lone-thread", test_lone_thread);
	g_test_add_func("/summary/throttling", test_throttling);
	g_test_add_func("/summary/rival", test_rival_takes_the_cpu);
	g_test_add_func("/summary/deadlock", test_deadlock);
	g_test_add_func("/summary/earlier-hang", test_hang_that_began_earlier);
	g_test_add_func("/summary/one-lock", test_one_lock_is_told_once);
	g_test_add_func("/summary/long-names", test_long_names_are_shortened);
	g_test_add_func("/summary/interpreter", test_interpreter_hides_the_script);
	g_test_add_func("/summary/exit", test_exit_is_no_unlock);
	g_test_add_func("/summary/samples-alone", test_samples_alone);
	g_test_add_func("/summary/losses", test_losses_and_nothing_to_say);
	g_test_add_func("/summary/folded", test_folded_names_stay_text);
	g_test_add_func("/summary/random", test_every_view_of_random_schedules);
	return g_test_run();
}
