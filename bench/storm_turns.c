/* The storm of ping_pong.c in short turns. For each byte on its input it plays one, and prints the nanoseconds taken.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
	PASSES = 2000
};

static int pipes[2][2];

static void *return_every_ball(void *unused)
{
	for (char ball; read(pipes[0][0], &ball, 1) == 1 && write(pipes[1][1], &ball, 1) == 1;)
		;
	return unused;
}

static long now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

int main(void)
{
	pthread_t thread;
	if (pipe(pipes[0]) || pipe(pipes[1]) || pthread_create(&thread, NULL, return_every_ball, NULL))
		return 1;
	for (char ball; read(STDIN_FILENO, &ball, 1) == 1;) {
		long began_ns = now_ns();
		for (int i = 0; i < PASSES; i++)
			if (write(pipes[0][1], &ball, 1) != 1 || read(pipes[1][0], &ball, 1) != 1)
				abort();
		dprintf(STDOUT_FILENO, "%ld\n", now_ns() - began_ns);
	}
	return 0;
}
