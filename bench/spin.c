/*
 * Reads the clock on every CPU, and prints its time over the time for which it really ran. That shows what interrupts
 * and other threads take, whatever the machine's speed at the moment. It cannot show what they do to the caches.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum {
	LENGTH_NS = 2000000000,
	MIN_GAP_NS = 500,
};

static atomic_long ran_ns;

static long now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

static void *spin(void *cpu)
{
	cpu_set_t only = { 0 };
	CPU_SET((long)cpu, &only);
	sched_setaffinity(0, sizeof only, &only);
	long start_ns = now_ns(), own_ns = 0;
	for (long last_ns = start_ns, next_ns; (next_ns = now_ns()) < start_ns + LENGTH_NS; last_ns = next_ns)
		own_ns += next_ns - last_ns < MIN_GAP_NS ? next_ns - last_ns : 0;
	ran_ns += own_ns;
	return NULL;
}

int main(void)
{
	long count = sysconf(_SC_NPROCESSORS_ONLN);
	pthread_t threads[CPU_SETSIZE];
	for (long cpu = 0; cpu < count; cpu++)
		pthread_create(&threads[cpu], NULL, spin, (void *)cpu);
	for (long cpu = 0; cpu < count; cpu++)
		pthread_join(threads[cpu], NULL);
	printf("%f\n", (double)count * LENGTH_NS / (double)ran_ns);
}
