/* Branches, loops and calls whose frequencies are known by construction. The argument picks the shape. */
#include "program.h"

#include <string.h>
#include <sys/socket.h>

static __thread volatile long sink;

FRAME static void usual(void)
{
	sink++;
}

FRAME static void unusual(void)
{
	sink--;
}

FRAME static void seven_trips(int trips)
{
	for (int i = 0; i < trips; i++) /* the loop */
		sink += i;
}

FRAME static void decide(long i)
{
	static void (*volatile const targets[])(void) = { usual, usual, usual, unusual };
	if (i % 5 == 0) /* the branch */
		seven_trips(7);
	targets[i & 3](); /* the call */
}

/* Returns the number of calls. */
FRAME static long decide_for(long cpu_ms)
{
	long calls = 0;
	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < cpu_ms * 1000000)
		for (long i = 0; i < 200000; i++, calls++)
			decide(i);
	return calls;
}

static void *run_thread(void *cpu_ms)
{
	return (void *)decide_for((long)cpu_ms);
}

/* Equal work on either side of a system call. */
FRAME static void around_syscalls(void)
{
	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < 1000000000) {
		for (int i = 0; i < 10000; i++)
			usual();
		for (int i = 0; i < 10000; i++)
			unusual();
	}
}

enum {
	STEPS_A_REQUEST = 3000
};

/* Each request is a few microseconds of work between two waits, with a system call in its middle. */
static void *serve(void *socket)
{
	for (char request; read((long)socket, &request, 1) == 1;) {
		for (int i = 0; i < STEPS_A_REQUEST; i++)
			usual();
		getppid();
		for (int i = 0; i < STEPS_A_REQUEST; i++)
			unusual();
		require(write((long)socket, &request, 1) == 1, "write");
	}
	return NULL;
}

static void ask_server(void)
{
	int ends[2];
	require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0, "socketpair");
	start_thread("server", serve, (void *)(long)ends[1]);
	long requests = 0;
	for (char byte = 0; clock_ns(CLOCK_PROCESS_CPUTIME_ID) < 2000000000; requests++)
		require(write(ends[0], &byte, 1) == 1 && read(ends[0], &byte, 1) == 1, "request");
	printf("{\"steps\": %ld}\n", requests * STEPS_A_REQUEST);
}

int main(int argc, char **argv)
{
	const char *shape = argc > 1 ? argv[1] : "";
	if (strcmp(shape, "threads") == 0) {
		pthread_t light = start_thread("light", run_thread, (void *)400);
		void *heavy_calls, *light_calls;
		pthread_join(start_thread("heavy", run_thread, (void *)1200), &heavy_calls);
		pthread_join(light, &light_calls);
		printf("{\"heavy\": %ld, \"light\": %ld}\n", (long)heavy_calls, (long)light_calls);
	} else if (strcmp(shape, "syscalls") == 0) {
		around_syscalls();
	} else if (strcmp(shape, "server") == 0) {
		ask_server();
	} else {
		decide_for(600);
	}
}
