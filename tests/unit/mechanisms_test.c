/* Each rule that names a mechanism, on a program that has it and on a near miss. */
#include "base/units.h"
#include "findings/evidence.h"
#include "support/waits.h"
#include "view/words/findings.h"
#include "view/words/phrases.h"
#include "view/words/summary.h"

#define US(count) ((count)*NS_PER_US)
#define MS(count) ((count)*NS_PER_MS)

static void assert_evidence_adds_up(const Summary *summary, const Finding *finding)
{
	g_autoptr(GArray) exhibits = finding_exhibits(summary, finding);
	g_autofree char *sentence = finding_sentence(summary, finding);
	double ns = 0;
	for (guint i = 0; i < exhibits->len; i++)
		ns += g_array_index(exhibits, Exhibit, i).ns;
	g_assert_cmpfloat_with_epsilon(ns, finding_figure_ns(summary, finding), 1);
	g_assert_nonnull(strstr(sentence, phrase_time(ns).text));
}

/* The first finding has this mechanism, and these words in its sentence. */
static void assert_first(Timeline *loaded, Mechanism mechanism, const char *words)
{
	g_autoptr(Timeline) timeline = loaded;
	g_autoptr(Summary) summary = summary_new(timeline, "");
	g_assert_cmpuint(summary->findings->len, >, 0);
	const Finding *first = &g_array_index(summary->findings, Finding, 0);
	g_autofree char *sentence = finding_sentence(summary, first);
	g_assert_cmpstr(strstr(sentence, words) ? words : sentence, ==, words);
	g_assert_cmpstr(mechanism_name(first->mechanism), ==, mechanism_name(mechanism));
	for (guint i = 0; i < summary->findings->len; i++)
		assert_evidence_adds_up(summary, &first[i]);
}

static void assert_silent_on(Timeline *loaded, Mechanism mechanism)
{
	g_autoptr(Timeline) timeline = loaded;
	g_autoptr(Summary) summary = summary_new(timeline, "");
	for (guint i = 0; i < summary->findings->len; i++)
		g_assert_cmpstr(mechanism_name(g_array_index(summary->findings, Finding, i).mechanism), !=,
		                mechanism_name(mechanism));
}

/* The run ends with its first thread. */
static Timeline *finish_job(Scenario *scenario, int64_t end_ns)
{
	scenario_exit(scenario, end_ns, 1);
	return scenario_finish(scenario, end_ns);
}

static Timeline *ask_peer(ObjectFlags end, int count, int64_t each_ns, WakeCause cause, SocketState state)
{
	Scenario *scenario = scenario_new(MS(1));
	ThreadId client = scenario_running(scenario, "app");
	ObjectId socket = scenario_object(
		scenario, (Object){ OBJECT_SOCKET, end, .name = "10.0.0.1:4000", .peer_name = "10.0.0.2:5432" });
	for (int i = 0; i < count; i++) {
		scenario_wait(scenario, i * each_ns + 1, client,
		              (Sleep){ SYS_recvfrom, socket, "main fetch@4 libc:recv", .socket = state });
		scenario_resume(scenario, (i + 1) * each_ns, client, cause, 0);
	}
	return finish_job(scenario, count * each_ns);
}

static void test_reply_is_a_stall_and_a_client_is_not(void)
{
	assert_first(ask_peer(OBJECT_CONNECTED, 10, MS(40), WAKE_NETWORK, 0), MECHANISM_REPLY,
	             "fetch (app.c:4) waits for a reply from 10.0.0.2:5432 in recv for 400 ms (100% of the run), in 10 "
	             "waits of about 40.0 ms.");
	assert_first(ask_peer(OBJECT_ACCEPTED, 10, MS(40), WAKE_NETWORK, 0), MECHANISM_IDLE, "nothing to do");
}

