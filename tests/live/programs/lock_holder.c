/* Every fourth request finds its mutex held by a thread that is in `compact`. */
#include "program.h"

#include <semaphore.h>

static pthread_mutex_t table = PTHREAD_MUTEX_INITIALIZER;
static sem_t start, locked;

FRAME static void compact(void)
{
	COMPUTE_US(150000);
}

FRAME static void *janitor(void *unused)
{
	while (sem_wait(&start) == 0) {
		pthread_mutex_lock(&table);
		sem_post(&locked);
		compact();
		pthread_mutex_unlock(&table);
	}
	return unused;
}

FRAME static void handle(void)
{
	pthread_mutex_lock(&table);
	usleep(5000);
	pthread_mutex_unlock(&table);
}

int main(void)
{
	start_thread("janitor", janitor, NULL);
	for (int i = 0; i < 40; i++) {
		if (i % 4 == 3) {
			sem_post(&start);
			sem_wait(&locked);
		}
		handle();
	}
}
