/* For test programs, which time themselves and print that truth as one line of JSON. */
#pragma once

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* Keeps a function as a real, separate frame. */
#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif
#define INLINED static inline __attribute__((always_inline))

INLINED long clock_ns(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

INLINED long wall_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

/* Uses this much CPU time. A macro, so that the time falls in the caller's own frame and line. */
#define COMPUTE_US(us)                                                                                                 \
	for (long end_ = clock_ns(CLOCK_THREAD_CPUTIME_ID) + (us)*1000L; clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_;)    \
		for (int step_ = 0; step_ < 50000; step_++)                                                            \
	__asm__ volatile("")

/* Adds a statement's wall time to `total_ns`. */
#define MEASURE(total_ns, statement)                                                                                   \
	do {                                                                                                           \
		long start_ = wall_ns();                                                                               \
		statement;                                                                                             \
		(total_ns) += wall_ns() - start_;                                                                      \
	} while (0)

INLINED void require(int condition, const char *what)
{
	if (!condition) {
		perror(what);
		exit(99);
	}
}

INLINED pthread_t start_thread(const char *name, void *(*body)(void *), void *argument)
{
	pthread_t thread;
	require(pthread_create(&thread, NULL, body, argument) == 0, "pthread_create");
	pthread_setname_np(thread, name);
	return thread;
}