static void test_timeout(void)
{
	assert_first(ask_peer(OBJECT_CONNECTED, 3, MS(250), WAKE_TIMER, 0), MECHANISM_TIMEOUT, "until a timeout");
	assert_first(ask_peer(OBJECT_ACCEPTED, 3, MS(250), WAKE_TIMER, 0), MECHANISM_IDLE, "nothing to do");
}

static void test_state_of_the_socket(void)
{
	assert_first(ask_peer(OBJECT_CONNECTED, 10, MS(40), WAKE_NETWORK, SOCKET_NAGLE), MECHANISM_NAGLE,
	             "TCP_NODELAY");
	assert_first(ask_peer(OBJECT_CONNECTED, 1, MS(400), WAKE_NETWORK, SOCKET_WINDOW_CLOSED),
	             MECHANISM_CLOSED_WINDOW, "does not read");
	assert_first(ask_peer(OBJECT_CONNECTED, 1, MS(400), WAKE_NETWORK, SOCKET_RETRANSMITTED),
	             MECHANISM_RETRANSMISSION, "retransmitted");
	assert_first(
		ask_peer(OBJECT_CONNECTED, 1, MS(400), WAKE_NETWORK, SOCKET_RETRANSMITTED | SOCKET_ACCEPT_QUEUE_FULL),
		MECHANISM_ACCEPT_QUEUE, "backlog");
}

/* A thread asks another 2,000 times. Each answer takes 100 us, which the other spends in `stack`. */
static Timeline *take_turns(const char *stack)
{
	Scenario *scenario = scenario_new(US(30));
	ThreadId asker = scenario_running(scenario, "app"), store = scenario_running(scenario, "store");
	Sleep await = { SYS_futex, scenario_futex(scenario, "asked"), .stack = "serve libc:sem_wait" };
	Sleep ask = { SYS_futex, scenario_futex(scenario, "answered"), .stack = "main lookup@7 libc:sem_wait" };
	int64_t now_ns = 0;
	for (int i = 0; i < 2000; i++) {
		scenario_wait(scenario, now_ns, store, await);
		scenario_release(scenario, ++now_ns, asker, store, "main lookup@6 libc:sem_post");
		scenario_wait(scenario, now_ns, asker, ask);
		scenario_compute(scenario, &now_ns, store, US(100) - 1, stack);
		scenario_release(scenario, now_ns, store, asker, "serve libc:sem_post");
	}
	return finish_job(scenario, now_ns);
}

static void test_round_trips(void)
{
	assert_first(ask_peer(OBJECT_CONNECTED, 5000, US(100), WAKE_NETWORK, 0), MECHANISM_ROUND_TRIPS,
	             "makes 5,000 round trips to 10.0.0.2:5432");
	assert_silent_on(ask_peer(OBJECT_CONNECTED, 100, US(100), WAKE_NETWORK, 0), MECHANISM_ROUND_TRIPS);
	assert_first(take_turns("serve libc:sem_post kernel:try_to_wake_up"), MECHANISM_ROUND_TRIPS,
	             "lookup (app.c:7) makes 2,000 round trips to thread store");
	assert_first(take_turns("serve search@9"), MECHANISM_CPU, "search (app.c:9)");
}

static void sleep_for(Scenario *scenario, int64_t *now_ns, ThreadId thread, int64_t length_ns)
{
	scenario_wait(scenario, *now_ns, thread,
	              (Sleep){ SYS_clock_nanosleep, 0, "main rest@3 libc:usleep", .timeout_ns = length_ns });
	scenario_resume(scenario, *now_ns += length_ns, thread, WAKE_TIMER, 0);
}

/* Between sleeps it works for 2 to 5 ms. It sleeps either until the next multiple of 20 ms, or for 16 ms. */
static Timeline *work_and_sleep(bool until_deadlines)
{
	Scenario *scenario = scenario_new(MS(1));
	ThreadId thread = scenario_running(scenario, "app");
	scenario_futex(scenario, "unused");
	int64_t now_ns = 0;
	for (int beat = 1; beat <= 50; beat++) {
		scenario_compute(scenario, &now_ns, thread, MS(2 + beat % 4), "main draw");
		beat += until_deadlines && beat == 30;
		sleep_for(scenario, &now_ns, thread, until_deadlines ? MS(20) * beat - now_ns : MS(16));
	}
	return finish_job(scenario, now_ns);
}

