/* The test puts terminal escapes wherever this file says PLACE. */
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

__attribute__((noinline)) static void work_PLACE_(int rounds)
{
	for (volatile int i = 0; i < rounds; i++) /* PLACE */
		continue;
}

__attribute__((noinline)) static void handle(int number)
{
	pthread_mutex_lock(&lock);
	work_PLACE_(number % 5 ? 500000 : 10000000);
	pthread_mutex_unlock(&lock);
	usleep(100);
}

static void *serve(void *unused)
{
	prctl(PR_SET_NAME, "PLACE");
	for (int i = 0; i < 40; i++)
		handle(i);
	return unused;
}

int main(void)
{
	pthread_t other;
	pthread_create(&other, NULL, serve, NULL);
	serve(NULL);
	return pthread_join(other, NULL);
}
