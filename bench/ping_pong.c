/*
 * The recorder's worst case: two threads that share a CPU and pass a byte to and fro, for 200,000 switches. With an
 * argument they never stop.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	PASSES = 100000,
	DEPTH = 20
};

static int pipes[2][2];
static int step;

__attribute__((noinline)) static void play(long side, int depth)
{
	char ball = 0;
	if (depth)
		play(side, depth - 1);
	for (int i = 0; !depth && i < PASSES; i += step)
		if (read(pipes[side][0], &ball, 1) != 1 || write(pipes[!side][1], &ball, 1) != 1)
			abort();
	__asm__ volatile("");
}

static void *second_player(void *unused)
{
	play(1, DEPTH);
	return unused;
}

int main(int argc, char **argv)
{
	(void)argv;
	step = argc == 1;
	cpu_set_t here;
	CPU_ZERO(&here);
	CPU_SET(sched_getcpu(), &here);
	pthread_t thread;
	if (sched_setaffinity(0, sizeof here, &here) || pipe(pipes[0]) || pipe(pipes[1]) ||
	    write(pipes[0][1], "", 1) != 1 || pthread_create(&thread, NULL, second_player, NULL))
		return 1;
	play(0, DEPTH);
	return pthread_join(thread, NULL);
}
