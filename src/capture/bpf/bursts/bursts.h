/* What the bursts' BPF programs share with burst/scout.c. */
#pragma once

#include <asm/unistd.h>
#include <stdbool.h>
#include <stdint.h>

enum {
	BURST_SIGNAL_CHOICES = 4,
	BURST_ENOUGH_CALLS = 32, /* The tracer is woken at this many. */
	BURST_MAX_PTRACE_USERS = 64,
};

struct burst_thread {
	uint32_t task, process; /* The kernel's own ids. `task` is 0 for no thread. */
	int32_t tid, pid;       /* Ours. */
};

/* The one thread that is having a burst, or is about to. */
struct burst_watch {
	struct burst_thread thread;
	uint32_t remaps; /* Grows with each call that may change the process's code, but the burst's own. */

	bool is_caught;

	/* Until then: the time between its system calls, and how many of those were work. */
	uint64_t native_ns;
	uint32_t native_calls;
	uint64_t returned_ns; /* 0 if it has made none. */

	uint8_t signals[BURST_SIGNAL_CHOICES]; /* Its timer raises the first that is not blocked, once. */
	bool is_armed;
	uint32_t sent_signal;
};

struct burst_state {
	uint64_t user_ticks, call_ticks; /* Of the target's native time, outside system calls and in them. */
	uint64_t draw_at;                /* The user tick whose thread is to be drawn, or 0. */
	struct burst_thread drawn;
	struct burst_watch watch;
	uint32_t ptrace_user_count;
	int32_t ptrace_users[BURST_MAX_PTRACE_USERS]; /* The latest ids at either end of the target's ptrace calls. */
};

/* A slowed thread finds its input ready, so it waits and retries less often. Its other calls follow its work. */
static inline bool burst_call_is_work(long number, long result)
{
	switch (number) {
	case __NR_poll:
	case __NR_ppoll:
	case __NR_select:
	case __NR_pselect6:
	case __NR_epoll_wait:
	case __NR_epoll_pwait:
	case __NR_epoll_pwait2:
	case __NR_io_uring_enter:
	case __NR_futex:
	case __NR_sched_yield:
	case __NR_nanosleep:
	case __NR_clock_nanosleep:
		return false;
	default:
		return result >= 0;
	}
}