static void test_pacing_is_no_problem_but_a_fixed_sleep_is(void)
{
	assert_first(work_and_sleep(true), MECHANISM_PACING, "pace of 50 a second");
	assert_first(work_and_sleep(true), MECHANISM_PACING, "It missed 1 of 50 beats.");
	assert_first(work_and_sleep(false), MECHANISM_SLEEP, "in 50 sleeps of about 16.0 ms");

	g_autoptr(Timeline) healthy = work_and_sleep(true);
	g_autoptr(Summary) summary = summary_new(healthy, "");
	g_autofree char *verdict = summary_verdict(summary);
	g_assert_cmpstr(verdict, ==, "No stall, lock or imbalance slows the program.");
}

static void test_a_late_thread_keeps_its_pace_but_backing_off_is_none(void)
{
	for (int backs_off = 0; backs_off < 2; backs_off++) {
		Scenario *scenario = scenario_new(MS(1));
		ThreadId thread = scenario_running(scenario, "app");
		scenario_futex(scenario, "unused");
		int64_t now_ns = 0;
		for (int round = 0; round < 12; round++) {
			int64_t work_ns = backs_off ? US(1) : MS(round % 2 ? 25 : 2);
			scenario_compute(scenario, &now_ns, thread, work_ns, "main draw");
			sleep_for(scenario, &now_ns, thread, backs_off ? MS(1) << round : MS(20) - now_ns % MS(20));
		}
		g_autoptr(Timeline) timeline = finish_job(scenario, now_ns);
		g_assert_cmpuint(timeline->paces->len, ==, !backs_off);
		if (!backs_off)
			g_assert_cmpint(g_array_index(timeline->paces, Pace, 0).period_ns, ==, MS(20));
	}
}

/* 300 times, one call wakes eight workers. Each then runs for `each_ns`. */
static Timeline *wake_all(int64_t each_ns)
{
	enum {
		WORKERS = 8
	};
	Scenario *scenario = scenario_new(US(100));
	ThreadId boss = scenario_running(scenario, "app");
	Sleep take = { SYS_futex, scenario_futex(scenario, "ready"), .stack = "work take@5 libc:pthread_cond_wait" };
	for (int i = 0; i < WORKERS; i++)
		scenario_running(scenario, "worker");
	int64_t now_ns = 0;
	for (int round = 0; round < 300; round++) {
		for (ThreadId worker = boss + 1; worker <= boss + WORKERS; worker++)
			scenario_wait(scenario, now_ns, worker, take);
		scenario_compute(scenario, &now_ns, boss, US(200), "main submit@9 libc:pthread_cond_broadcast");
		for (ThreadId worker = boss + 1; worker <= boss + WORKERS; worker++)
			scenario_release(scenario, now_ns, boss, worker, "main submit@9 libc:pthread_cond_broadcast");
		now_ns += each_ns;
	}
	return finish_job(scenario, now_ns);
}

static void test_herd(void)
{
	assert_first(wake_all(US(5)), MECHANISM_HERD,
	             "each call from submit (app.c:9) wakes 8 threads in take (app.c:5)");
	assert_silent_on(wake_all(US(100)), MECHANISM_HERD);
}

