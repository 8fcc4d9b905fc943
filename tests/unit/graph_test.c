/* The graph of waits: what each wait is for, and who holds a lock. */
#include "analysis/bottlenecks/bottlenecks.h"
#include "analysis/weights.h"
#include "base/units.h"
#include "support/waits.h"

#define MS(count) ((count)*NS_PER_MS)
#define MUTEX "main update libc:pthread_mutex_lock"

static const Span *span_of(const Timeline *timeline, ThreadId thread, int64_t time_ns)
{
	return &timeline->threads[thread].spans[thread_span_at(&timeline->threads[thread], time_ns)];
}

static const Wait *wait_of(const Timeline *timeline, ThreadId thread, int64_t time_ns)
{
	return span_wait(timeline, span_of(timeline, thread, time_ns));
}

static ThreadId blocker_of(const Timeline *timeline, ThreadId thread, int64_t time_ns)
{
	return wait_blocker_at(timeline, thread, span_of(timeline, thread, time_ns), time_ns).thread;
}

enum {
	THREADS = 6,
	LOCKS = 2,
	STEPS = 1500,
};

/* Threads take, wait for and release locks at random. A woken one may lose the race, and a sleeper may time out. */
typedef struct {
	Scenario *scenario;
	GRand *random;
	bool shows_holders;
	ObjectId objects[LOCKS];
	ThreadId holders[LOCKS];
	struct {
		int wanted; /* A lock's index, or -1. */
		bool asleep;
	} threads[THREADS + 1];
	ThreadId truth[STEPS][THREADS + 1]; /* Who held the lock on which each thread slept. */
} Locking;

static void release(Locking *locking, int64_t now_ns, ThreadId thread, int lock)
{
	locking->holders[lock] = 0;
	locking->threads[thread].wanted = -1;
	for (int start = g_rand_int_range(locking->random, 0, THREADS), i = 0; i < THREADS; i++) {
		ThreadId sleeper = 1 + (start + i) % THREADS;
		if (locking->threads[sleeper].asleep && locking->threads[sleeper].wanted == lock) {
			scenario_release(locking->scenario, now_ns, thread, sleeper,
			                 "main update libc:pthread_mutex_unlock");
			locking->threads[sleeper].asleep = false;
			return;
		}
	}
}

static void take_step(Locking *locking, int64_t now_ns, ThreadId thread, bool winding_down)
{
	typeof(*locking->threads) *state = &locking->threads[thread];
	if (state->wanted < 0 && !winding_down)
		state->wanted = g_rand_int_range(locking->random, 0, LOCKS);
	int lock = state->wanted;
	if (lock < 0)
		return;
	if (state->asleep) {
		state->asleep = !locking->shows_holders || g_rand_int_range(locking->random, 0, 8);
		if (!state->asleep)
			scenario_resume(locking->scenario, now_ns, thread, WAKE_TIMER, 0);
	} else if (locking->holders[lock] == thread) {
		release(locking, now_ns, thread, lock);
	} else if (!locking->holders[lock]) {
		locking->holders[lock] = thread;
	} else {
		state->asleep = true;
		scenario_wait(locking->scenario, now_ns, thread,
		              (Sleep){ SYS_futex, locking->objects[lock], MUTEX,
		                       .holder = locking->shows_holders ? locking->holders[lock] : 0 });
	}
}

static void test_random_schedules_name_the_holder(void)
{
	uint64_t checked = 0, not_the_waker = 0;
	for (uint32_t seed = 1; seed <= 40; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autofree Locking *locking = g_new0(Locking, 1);
		*locking = (Locking){ scenario_new(10), random, .shows_holders = seed % 2 };
		locking->objects[0] = scenario_futex(locking->scenario, "first");
		locking->objects[1] = scenario_futex(locking->scenario, "second");
		for (int i = 0; i < THREADS; i++)
			locking->threads[scenario_running(locking->scenario, "worker")].wanted = -1;
		for (int step = 1; step < STEPS; step++) {
			take_step(locking, step, g_rand_int_range(random, 1, THREADS + 1), step > STEPS - 300);
			for (ThreadId id = 1; id <= THREADS; id++)
				locking->truth[step][id] =
					locking->threads[id].asleep ? locking->holders[locking->threads[id].wanted] : 0;
		}
		g_autoptr(Timeline) timeline = scenario_finish(locking->scenario, STEPS);
		for (int i = 0; i < STEPS * THREADS; i++) {
			int step = i / THREADS;
			ThreadId id = 1 + i % THREADS, holder = locking->truth[step][id];
			/* One that only gave up learns nothing of a thread that took the lock unseen. */
			if (!holder || (span_of(timeline, id, step)->cause == WAKE_TIMER &&
			                blocker_of(timeline, id, step) != holder))
				continue;
			g_assert_cmpuint(blocker_of(timeline, id, step), ==, holder);
			checked++;
			not_the_waker += span_of(timeline, id, step)->blocker != holder;
		}
	}
	g_assert_cmpuint(checked, >, 50000);
	g_assert_cmpuint(not_the_waker, >, checked / 10);
}

