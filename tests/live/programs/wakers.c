/* Usage: wakers one|all. Hands jobs to eight workers in quick succession, and for each wakes one of them or all. */
#include "program.h"

#include <string.h>

enum {
	WORKERS = 8,
	JOBS = 10000
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_job = PTHREAD_COND_INITIALIZER;
static int jobs;

FRAME static void take(void)
{
	pthread_mutex_lock(&lock);
	while (!jobs)
		pthread_cond_wait(&has_job, &lock);
	jobs--;
	pthread_mutex_unlock(&lock);
}

static void *work(void *unused)
{
	for (;;)
		take();
	return unused;
}

FRAME static void submit(int (*wake)(pthread_cond_t *))
{
	pthread_mutex_lock(&lock);
	jobs++;
	pthread_mutex_unlock(&lock);
	wake(&has_job);
}

int main(int argc, char **argv)
{
	for (int i = 0; i < WORKERS; i++)
		start_thread("worker", work, NULL);
	for (int i = 0; i < JOBS; i++) {
		for (long until_ns = wall_ns() + 10000; wall_ns() < until_ns;)
			;
		submit(argc > 1 && strcmp(argv[1], "all") == 0 ? pthread_cond_broadcast : pthread_cond_signal);
	}
	puts("{}");
	return 0;
}