/* As in an imported trace, nothing says how many threads each call asked for. */
static void test_quick_wake_ups_of_one_thread_are_no_herd(void)
{
	Scenario *scenario = scenario_new(US(100));
	ThreadId boss = scenario_running(scenario, "app"), worker = scenario_running(scenario, "worker");
	Sleep take = { SYS_futex, scenario_futex(scenario, "ready"), .stack = "work take@5 libc:sem_wait" };
	int64_t now_ns = 0;
	for (int round = 0; round < 3000; round++, now_ns += US(20)) {
		scenario_wait(scenario, now_ns, worker, take);
		scenario_release(scenario, now_ns + US(10), boss, worker, "main submit@9 libc:sem_post");
	}
	g_autoptr(Timeline) timeline = finish_job(scenario, now_ns);
	const Thread *woken = &timeline->threads[worker];
	g_assert_cmpuint(woken->span_count, >, 3000);
	for (uint32_t i = 0; i < woken->span_count; i++)
		g_assert_false(woken->spans[i].in_batch);
}

/* Two threads serve `callers` in turn, and sleep for 10 ms over each job. */
static Timeline *queue_for_a_pool(ThreadId callers)
{
	g_assert(callers);
	Scenario *scenario = scenario_new(MS(1));
	Sleep submit = { SYS_futex, scenario_futex(scenario, "answered"), .stack = "call submit@8 libc:sem_wait" };
	for (ThreadId i = 0; i < callers; i++)
		scenario_wait(scenario, 0, scenario_running(scenario, "caller"), submit);
	ThreadId pool[] = { scenario_running(scenario, "pool"), scenario_running(scenario, "pool") };
	for (int job = 0; job < 48; job += 2) {
		for (int i = 0; i < 2; i++)
			scenario_wait(scenario, MS(5) * job + US(200), pool[i],
			              (Sleep){ SYS_nanosleep, .stack = "serve query@3 libc:usleep" });
		for (int i = 0; i < 2; i++) {
			ThreadId caller = callers - (job + i) % callers;
			scenario_resume(scenario, MS(5) * (job + 2), pool[i], WAKE_TIMER, 0);
			scenario_release(scenario, MS(5) * (job + 2), pool[i], caller, "serve libc:sem_post");
			if (job < 46)
				scenario_wait(scenario, MS(5) * (job + 2), caller, submit);
		}
	}
	return finish_job(scenario, MS(240));
}

static void test_saturated_pool(void)
{
	assert_first(queue_for_a_pool(12), MECHANISM_POOL,
	             "12 of 12 caller threads queue there for only 2 pool threads");
	assert_first(queue_for_a_pool(2), MECHANISM_SLEEP, "query (app.c:3) in thread pool sleeps");
}

/* A writer waits while a reader sleeps in turn in `first_stack` and under the lock. */
static Timeline *wait_for_readers(const char *first_stack)
{
	Scenario *scenario = scenario_new(MS(1));
	ThreadId writer = scenario_running(scenario, "app"), reader = scenario_running(scenario, "reader");
	ObjectId routes = scenario_futex(scenario, "routes");
	scenario_wait(scenario, 0, reader,
	              (Sleep){ SYS_futex, routes, .stack = "read route libc:pthread_rwlock_rdlock" });
	scenario_release(scenario, 10, writer, reader, "main update libc:pthread_rwlock_unlock");
	scenario_wait(scenario, 20, writer,
	              (Sleep){ SYS_futex, routes, .stack = "main update@4 libc:pthread_rwlock_wrlock" });
	int64_t now_ns = 30;
	scenario_sleep(scenario, &now_ns, reader, MS(10), first_stack);
	now_ns++;
	scenario_sleep(scenario, &now_ns, reader, MS(90), "read route@2 libc:usleep");
	scenario_release(scenario, ++now_ns, reader, writer, "read route libc:pthread_rwlock_unlock");
	return finish_job(scenario, now_ns);
}

static void test_starved_writer(void)
{
	assert_first(wait_for_readers("read libc:usleep"), MECHANISM_STARVATION, "overtake");
	assert_first(wait_for_readers("read route@1 libc:usleep"), MECHANISM_LOCK,
	             "while holding the read-write lock routes");
}