static void test_retries_are_one_wait(void)
{
	Scenario *scenario = scenario_new(MS(1));
	ThreadId waiter = scenario_running(scenario, "app"), keeper = scenario_running(scenario, "keeper");
	ObjectId ready = scenario_futex(scenario, "ready");
	Sleep sleep = { SYS_futex, ready, .stack = "main await libc:pthread_cond_timedwait" };
	for (int ms = 0; ms < 40; ms += 10) {
		/* The first timeout is followed by real work. */
		scenario_wait(scenario, MS(ms) + (ms == 10 ? MS(1) : 1000), waiter, sleep);
		scenario_resume(scenario, MS(ms + 10), waiter, ms < 30 ? WAKE_TIMER : WAKE_THREAD,
		                ms < 30 ? 0 : keeper);
	}
	g_autoptr(Timeline) timeline = scenario_finish(scenario, MS(41));
	g_assert_cmpint(wait_of(timeline, waiter, MS(5))->state, ==, STATE_TIMER);
	g_assert_true(wait_of(timeline, waiter, MS(5))->timed_out);
	for (int ms = 15; ms < 40; ms += 10) {
		g_assert_cmpuint(blocker_of(timeline, waiter, MS(ms)), ==, keeper);
		g_assert_cmpint(span_of(timeline, waiter, MS(ms))->retry, ==, ms > 15);
	}
}

static void test_a_childs_signal_does_not_make_it_the_blocker(void)
{
	Scenario *scenario = scenario_new(MS(1));
	ThreadId waiter = scenario_running(scenario, "app"), worker = scenario_running(scenario, "worker");
	ThreadId child = scenario_process(scenario, "sh");
	scenario_start(scenario, 0, child);
	Sleep sleep = { SYS_futex, scenario_futex(scenario, "done"), .stack = "main await libc:pthread_cond_wait" };
	for (int ms = 0; ms < 20; ms += 10) {
		scenario_wait(scenario, MS(ms) + 1000, waiter, sleep);
		scenario_resume(scenario, MS(ms + 10), waiter, WAKE_THREAD, ms ? worker : child);
	}
	g_autoptr(Timeline) timeline = scenario_finish(scenario, MS(21));
	g_assert_cmpuint(blocker_of(timeline, waiter, MS(5)), ==, worker);
	g_assert_true(span_of(timeline, waiter, MS(15))->retry);
}

static void test_owner_is_trusted_only_under_a_mutex(void)
{
	Scenario *scenario = scenario_new(10);
	ThreadId a = scenario_running(scenario, "a"), b = scenario_running(scenario, "b"),
		 other = scenario_running(scenario, "c");
	scenario_wait(scenario, 1, a, (Sleep){ SYS_futex, scenario_futex(scenario, "lock"), MUTEX, .holder = other });
	scenario_wait(scenario, 1, b,
	              (Sleep){ SYS_futex, scenario_futex(scenario, "jobs"), "main libc:sem_wait", .holder = other });
	g_autoptr(Timeline) timeline = scenario_finish(scenario, 100);
	g_assert_cmpuint(wait_last_blocker(timeline, span_of(timeline, a, 50)), ==, other);
	g_assert_cmpuint(wait_last_blocker(timeline, span_of(timeline, b, 50)), ==, 0);
}

/* Two threads wait on one semaphore in turn. Either each releases the other, or a third feeds both. */
static WaitMechanism mechanism_of_semaphore(bool by_waiters)
{
	Scenario *scenario = scenario_new(10);
	ThreadId a = scenario_running(scenario, "worker"), b = scenario_running(scenario, "worker"),
		 feeder = scenario_running(scenario, "feeder");
	ObjectId semaphore = scenario_futex(scenario, "turn");
	for (int i = 0; i < 20; i++) {
		ThreadId waiter = i % 2 ? a : b;
		scenario_wait(scenario, MS(i), waiter,
		              (Sleep){ SYS_futex, semaphore, .stack = "main enter libc:sem_wait" });
		scenario_release(scenario, MS(i) + MS(1) / 2, by_waiters ? a + b - waiter : feeder, waiter,
		                 "main leave");
	}
	g_autoptr(Timeline) timeline = scenario_finish(scenario, MS(20));
	return wait_of(timeline, b, 10)->mechanism;
}

