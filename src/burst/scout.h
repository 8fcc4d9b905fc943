/*
 * The bursts' side in the kernel. A timer on each CPU measures the target's time and draws a thread in proportion to
 * it. That thread is then watched: its system calls are timed, and a timer on its own clock stops it.
 *
 * Both timers simply repeat. Linux 6.16 and 6.17 hang when a software clock has to stop itself, as one does that was
 * armed with PERF_EVENT_IOC_REFRESH or is throttled.
 */
#pragma once

#include "capture/bpf/bursts/bursts.h"
#include "capture/bpf_source.h"
#include "os/task_files.h"

typedef struct Scout Scout;

/* The CPUs' timers tick this often, if the kernel allows. */
Scout *scout_new(const BpfSource *source, int64_t tick_ns, GError **error);

/* Removes the timers and hooks. The figures stay readable. */
void scout_stop(Scout *scout);
void scout_free(Scout *scout);

/* The target's native CPU time so far, outside system calls and in them. */
int64_t scout_user_ns(const Scout *scout);
int64_t scout_call_ns(const Scout *scout);

/* Draws the thread that runs after about this much more user time. Plan before a burst, which must not sway the draw.
 */
void scout_plan_draw(Scout *scout, int64_t pause_ns);

/* Watches that thread. Returns the user time since the draw before, or 0 once scout_cancel() has been called. */
int64_t scout_await_draw(Scout *scout);

bool scout_has_drawn(const Scout *scout);

/* Safe on any thread. */
void scout_cancel(Scout *scout);

/* It changes as the thread runs. */
volatile struct burst_watch *scout_watch(const Scout *scout);

/* Lets the thread run natively for this long, or until enough of its calls are timed. False if cancelled. */
bool scout_lead_in(Scout *scout, int64_t patience_ns);

/* Chooses signals that would do the thread no harm if they came with no tracer. Returns their set, like SigBlk. */
uint64_t scout_choose_signals(Scout *scout, const ThreadStatus *status);

/* Starts a timer on the thread's CPU clock. It stops the thread at the first tick that finds it traced, in user mode.
 */
bool scout_arm(Scout *scout, int64_t tick_ns, GError **error);

/* No signal is raised after this, if the thread is stopped or asleep. */
void scout_disarm(Scout *scout);

/* Slow enough that the thread should not be held for it. */
void scout_end_watch(Scout *scout);

/* Whether this process or thread has been at either end of a ptrace call by the target. */
bool scout_saw_ptrace(const Scout *scout, pid_t id);