/* Each child spends 1 ms starting, and `work_ns` in its own code. */
static Timeline *start_children(int count, int64_t work_ns)
{
	Scenario *scenario = scenario_new(US(500));
	ThreadId parent = scenario_running(scenario, "app");
	int64_t now_ns = 0;
	for (int i = 0; i < count; i++) {
		ThreadId child = scenario_process(scenario, "grep");
		scenario_fork(scenario, now_ns, parent, child);
		scenario_wait(scenario, now_ns, parent, (Sleep){ SYS_wait4, .stack = "main filter@6 libc:system" });
		scenario_run(scenario, now_ns, child);
		scenario_compute(scenario, &now_ns, child, MS(1), "libc:relocate");
		scenario_compute(scenario, &now_ns, child, work_ns, "main match@2");
		scenario_resume(scenario, now_ns, parent, WAKE_THREAD, child);
		scenario_exit(scenario, now_ns, child);
	}
	return finish_job(scenario, now_ns);
}

static void test_process_for_each_item(void)
{
	assert_first(start_children(100, 0), MECHANISM_PROCESSES,
	             "filter (app.c:6) starts 100 short processes, such as grep.");
	assert_first(start_children(100, MS(30)), MECHANISM_CPU, "match (app.c:2)");
	assert_silent_on(start_children(10, 0), MECHANISM_PROCESSES);
}

static void test_thread_for_each_item(void)
{
	Scenario *scenario = scenario_new(US(10));
	ThreadId parent = scenario_running(scenario, "app");
	int64_t now_ns = 0;
	for (int i = 0; i < 100; i++) {
		ThreadId child = scenario_thread(scenario, "app");
		scenario_fork(scenario, now_ns, parent, child);
		scenario_wait(scenario, now_ns, parent, (Sleep){ SYS_futex, .stack = "main merge@6 libc:get" });
		scenario_run(scenario, now_ns += US(10), child);
		scenario_compute(scenario, &now_ns, child, US(10), "hash");
		scenario_wake(scenario, now_ns, parent, WAKE_THREAD, child);
		scenario_exit(scenario, now_ns, child);
		scenario_run(scenario, now_ns += US(80), parent);
	}
	assert_first(finish_job(scenario, now_ns), MECHANISM_PROCESSES,
	             "merge (app.c:6) starts 100 short threads. Starting and ending them takes 8.00 ms");
}

static void test_lock_inside_a_library_call(void)
{
	for (int own = 0; own < 2; own++) {
		Scenario *scenario = scenario_new(MS(1));
		ThreadId waiter = scenario_running(scenario, "app"), holder = scenario_running(scenario, "app");
		scenario_wait(scenario, 0, waiter,
		              (Sleep){ SYS_futex, scenario_futex(scenario, "state"),
		                       .stack = own ? "jitter libc:pthread_mutex_lock libc:__lll_lock_wait"
		                                    : "jitter libc:rand libc:__lll_lock_wait" });
		scenario_release(scenario, MS(100), holder, waiter, "jitter");
		assert_first(finish_job(scenario, MS(100)), MECHANISM_LOCK,
		             own ? "in jitter (app.c:1)." : "in jitter (app.c:1) through rand.");
	}
}

static void add_sample(Scenario *scenario, int ms, ThreadId thread, Event sample)
{
	sample.kind = EVENT_SAMPLE;
	sample.time_ns = MS(ms) + US(500);
	sample.thread = thread;
	sample.count = MS(1);
	trace_writer_add_event(scenario->writer, &sample);
}

static Timeline *write_in_pieces(uint64_t bytes_each)
{
	Scenario *scenario = scenario_new(MS(1));
	ThreadId thread = scenario_running(scenario, "app");
	Event sample = { .stack = scenario_stack(scenario, "main emit@4 libc:__write kernel:vfs_write"),
		         .syscall = SYSCALL_ID(SYS_write),
		         .value = scenario_object(scenario, (Object){ OBJECT_FILE, .name = "out.csv" }) };
	for (int ms = 0; ms < 100; ms++)
		add_sample(scenario, ms, thread, sample);
	trace_writer_add_event(scenario->writer, &(Event){ MS(100), 1200000 * bytes_each, thread, .count = 1200000,
	                                                   .kind = EVENT_USAGE, .detail = USAGE_WRITES });
	return finish_job(scenario, MS(100));
}

