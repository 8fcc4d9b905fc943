/* Waits with objects, as format 2 has them. */
#pragma once

#include "support/requests.h"

#include <sys/syscall.h>

/* Also marks the trace as one that knows objects. */
ObjectId scenario_object(Scenario *scenario, Object object);

/* A global futex word with this name. Each name lies 64 bytes past the one before. */
ObjectId scenario_futex(Scenario *scenario, const char *name);

/* A thread that is running at time 0. */
ThreadId scenario_running(Scenario *scenario, const char *name);

typedef struct {
	int syscall; /* A SYS_ number. */
	ObjectId object;
	const char *stack;
	ThreadId holder;
	int64_t timeout_ns;
	SocketState socket;
} Sleep;

void scenario_wait(Scenario *scenario, int64_t time_ns, ThreadId thread, Sleep sleep);

/* `waker` wakes `thread` from `stack`, and that runs at once. */
void scenario_release(Scenario *scenario, int64_t time_ns, ThreadId waker, ThreadId thread, const char *stack);
