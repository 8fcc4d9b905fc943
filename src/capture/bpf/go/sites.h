/* The functions of Go's scheduler that have probes. The BPF programs and the recorder share this. */
#pragma once

#include <stdint.h>

typedef enum {
	GO_RUNS,   /* execute(g) */
	GO_PARKS,  /* gopark(unlock, lock) */
	GO_YIELDS, /* f(g), for a goroutine that stays runnable. */
	GO_ENDS,   /* goexit0(g) */
	GO_QUEUES, /* runqput(p, g) */
	GO_POLLED, /* netpollready(list, descriptor, mode) */
	/* These may go on to park, and their first argument says on what. */
	GO_ACQUIRES, /* f(address) */
	GO_POLLS,    /* netpollblock(descriptor, mode) */
	GO_SLEEPS,   /* time.Sleep(nanoseconds) */
} GoSite;

enum {
	GO_SITE_MASK = 0xff,
	GO_AT_STACK_CHECK =
		0x100,      /* The probe is on the jump that grows the stack, and then starts the function again. */
	GO_SIZE_SHIFT = 32, /* The rest of a cookie is the function's size. */
	MAX_GOROUTINES = 1 << 18, /* Past this many at once, those that have slept longest are forgotten. */
};