static void test_tiny_calls(void)
{
	assert_first(write_in_pieces(4), MECHANISM_TINY_CALLS,
	             "emit (app.c:4) calls write about 1.2 million times on out.csv, with 4 bytes each, which takes "
	             "100 ms (100% of the run). Buffer them.");
	assert_first(write_in_pieces(65536), MECHANISM_CPU, "100% of it in write on out.csv");
}

/* `percent` of one function's time is in `stack`. */
static Timeline *run_partly_in(int percent, const char *stack)
{
	Scenario *scenario = scenario_new(MS(1));
	ThreadId thread = scenario_running(scenario, "app");
	int64_t now_ns = 0;
	scenario_compute(scenario, &now_ns, thread, MS(percent), stack);
	scenario_compute(scenario, &now_ns, thread, MS(100 - percent), "main decode@2");
	return finish_job(scenario, now_ns);
}

static void test_page_faults_and_exceptions(void)
{
	static const char faults[] = "main decode@2 kernel:asm_exc_page_fault kernel:clear_page";
	static const char throws[] = "main decode@2 libc:__cxa_throw libc:_Unwind_RaiseException";
	assert_first(run_partly_in(70, faults), MECHANISM_PAGE_FAULTS, "70% of it in page faults");
	assert_silent_on(run_partly_in(20, faults), MECHANISM_PAGE_FAULTS);
	assert_first(run_partly_in(70, throws), MECHANISM_EXCEPTIONS,
	             "throws exceptions, and unwinding them takes 69.5 ms");
	assert_silent_on(run_partly_in(3, throws), MECHANISM_EXCEPTIONS);
}

/* Two threads run locked instructions on words that lie `apart`. */
static Timeline *count_in_words(uint64_t apart)
{
	Scenario *scenario = scenario_new(MS(1));
	SourceInfo source = { 0x1000, 16, &(SourceLocation){ .function = "count", .file = "app.c", .line = 3 }, 1 };
	StackId stack = trace_writer_stack(
		scenario->writer, scenario_stack(scenario, "main"),
		trace_writer_add_frame(scenario->writer, scenario->program, 0x1000, &source, FRAME_ATOMIC));
	ThreadId threads[] = { scenario_running(scenario, "app"), scenario_running(scenario, "app") };
	ObjectId words[2];
	for (int i = 0; i < 2; i++)
		words[i] = scenario_object(
			scenario, (Object){ OBJECT_MEMORY, .pid = 1, .id = 0x4000 + i * apart, .name = "counters" });
	for (int i = 0; i < 200; i++)
		add_sample(scenario, i / 2, threads[i % 2], (Event){ .stack = stack, .value = words[i % 2] });
	return finish_job(scenario, MS(100));
}

static void test_shared_cache_line(void)
{
	assert_first(
		count_in_words(8), MECHANISM_CACHE_LINE,
		"a cache line of counters that 2 threads use. Each has words of its own, so this is false sharing.");
	assert_first(count_in_words(0), MECHANISM_CACHE_LINE, "the very same word");
	assert_first(count_in_words(64), MECHANISM_CPU, "100% of it in atomic instructions.");
}

/* For 100 ms, the first thread runs `relax`. The second does so for `second_ms`, and then `then`, or waits as `sleep`.
 */
