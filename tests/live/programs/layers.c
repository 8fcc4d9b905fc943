/* Computes and then waits, each under an inlined call. */
#include "program.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int done;

static FRAME void crunch(void)
{
	COMPUTE_US(60000);
}

INLINED void prepare(void)
{
	crunch(); /* Line in prepare. */
}

static FRAME void *worker(void *unused)
{
	prepare(); /* Line in worker. */
	pthread_mutex_lock(&lock);
	done = 1;
	pthread_cond_signal(&changed);
	pthread_mutex_unlock(&lock);
	return unused;
}

INLINED void await_result(void)
{
	while (!done)
		pthread_cond_wait(&changed, &lock);
}

static FRAME void collect(void)
{
	pthread_mutex_lock(&lock);
	await_result();
	pthread_mutex_unlock(&lock);
}

int main(void)
{
	pthread_t thread = start_thread("worker", worker, NULL);
	collect();
	return pthread_join(thread, NULL);
}