static void test_a_lock_is_what_behaves_as_one(void)
{
	g_assert_cmpint(mechanism_of_semaphore(true), ==, WAIT_OWN_LOCK);
	g_assert_cmpint(mechanism_of_semaphore(false), ==, WAIT_SEMAPHORE);
}

static void test_lock_manager(void)
{
	static const struct {
		const char *stack;
		bool by_peer;
		WaitMechanism mechanism;
	} cases[] = {
		{ "main LockAcquire ProcSleep WaitLatch libc:epoll_wait", true, WAIT_OWN_LOCK },
		{ "main LockAcquire ProcSleep WaitLatch libc:epoll_wait", false, WAIT_POLL },
		{ "main read_block clock_tick unlock_all WaitLatch libc:epoll_wait", true, WAIT_POLL },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		Scenario *scenario = scenario_new(10);
		ThreadId backend = scenario_running(scenario, "backend"), peer = scenario_running(scenario, "backend");
		scenario_wait(scenario, 1, backend, (Sleep){ SYS_epoll_wait, .stack = cases[i].stack });
		scenario_resume(scenario, 50, backend, cases[i].by_peer ? WAKE_THREAD : WAKE_TIMER,
		                cases[i].by_peer ? peer : 0);
		g_autoptr(Timeline) timeline = scenario_finish(scenario, 100);
		g_assert_cmpint(wait_of(timeline, backend, 10)->mechanism, ==, cases[i].mechanism);
	}
}

static void test_locks_are_listed_with_their_sites(void)
{
	Scenario *scenario = scenario_new(10);
	ThreadId holder = scenario_running(scenario, "janitor"), waiter = scenario_running(scenario, "worker");
	ObjectId table = scenario_futex(scenario, "table"), log = scenario_futex(scenario, "log");
	const Sleep sleeps[] = {
		{ SYS_futex, table, "main get libc:pthread_mutex_lock", .holder = holder },
		{ SYS_futex, table, "main put libc:pthread_mutex_lock", .holder = holder },
		{ SYS_futex, log, "main put libc:pthread_mutex_lock", .holder = holder },
	};
	int64_t now_ns = 0;
	for (size_t i = 0; i < G_N_ELEMENTS(sleeps); i++) {
		scenario_wait(scenario, now_ns, waiter, sleeps[i]);
		scenario_compute(scenario, &now_ns, holder, 300 - 100 * (int64_t)i, "sweep");
		scenario_release(scenario, now_ns, holder, waiter, "sweep libc:pthread_mutex_unlock");
		now_ns += MS(1);
	}
	g_autoptr(Timeline) timeline = scenario_finish(scenario, now_ns);
	g_autoptr(Bottlenecks) result = bottlenecks_find(timeline, 0);
	g_assert_cmpuint(result->locks->len, ==, 2);
	const ContendedLock *first = &g_array_index(result->locks, ContendedLock, 0);
	g_assert_cmpuint(timeline_lock(timeline, first->id)->object, ==, table);
	g_assert_cmpuint(first->total.waits, ==, 2);
	g_assert_cmpuint(first->total.threads, ==, 1);
	g_assert_cmpfloat(first->total.waited_ns, ==, 500);
	static const char *const sites[] = { "get", "put", "sweep" };
	g_assert_cmpuint(first->sites->len, ==, G_N_ELEMENTS(sites));
	for (guint i = 0; i < first->sites->len; i++)
		g_assert_cmpstr(g_array_index(first->sites, Site, i).location->function, ==, sites[i]);
	g_assert_cmpstr(g_array_index(first->holders, Holder, 0).thread, ==, "janitor");
}

/* Each of `count` threads waits for the next one's mutex. The last one's is the first one's if `closed`. */
static Hang *find_ring(Timeline **timeline, ThreadId count, bool closed)
{
	Scenario *scenario = scenario_new(MS(1));
	ThreadId busy = scenario_running(scenario, "app");
	for (ThreadId i = 0; i < count; i++)
		scenario_running(scenario, "teller");
	for (ThreadId i = 0; i < count; i++) {
		g_autofree char *name = g_strdup_printf("account%u", i);
		ThreadId last_holder = closed ? busy + 1 : busy;
		scenario_wait(scenario, MS(1), busy + 1 + i,
		              (Sleep){ SYS_futex, scenario_futex(scenario, name), MUTEX,
		                       .holder = i + 1 < count ? busy + 2 + i : last_holder });
	}
	return hang_find(*timeline = scenario_finish(scenario, MS(1000)));
}