static Timeline *share_work(int second_ms, const char *then, bool waits_on_pipe)
{
	Scenario *scenario = scenario_new(MS(1));
	ThreadId first = scenario_running(scenario, "solver"), second = scenario_running(scenario, "solver");
	for (int ms = 0; ms < 100; ms++) {
		if (waits_on_pipe && ms == second_ms)
			scenario_wait(scenario, MS(ms), second,
			              (Sleep){ SYS_write, scenario_object(scenario, (Object){ OBJECT_PIPE, .id = 1 }),
			                       .stack = then });
		add_sample(scenario, ms, first, (Event){ .stack = scenario_stack(scenario, "main relax@2") });
		if (ms < second_ms || !waits_on_pipe)
			add_sample(scenario, ms, second,
			           (Event){ .stack = scenario_stack(scenario, ms >= second_ms ? then
			                                                      : waits_on_pipe ? "work read_input"
			                                                                      : "work relax@2") });
	}
	if (waits_on_pipe)
		scenario_resume(scenario, MS(100), second, WAKE_THREAD, first);
	return finish_job(scenario, MS(100));
}

static void test_lost_parallelism(void)
{
	assert_first(share_work(20, "work meet@5 libc:sched_yield", false), MECHANISM_CPU,
	             "uneven shares of it. Meanwhile another thread spun in meet (app.c:5).");
	assert_first(share_work(20, "work feed libc:write", true), MECHANISM_CPU, "the slowest stage of a pipeline");
	g_autoptr(Timeline) even = share_work(98, "work meet@5 libc:sched_yield", false);
	g_autoptr(Summary) summary = summary_new(even, "");
	g_assert_cmpuint(summary->findings->len, ==, 1);
	g_assert_true(finding_is_calm(&g_array_index(summary->findings, Finding, 0)));
}

static Timeline *preempt_holder(int32_t nice)
{
	Scenario *scenario = scenario_new(MS(1));
	ThreadId waiter = scenario_running(scenario, "app"), holder = scenario_running(scenario, "janitor"),
		 encoder = scenario_thread(scenario, "encoder");
	trace_writer_set_thread_settings(scenario->writer, holder, &(ThreadSettings){ .nice = nice });
	scenario_wait(scenario, 0, waiter,
	              (Sleep){ SYS_futex, scenario_futex(scenario, "cache"), "main get libc:pthread_mutex_lock",
	                       .holder = holder });
	scenario_displace(scenario, 0, holder, THREAD_PREEMPTED, encoder, "expire@4");
	int64_t now_ns = 0;
	scenario_compute(scenario, &now_ns, encoder, MS(100), "encode");
	scenario_displace(scenario, now_ns, encoder, THREAD_PREEMPTED, holder, "encode");
	scenario_release(scenario, now_ns, holder, waiter, "expire libc:pthread_mutex_unlock");
	return finish_job(scenario, now_ns);
}

static void test_holder_without_a_cpu(void)
{
	assert_first(preempt_holder(19), MECHANISM_LOCK,
	             "The holder runs at nice 19, so this is a priority inversion.");
	assert_first(preempt_holder(0), MECHANISM_LOCK,
	             "(taken by encoder) while holding the mutex cache, which costs 100 ms (100% of the run). 1 thread "
	             "waited for it once, in get (app.c:1). Hold it");
}

static Timeline *share_a_cpu(uint32_t allowed_cpus)
{
	Scenario *scenario = scenario_new(MS(1));
	trace_writer_set_property(scenario->writer, PROPERTY_CPU_COUNT, "4");
	ThreadId turns[] = { scenario_running(scenario, "app"), scenario_thread(scenario, "app") };
	int64_t now_ns = 0;
	for (int i = 0; i < 20; i++) {
		trace_writer_set_thread_settings(scenario->writer, turns[i % 2],
		                                 &(ThreadSettings){ .allowed_cpus = allowed_cpus });
		scenario_compute(scenario, &now_ns, turns[i % 2], MS(5), i % 2 ? "work pack" : "main parse");
		scenario_displace(scenario, now_ns, turns[i % 2], THREAD_PREEMPTED, turns[1 - i % 2], "main");
	}
	return finish_job(scenario, now_ns);
}

static void test_affinity(void)
{
	assert_first(share_a_cpu(1), MECHANISM_AFFINITY, "affinity mask");
	assert_silent_on(share_a_cpu(4), MECHANISM_AFFINITY);
}

