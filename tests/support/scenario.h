/*
 * Builds a trace in code, and reads it back through the real writer, reader and timeline. Add events in order of
 * time. Each thread runs on a CPU of its own unless one displaces another.
 *
 * A stack is names parted by spaces, outermost first: "main lock libc:read kernel:schedule". A name may end in
 * "@LINE"; the same name at two lines gives two frames. "[truncated]" may come first.
 */
#pragma once

#include "timeline/timeline.h"
#include "trace/writer.h"

typedef struct {
	TraceWriter *writer; /* For whatever the functions below do not cover. */
	int fd;
	ModuleId program, libc, kernel;
	uint32_t sample_period_ns;
	GArray *cpus;
} Scenario;

Scenario *scenario_new(uint32_t sample_period_ns);

/* Thread ids are 100 plus the ThreadId. */
ThreadId scenario_thread(Scenario *scenario, const char *name);
ThreadId scenario_process(Scenario *scenario, const char *name);
ThreadId scenario_outsider(Scenario *scenario, const char *name);
StackId scenario_stack(Scenario *scenario, const char *stack);

/* The thread is running when first seen. */
void scenario_start(Scenario *scenario, int64_t time_ns, ThreadId thread);
/* The child is runnable. */
void scenario_fork(Scenario *scenario, int64_t time_ns, ThreadId parent, ThreadId child);
void scenario_sample(Scenario *scenario, int64_t time_ns, ThreadId thread, const char *stack);
/* `syscall` is a SYS_ number, or -1. `stack` may be NULL. */
void scenario_leave(Scenario *scenario, int64_t time_ns, ThreadId thread, ThreadState state, int syscall,
                    const char *stack);
/* Sleeps in a futex. */
void scenario_block(Scenario *scenario, int64_t time_ns, ThreadId thread, const char *stack);
/* `thread` leaves its CPU in `state`, and `next` takes it. */
void scenario_displace(Scenario *scenario, int64_t time_ns, ThreadId thread, ThreadState state, ThreadId next,
                       const char *stack);
/* `waker` is 0 unless the cause is WAKE_THREAD. */
void scenario_wake(Scenario *scenario, int64_t time_ns, ThreadId thread, WakeCause cause, ThreadId waker);
/* The thread gets an idle CPU. */
void scenario_run(Scenario *scenario, int64_t time_ns, ThreadId thread);
void scenario_exit(Scenario *scenario, int64_t time_ns, ThreadId thread);

/* These end the trace at this time and free the scenario. */
GBytes *scenario_finish_file(Scenario *scenario, int64_t end_ns);
Timeline *scenario_finish(Scenario *scenario, int64_t end_ns);

/* Threads that block, wake, preempt, fork and exit at random. Each event is dropped with the given chance. */
GBytes *scenario_random_file(uint32_t seed, unsigned event_count, double drop_chance);
Timeline *scenario_random(uint32_t seed, unsigned event_count, double drop_chance);

/* A context's names, parted by spaces. */
char *scenario_context_text(const ContextTree *tree, ContextId context);
