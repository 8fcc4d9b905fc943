// The C half of go_timed.go. A file that exports a Go function cannot define C functions.
package main

/*
#include <time.h>

void calledBack(void);

long thread_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

void spin_in_c(long ns)
{
	for (long end = thread_ns() + ns; thread_ns() < end;)
		for (volatile int i = 0; i < 20000; i++)
			;
}

void call_back(void)
{
	calledBack();
}
*/
import "C"