/* The first thread computes throughout. Two others wait for a lock that nothing it does depends on. */
static Timeline *fight_in_the_background(bool finishes)
{
	Scenario *scenario = scenario_new(MS(1));
	ThreadId first = scenario_running(scenario, "app"), holder = scenario_running(scenario, "side"),
		 waiter = scenario_running(scenario, "side");
	scenario_wait(scenario, 0, waiter,
	              (Sleep){ SYS_futex, scenario_futex(scenario, "stats"), "tick libc:pthread_mutex_lock",
	                       .holder = holder });
	scenario_wait(scenario, 0, holder, (Sleep){ SYS_nanosleep, .stack = "flush libc:usleep" });
	int64_t now_ns = 0;
	scenario_compute(scenario, &now_ns, first, MS(100), "main solve");
	scenario_resume(scenario, now_ns, holder, WAKE_TIMER, 0);
	scenario_release(scenario, now_ns, holder, waiter, "flush");
	return finishes ? finish_job(scenario, now_ns) : scenario_finish(scenario, now_ns);
}

static void test_background_never_rivals_the_path(void)
{
	assert_silent_on(fight_in_the_background(true), MECHANISM_LOCK);
	assert_first(fight_in_the_background(false), MECHANISM_LOCK, "while holding the mutex stats");
}

static void test_main_that_only_keeps_time(void)
{
	Scenario *scenario = scenario_new(MS(1));
	ThreadId first = scenario_running(scenario, "app"), worker = scenario_running(scenario, "worker");
	scenario_wait(scenario, 0, first, (Sleep){ SYS_nanosleep, .stack = "main libc:sleep" });
	int64_t now_ns = 0;
	scenario_compute(scenario, &now_ns, worker, MS(100), "work hash@3");
	scenario_resume(scenario, now_ns, first, WAKE_TIMER, 0);
	assert_first(finish_job(scenario, now_ns), MECHANISM_CPU, "hash (app.c:3) in thread worker runs for 100 ms");
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/mechanisms/reply", test_reply_is_a_stall_and_a_client_is_not);
	g_test_add_func("/mechanisms/timeout", test_timeout);
	g_test_add_func("/mechanisms/socket", test_state_of_the_socket);
	g_test_add_func("/mechanisms/round-trips", test_round_trips);
	g_test_add_func("/mechanisms/pacing", test_pacing_is_no_problem_but_a_fixed_sleep_is);
	g_test_add_func("/mechanisms/late-pacing", test_a_late_thread_keeps_its_pace_but_backing_off_is_none);
	g_test_add_func("/mechanisms/herd", test_herd);
	g_test_add_func("/mechanisms/no-herd", test_quick_wake_ups_of_one_thread_are_no_herd);
	g_test_add_func("/mechanisms/pool", test_saturated_pool);
	g_test_add_func("/mechanisms/starvation", test_starved_writer);
	g_test_add_func("/mechanisms/processes", test_process_for_each_item);
	g_test_add_func("/mechanisms/threads", test_thread_for_each_item);
	g_test_add_func("/mechanisms/library-lock", test_lock_inside_a_library_call);
	g_test_add_func("/mechanisms/tiny-calls", test_tiny_calls);
	g_test_add_func("/mechanisms/faults-and-exceptions", test_page_faults_and_exceptions);
	g_test_add_func("/mechanisms/cache-line", test_shared_cache_line);
	g_test_add_func("/mechanisms/parallelism", test_lost_parallelism);
	g_test_add_func("/mechanisms/holder-without-cpu", test_holder_without_a_cpu);
	g_test_add_func("/mechanisms/affinity", test_affinity);
	g_test_add_func("/mechanisms/background", test_background_never_rivals_the_path);
	g_test_add_func("/mechanisms/timekeeper", test_main_that_only_keeps_time);
	return g_test_run();
}
