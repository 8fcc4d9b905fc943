/* A worker awaits its one job with a timeout, again and again, while the main thread prepares it. */
#include <pthread.h>
#include <stdbool.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t posted = PTHREAD_COND_INITIALIZER;
static bool has_job;

__attribute__((noinline)) static void prepare(void)
{
	usleep(930000);
	__asm__ volatile("");
}

static void *work(void *unused)
{
	pthread_mutex_lock(&mutex);
	while (!has_job) {
		struct timespec deadline;
		clock_gettime(CLOCK_REALTIME, &deadline);
		long ns = deadline.tv_nsec + 97000000;
		deadline = (struct timespec){ deadline.tv_sec + ns / 1000000000, ns % 1000000000 };
		pthread_cond_timedwait(&posted, &mutex, &deadline);
	}
	pthread_mutex_unlock(&mutex);
	usleep(300000);
	return unused;
}

int main(void)
{
	pthread_t worker;
	pthread_create(&worker, NULL, work, NULL);
	prepare();
	pthread_mutex_lock(&mutex);
	has_job = true;
	pthread_mutex_unlock(&mutex);
	pthread_cond_signal(&posted);
	return pthread_join(worker, NULL);
}