static void test_deadlock_is_a_cycle(void)
{
	for (ThreadId count = 1; count <= 3; count++) {
		g_autoptr(Timeline) timeline = NULL, open_timeline = NULL;
		g_autoptr(Hang) deadlock = find_ring(&timeline, count, true),
				chain = find_ring(&open_timeline, count, false);
		g_assert_cmpuint(deadlock->cycle->len, ==, count);
		g_assert_false(deadlock->whole_program);
		g_assert_cmpuint(chain->cycle->len, ==, 0);
		g_assert_cmpuint(chain->on_locks, ==, count);
	}
}

static void test_pipe_that_only_its_reader_could_serve(void)
{
	for (int has_helper = 0; has_helper < 2; has_helper++) {
		Scenario *scenario = scenario_new(MS(1));
		ThreadId reader = scenario_running(scenario, "app");
		if (has_helper)
			scenario_running(scenario, "helper");
		scenario_wait(scenario, MS(1), reader,
		              (Sleep){ SYS_read, scenario_object(scenario, (Object){ OBJECT_PIPE, .id = 7 }),
		                       "main drain libc:read", .holder = reader });
		g_autoptr(Timeline) timeline = scenario_finish(scenario, MS(1000));
		g_autoptr(Hang) hang = hang_find(timeline);
		g_assert_cmpuint(hang ? hang->cycle->len : 0, ==, !has_helper);
	}
}

static void test_idle_server_does_not_hang(void)
{
	Scenario *scenario = scenario_new(MS(1));
	ThreadId first = scenario_running(scenario, "app"), listener = scenario_running(scenario, "listener");
	scenario_wait(scenario, 0, first,
	              (Sleep){ SYS_futex, scenario_futex(scenario, "stop"), .stack = "main libc:sem_wait" });
	scenario_wait(scenario, 0, listener, (Sleep){ SYS_accept, .stack = "serve libc:accept" });
	g_autoptr(Timeline) timeline = scenario_finish(scenario, MS(1000));
	g_assert_null(hang_find(timeline));
}

static void test_time_goes_to_the_name_of_the_moment(void)
{
	Scenario *scenario = scenario_new(MS(1));
	ThreadId thread = scenario_running(scenario, "render");
	static const char *const former[] = { "app", "parse", "render", "parse" };
	for (int i = 0; i < 4; i++)
		trace_writer_add_event(scenario->writer,
		                       &(Event){ MS(10 * i) + 1, .thread = thread, .kind = EVENT_RENAME,
		                                 .count = trace_writer_string(scenario->writer, former[i]) });
	g_autoptr(Timeline) timeline = scenario_finish(scenario, MS(45));
	g_assert_false(timeline_select_threads(timeline, (const char *const[]){ "app", NULL }, NULL));
	g_assert_true(timeline_select_threads(timeline, (const char *const[]){ "parse", NULL }, NULL));
	g_autoptr(GArray) weights = weights_collect(timeline, WEIGHT_WALL);
	g_assert_cmpuint(weights->len, ==, 1);
	g_assert_cmpstr(timeline_name(timeline, g_array_index(weights, StackWeight, 0).name), ==, "parse");
	g_assert_cmpint(g_array_index(weights, StackWeight, 0).ns, ==, MS(20) + 1);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/graph/random-holders", test_random_schedules_name_the_holder);
	g_test_add_func("/graph/retries", test_retries_are_one_wait);
	g_test_add_func("/graph/signal-of-a-child", test_a_childs_signal_does_not_make_it_the_blocker);
	g_test_add_func("/graph/owner", test_owner_is_trusted_only_under_a_mutex);
	g_test_add_func("/graph/behaves-as-a-lock", test_a_lock_is_what_behaves_as_one);
	g_test_add_func("/graph/lock-manager", test_lock_manager);
	g_test_add_func("/graph/lock-sites", test_locks_are_listed_with_their_sites);
	g_test_add_func("/graph/deadlock", test_deadlock_is_a_cycle);
	g_test_add_func("/graph/own-pipe", test_pipe_that_only_its_reader_could_serve);
	g_test_add_func("/graph/idle-server", test_idle_server_does_not_hang);
	g_test_add_func("/graph/renames", test_time_goes_to_the_name_of_the_moment);
	return g_test_run();
}
