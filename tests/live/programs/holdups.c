/* Small programs that are each held up in another way. The first argument chooses one. */
#include "program.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/epoll.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER, other_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t pool_work = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static atomic_int done, round_merged;
static long culprit_ns, other_ns;
static int journal;

static void run_threads(const char *name, int count, void *(*body)(void *))
{
	pthread_t threads[8];
	for (long i = 0; i < count; i++)
		threads[i] = start_thread(name, body, (void *)i);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

FRAME static void *heartbeat(void *unused)
{
	while (!done)
		usleep(1000);
	return unused;
}

FRAME static void *idle_worker(void *unused)
{
	pthread_mutex_lock(&pool_lock);
	while (!done)
		pthread_cond_wait(&pool_work, &pool_lock);
	pthread_mutex_unlock(&pool_lock);
	return unused;
}

FRAME static void update_table(void)
{
	COMPUTE_US(2000);
}

FRAME static void *fight(void *unused)
{
	for (int i = 0; i < 120; i++) {
		pthread_mutex_lock(&lock);
		MEASURE(culprit_ns, update_table());
		pthread_mutex_unlock(&lock);
		COMPUTE_US(100);
	}
	return unused;
}

static void fight_beside_idle_pool(void)
{
	pthread_t pool[64];
	for (int i = 0; i < 64; i++)
		pool[i] = start_thread("pool", idle_worker, NULL);
	run_threads("fighter", 2, fight);
	pthread_mutex_lock(&pool_lock);
	done = 1;
	pthread_cond_broadcast(&pool_work);
	pthread_mutex_unlock(&pool_lock);
	for (int i = 0; i < 64; i++)
		pthread_join(pool[i], NULL);
}

FRAME static void compute(void)
{
	for (long end_ns = wall_ns() + 100000000; wall_ns() < end_ns;)
		for (int i = 0; i < 50000; i++)
			__asm__ volatile("");
}

FRAME static void rest(void)
{
	usleep(300000);
}

static void compute_then_rest(void)
{
	MEASURE(other_ns, compute());
	MEASURE(culprit_ns, rest());
}

FRAME static void flush_cache(void)
{
	if (journal)
		require(write(journal, "x", 1) == 1 && fsync(journal) == 0, "fsync");
	else
		usleep(10000);
}

FRAME static void *serve(void *unused)
{
	for (int i = 0; i < (journal ? 100 : 15); i++) {
		pthread_mutex_lock(&lock);
		MEASURE(culprit_ns, flush_cache());
		pthread_mutex_unlock(&lock);
		COMPUTE_US(50);
	}
	return unused;
}

static void sleep_under_lock(void)
{
	pthread_t beat = start_thread("heartbeat", heartbeat, NULL);
	run_threads("worker", 4, serve);
	done = 1;
	pthread_join(beat, NULL);
}

FRAME static void *crunch_until_done(void *unused)
{
	while (!done)
		COMPUTE_US(1000);
	return unused;
}

static void sleep_under_lock_beside_work(void)
{
	pthread_t neighbour = start_thread("neighbour", crunch_until_done, NULL);
	sleep_under_lock();
	pthread_join(neighbour, NULL);
}

static void sync_under_lock(void)
{
	journal = open("journal", O_WRONLY | O_CREAT, 0600);
	require(journal > 0, "open");
	sleep_under_lock();
}

FRAME static void *transfer(void *direction)
{
	pthread_mutex_lock(direction ? &lock : &other_lock);
	pthread_barrier_wait(&barrier);
	pthread_mutex_lock(direction ? &other_lock : &lock);
	return NULL;
}

static void deadlock(void)
{
	pthread_barrier_init(&barrier, NULL, 2);
	run_threads("teller", 2, transfer);
}

static void deadlock_until_killed(void)
{
	alarm(1);
	deadlock();
}

static void deadlock_until_exit(void)
{
	pthread_barrier_init(&barrier, NULL, 2);
	start_thread("teller", transfer, NULL);
	start_thread("teller", transfer, &done);
	sleep(1);
}

FRAME static void event_loop(void)
{
	pthread_t beat = start_thread("heartbeat", heartbeat, NULL);
	struct epoll_event event;
	for (int poller = epoll_create1(0), i = 0; i < 10; i++)
		epoll_wait(poller, &event, 1, 50);
	done = 1;
	pthread_join(beat, NULL);
}

FRAME static void await_round(int round)
{
	while (round_merged < round)
		__builtin_ia32_pause();
}

FRAME static void *merge_or_spin(void *spinner)
{
	for (int round = 1; round <= 150; round++) {
		if (spinner) {
			await_round(round);
		} else {
			MEASURE(culprit_ns, update_table());
			round_merged = round;
		}
	}
	return NULL;
}

static void spin(void)
{
	run_threads("worker", 2, merge_or_spin);
}

FRAME static void *crunch(void *unused)
{
	COMPUTE_US(200000);
	return unused;
}

static void parallel(void)
{
	run_threads("worker", 4, crunch);
}

FRAME static void *count_hits(void *unused)
{
	for (int i = 0; i < 100000; i++) {
		pthread_mutex_lock(&lock);
		for (int step = 0; step < 1000; step++)
			__asm__ volatile("");
		pthread_mutex_unlock(&lock);
	}
	return unused;
}

static void convoy(void)
{
	run_threads("worker", 8, count_hits);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} programs[] = {
		{ "fight", fight_beside_idle_pool },
		{ "rest", compute_then_rest },
		{ "sleep-under-lock", sleep_under_lock },
		{ "sync-under-lock", sync_under_lock },
		{ "deadlock", deadlock },
		{ "killed", deadlock_until_killed },
		{ "abandoned", deadlock_until_exit },
		{ "busy-neighbour", sleep_under_lock_beside_work },
		{ "event-loop", event_loop },
		{ "spin", spin },
		{ "parallel", parallel },
		{ "convoy", convoy },
	};
	for (size_t i = 0; argc > 1 && i < sizeof programs / sizeof *programs; i++)
		if (strcmp(argv[1], programs[i].name) == 0)
			programs[i].run();
	printf("{\"culprit_ns\":%ld,\"other_ns\":%ld}\n", culprit_ns, other_ns);
}
