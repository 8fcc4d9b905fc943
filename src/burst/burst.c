#include "burst/burst.h"

#include "base/error.h"
#include "base/units.h"
#include "os/clock.h"

#include <sys/syscall.h>
#include <unistd.h>

enum {
	/* What a stop costs the thread beyond our own work: two context switches and two wake-ups. */
	STOP_COST_NS = 20000,
	/* Kernel time that the timer counts between a resume and the next stop. */
	STRETCH_OVERHEAD_NS = 6000,
	/* Each miss is paid for only once, and more cheaply in a burst that is already under way. */
	MAX_HELD_FOR_MISSES_NS = 2 * NS_PER_MS,
};

typedef struct {
	Space *space;
	Tracee tracee;
	const BurstPlan *plan;
	bool has_other_threads;
	int64_t refreshed_ns;
	int64_t stopped_ns;
	int64_t held_ns;
	int64_t timer_end_ns;
	BurstResult result;
} Burst;

const char *burst_obstacle(const ThreadStatus *status, int inherited_filters)
{
	if (status->has_shadow_stack)
		return "it uses a shadow stack, which translated calls would not keep in step";
	if (status->has_seccomp && (inherited_filters == 0 || (int)status->seccomp_filters != inherited_filters))
		return "it has a seccomp filter, which could kill it for the system calls that a burst adds";
	return NULL;
}

static bool refuse(Burst *burst)
{
	burst->result.outcome = BURST_REFUSED;
	return false;
}

static bool may_go_on(Burst *burst, const ThreadStatus *status, GError **error)
{
	const char *obstacle = burst_obstacle(status, burst->plan->inherited_filters);
	return !obstacle || fail(error, "%s", obstacle) || refuse(burst);
}

static bool attach(Burst *burst, pid_t pid, pid_t tid, GError **error)
{
	ThreadStatus status;
	if (!task_read_status(pid, tid, &status) || !may_go_on(burst, &status, error))
		return false;
	if (status.tracer) {
		/* A thread of ours that has just ended may still be on record. */
		ThreadStatus own;
		if (!task_read_status(getpid(), status.tracer, &own) && kill(status.tracer, 0) == 0)
			return fail(error, "process %d is tracing it", status.tracer) || refuse(burst);
		return false;
	}
	int signal = tracee_choose_signal(&status);
	if (!signal)
		return fail(error, "it blocks SIGURG and SIGWINCH, one of which must be able to stop it") ||
		       refuse(burst);

	g_autoptr(GError) refusal = NULL;
	if (tracee_seize(&burst->tracee, pid, tid, signal, &refusal))
		return true;
	TaskActivity activity;
	if (!task_read_activity(pid, tid, &activity) || !activity.is_running || activity.is_exiting)
		return false;
	g_propagate_error(error, g_steal_pointer(&refusal));
	return refuse(burst);
}

static bool refresh(Burst *burst)
{
	burst->refreshed_ns = monotonic_ns();
	return space_refresh(burst->space, &burst->tracee, burst->has_other_threads);
}

/* Waits for the timer to stop the thread in user mode, and checks again what may have changed meanwhile. */
static bool catch_thread(Burst *burst, GError **error)
{
	Tracee *tracee = &burst->tracee;
	int64_t deadline_ns = monotonic_ns() + burst->plan->patience_ns;
	if (!tracee_set_timer(tracee, burst->plan->delay_ns))
		return false;
	while (tracee_wait(tracee, deadline_ns) == STOP_SIGNAL && tracee->signal.si_signo &&
	       monotonic_ns() < deadline_ns)
		tracee_resume(tracee, RESUME_FREELY);
	if (tracee->stop != STOP_TIMER || thread_syscall(&tracee->registers).number >= 0)
		return false;

	ThreadStatus status;
	if (!task_read_status(tracee->pid, tracee->tid, &status) || !may_go_on(burst, &status, error))
		return false;
	burst->has_other_threads = status.thread_count > 1;
	if (tracee_is_in_rseq(tracee)) {
		burst->result.outcome = BURST_UNTRANSLATABLE;
		return false;
	}
	return refresh(burst);
}

/* Calls after which the thread is no longer the one that we checked, or that should not find it traced. */
static bool ends_burst(long syscall)
{
	static const long enders[] = { SYS_arch_prctl, SYS_clone,      SYS_clone3, SYS_execve,       SYS_execveat,
		                       SYS_exit,       SYS_exit_group, SYS_fork,   SYS_prctl,        SYS_ptrace,
		                       SYS_rseq,       SYS_seccomp,    SYS_vfork,  SYS_rt_sigaction, SYS_rt_sigreturn };
	for (size_t i = 0; i < G_N_ELEMENTS(enders); i++)
		if (syscall == enders[i])
			return true;
	return false;
}

