/*
 * A server with two kinds of slow request: one waits for a lock that a janitor holds, and a slower one sleeps before a
 * retry. The argument, if any, names the janitor's thread.
 */
#include "program.h"

#include <semaphore.h>
#include <sys/resource.h>

enum {
	REQUESTS = 120,
	EVERY = 12,
	COMPACTION_US = 25000,
	BACK_OFF_US = 120000,
};

static pthread_mutex_t table = PTHREAD_MUTEX_INITIALIZER;
static sem_t start, locked;

FRAME static void compact_log(void)
{
	COMPUTE_US(COMPACTION_US); /* </script><img src=x onerror=alert(1)> */
}

static void *janitor(void *unused)
{
	while (sem_wait(&start) == 0) {
		pthread_mutex_lock(&table);
		sem_post(&locked);
		compact_log();
		pthread_mutex_unlock(&table);
	}
	return unused;
}

FRAME static void parse(int index)
{
	COMPUTE_US(600 + index * 37 % 900);
}

FRAME static void lookup(void)
{
	pthread_mutex_lock(&table);
	COMPUTE_US(800);
	pthread_mutex_unlock(&table);
}

FRAME static void back_off(void)
{
	usleep(BACK_OFF_US);
}

FRAME static void handle_request(int index)
{
	parse(index);
	lookup();
	if (index % (2 * EVERY) == EVERY / 2)
		back_off();
}

int main(int argc, char **argv)
{
	/* Keeps the machine's other work from becoming a cause. */
	setpriority(PRIO_PROCESS, 0, -20);
	sem_init(&start, 0, 0);
	sem_init(&locked, 0, 0);
	start_thread(argc > 1 ? argv[1] : "janitor", janitor, NULL);
	for (int i = 0; i < REQUESTS; i++) {
		if (i % EVERY == EVERY - 1) {
			sem_post(&start);
			require(sem_wait(&locked) == 0, "sem_wait");
		}
		handle_request(i);
	}
	return 0;
}