/* Lets the original code make its system call. Returns whether the burst can go on after it. */
static bool follow_syscall(Burst *burst)
{
	Tracee *tracee = &burst->tracee;
	Syscall call = thread_syscall(&tracee->registers);
	if (ends_burst(call.number))
		return false;
	tracee_resume(tracee, RESUME_TO_SYSCALL);
	if (tracee_wait(tracee, monotonic_ns() + burst->plan->patience_ns) != STOP_SYSCALL_EXIT)
		return false;
	burst->stopped_ns = monotonic_ns();
	if (tracee_was_interrupted(tracee) || (call.number == SYS_rt_sigprocmask && tracee_blocks_timer(tracee)))
		return false;
	bool is_old = burst->has_other_threads && burst->stopped_ns - burst->refreshed_ns > 4 * burst->plan->length_ns;
	return !(is_old || space_is_affected(burst->space, &call)) || refresh(burst);
}

/* Runs the thread in the cache until its next stop. Returns whether the burst can go on from there. */
static bool run_stretch(Burst *burst)
{
	Tracee *tracee = &burst->tracee;
	int64_t cpu_before_ns = tracee_timer_ns(tracee);
	burst->held_ns += monotonic_ns() - burst->stopped_ns;
	tracee_resume(tracee, RESUME_TO_SYSCALL);
	StopKind stop = tracee_wait(tracee, INT64_MAX);
	burst->stopped_ns = monotonic_ns();
	int64_t cpu_after_ns = tracee_timer_ns(tracee);
	CacheExit left = stop == STOP_NONE ? (CacheExit){ 0 } : space_leave(burst->space, tracee);

	/* The ticks are exact, unless the thread was preempted. */
	int64_t cpu_ns = cpu_after_ns - cpu_before_ns;
	burst->result.translated_ns += left.ticks ? MIN(left.ticks * burst->plan->ns_per_tick, cpu_ns)
	                                          : MAX(cpu_ns - STRETCH_OVERHEAD_NS, cpu_ns / 2);
	burst->held_ns += 2 * STOP_COST_NS;
	if (cpu_after_ns >= burst->timer_end_ns || left.must_run_natively)
		return false;
	if (tracee->stop == STOP_MISS)
		return burst->held_ns < MAX(burst->plan->length_ns, MAX_HELD_FOR_MISSES_NS);
	return tracee->stop == STOP_SYSCALL_ENTRY && burst->held_ns < burst->plan->length_ns && follow_syscall(burst);
}

static void run_translated(Burst *burst, GError **error)
{
	static const BurstOutcome outcomes[] = {
		[ENTRY_DONE] = BURST_DONE,
		[ENTRY_LATER] = BURST_MISSED,
		[ENTRY_UNTRANSLATABLE] = BURST_UNTRANSLATABLE,
		[ENTRY_REFUSED] = BURST_REFUSED,
	};
	Tracee *tracee = &burst->tracee;
	Entry entry = space_enter(burst->space, tracee, error);
	burst->result.outcome = outcomes[entry];
	burst->result.lacked_code = entry == ENTRY_LATER;
	if (entry != ENTRY_DONE)
		return;

	burst->result.start_ns = burst->stopped_ns = monotonic_ns();
	burst->timer_end_ns = tracee_timer_ns(tracee) + burst->plan->length_ns;
	if (!tracee_set_timer(tracee, burst->plan->length_ns)) {
		space_leave(burst->space, tracee);
		burst->result.outcome = BURST_MISSED;
		return;
	}
	while (run_stretch(burst) && (entry = space_enter(burst->space, tracee, NULL)) == ENTRY_DONE)
		;
	burst->result.lacked_code =
		tracee->stop == STOP_MISS && (entry == ENTRY_LATER || burst->held_ns >= burst->plan->length_ns);
}

BurstResult burst_run(Space *space, pid_t pid, pid_t tid, const BurstPlan *plan, GError **error)
{
	Burst burst = { .space = space, .plan = plan, .result.outcome = BURST_MISSED };
	if (!attach(&burst, pid, tid, error))
		return burst.result;
	if (catch_thread(&burst, error))
		run_translated(&burst, error);
	burst.result.is_still_attached = !tracee_release(&burst.tracee);
	return burst.result;
}

BurstResult burst_remove_cache(Space *space, pid_t pid, pid_t tid, const BurstPlan *plan)
{
	Burst burst = { .space = space, .plan = plan, .result.outcome = BURST_MISSED };
	if (!attach(&burst, pid, tid, NULL))
		return burst.result;
	if (catch_thread(&burst, NULL))
		space_remove_cache(space, &burst.tracee);
	burst.result.is_still_attached = !tracee_release(&burst.tracee);
	return burst.result;
}
