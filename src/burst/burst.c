#include "burst/burst.h"

#include "base/error.h"
#include "base/units.h"
#include "os/clock.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	LEAD_IN_NS = NS_PER_MS,
	CATCH_TICK_NS = 100 * NS_PER_US,
	/* How long to wait for a thread that has gone to sleep. */
	PATIENCE_NS = 50 * NS_PER_MS,
	/* A thread with this many calls in its lead-in is paced by them. */
	MIN_PACING_CALLS = 6,
	/* Stops at system calls may make a burst this many times its length. */
	MAX_STRETCH = 2,
	/* And finishing a round of calls may multiply that again. */
	MAX_OVERRUN = 4,
	/* A shorter one would be used up by the stops at its first call. */
	MIN_PACED_LENGTH_NS = 300 * NS_PER_US,
	MIN_STRETCH_NS = 20 * NS_PER_US,
	MAX_INTERRUPTIONS = 16,
	/* Each miss is paid for only once, and more cheaply in a burst that is already under way. */
	MIN_SPENT_ON_MISSES_NS = 3 * NS_PER_MS,
};

typedef struct {
	uint64_t address;
	uint64_t stack;
} CallPlace;

typedef struct {
	Space *space;
	Tracee tracee;
	const BurstPlan *plan;
	volatile struct burst_watch *watch;
	uint64_t stopping_signals;
	bool has_other_threads;
	uint32_t remaps; /* As of the last look at the mappings. */

	bool is_paced; /* Its native time is told by its calls. */
	double native_ns_per_call;
	/* A paced burst counts from one call to a later one from the same place, and so sees whole rounds of work. */
	bool is_counting;
	CallPlace first_call;
	unsigned calls; /* Those that are work. */

	int64_t waited_ns; /* In the thread's own calls. */
	int64_t missed_ns; /* Our CPU time for misses. */
	int64_t base_ns;   /* Our CPU time when counting began, plus that for misses since. */
	int64_t sample_ns; /* The translated time at which a sample is due, or 0. */
	unsigned interruptions;
	BurstResult result;
} Burst;

static bool refuse(Burst *burst)
{
	burst->result.outcome = BURST_REFUSED;
	return false;
}

static bool refresh(Burst *burst)
{
	burst->remaps = burst->watch->remaps;
	return space_refresh(burst->space, burst->watch->thread.tid, burst->has_other_threads);
}

/* All that can be done while the thread still runs. */
static bool prepare(Burst *burst, const ThreadStatus *status, GError **error)
{
	if (status->tracer) {
		/* A thread of ours that has just ended may still be on record. */
		ThreadStatus own;
		if (!task_read_status(getpid(), status->tracer, &own) && kill(status->tracer, 0) == 0)
			return fail(error, "process %d is tracing it", status->tracer) || refuse(burst);
		return false;
	}
	burst->stopping_signals = scout_choose_signals(burst->plan->scout, status);
	if (!(burst->stopping_signals & ~status->blocked_signals))
		return fail(error, "it blocks SIGURG and SIGWINCH, one of which must be able to stop it") ||
		       refuse(burst);
	burst->has_other_threads = status->thread_count > 1;
	return refresh(burst);
}

/* Times the thread's system calls, if it makes any. Returns how much more it should run before it is caught, or 0. */
static int64_t lead_in(Burst *burst)
{
	volatile struct burst_watch *watch = burst->watch;
	Scout *scout = burst->plan->scout;
	bool calls_often = scout_call_ns(scout) > scout_user_ns(scout) / 20;
	int64_t enough_ns = task_cpu_ns(watch->thread.pid, watch->thread.tid) + 2 * LEAD_IN_NS;
	for (int64_t step_ns = LEAD_IN_NS; step_ns < PATIENCE_NS; step_ns *= 2) {
		if (!scout_lead_in(scout, step_ns))
			return 0;
		if (watch->native_calls >= BURST_ENOUGH_CALLS || (!watch->native_calls && !calls_often) ||
		    task_cpu_ns(watch->thread.pid, watch->thread.tid) >= enough_ns)
			break;
	}
	burst->is_paced = watch->native_calls >= MIN_PACING_CALLS;
	burst->is_counting = !burst->is_paced;
	burst->native_ns_per_call = (double)watch->native_ns / MAX(watch->native_calls, 1);
	/* A thread that has gone to sleep meanwhile must not always be caught as it wakes. */
	return watch->native_ns && !burst->is_paced ? g_random_int_range(CATCH_TICK_NS, LEAD_IN_NS) : CATCH_TICK_NS;
}

static bool attach(Burst *burst, GError **error)
{
	pid_t pid = burst->watch->thread.pid, tid = burst->watch->thread.tid;
	int64_t delay_ns = lead_in(burst);
	g_autoptr(GError) refusal = NULL;
	if (delay_ns && scout_arm(burst->plan->scout, delay_ns, &refusal) &&
	    tracee_seize(&burst->tracee, pid, tid, &burst->watch->sent_signal, &refusal))
		return true;
	TaskActivity activity;
	if (!refusal || !task_read_activity(pid, tid, &activity) || !activity.is_running || activity.is_exiting)
		return false;
	g_propagate_error(error, g_steal_pointer(&refusal));
	return refuse(burst);
}

static bool catch_thread(Burst *burst)
{
	Tracee *tracee = &burst->tracee;
	int64_t deadline_ns = monotonic_ns() + PATIENCE_NS;
	/* A call that signals keep restarting would never time out. */
	while (tracee_wait_or_give_up(tracee, deadline_ns) == STOP_SIGNAL && tracee->signal.si_signo &&
	       !tracee_was_interrupted(tracee) && monotonic_ns() < deadline_ns)
		tracee_resume(tracee, RESUME_FREELY);
	scout_disarm(burst->plan->scout);
	burst->watch->is_caught = true;
	if (tracee->stop == STOP_NONE && burst->watch->sent_signal)
		tracee_wait(tracee, monotonic_ns() + PATIENCE_NS);
	return tracee->stop == STOP_TIMER && thread_syscall(&tracee->registers).number < 0;
}

/* Checks again what may have changed since prepare(). */
static bool may_enter(Burst *burst, GError **error)
{
	Tracee *tracee = &burst->tracee;
	ThreadStatus status;
	if (!task_read_status(tracee->pid, tracee->tid, &status) ||
	    !memory_owner_equal(memory_owner_of(tracee->tid, &status), space_owner(burst->space)))
		return false;
	const char *obstacle = obstacles_recheck(burst->plan->obstacles, tracee->pid, tracee->tid, &status);
	if (obstacle)
		return fail(error, "%s", obstacle) || refuse(burst);
	if (tracee_is_in_rseq(tracee)) {
		burst->result.outcome = BURST_UNTRANSLATABLE;
		return false;
	}
	bool has_new_threads = status.thread_count > 1 && !burst->has_other_threads;
	burst->has_other_threads |= has_new_threads;
	return !has_new_threads || refresh(burst);
}

/* Calls after which the thread is no longer the one that we checked, or that should not find it traced. */
static bool ends_burst(long syscall)
{
	static const long enders[] = {
		SYS_arch_prctl, SYS_clone,        SYS_clone3,       SYS_execve,   SYS_execveat,  SYS_exit,
		SYS_exit_group, SYS_fork,         SYS_prctl,        SYS_ptrace,   SYS_rseq,      SYS_seccomp,
		SYS_vfork,      SYS_rt_sigaction, SYS_rt_sigreturn, SYS_unshare,  SYS_setns,     SYS_setrlimit,
		SYS_prlimit64,  SYS_mlockall,     SYS_setuid,       SYS_setreuid, SYS_setresuid,
	};
	for (size_t i = 0; i < G_N_ELEMENTS(enders); i++)
		if (syscall == enders[i])
			return true;
	return false;
}

static CallPlace call_place(const Tracee *tracee)
{
	return (CallPlace){ thread_address(&tracee->registers), thread_stack(&tracee->registers) };
}

/* Takes the cache out of the process first: the call may last for long, or depend on what is mapped. */
static bool step_out(Burst *burst)
{
	Tracee *tracee = &burst->tracee;
	space_withdraw(burst->space, tracee);
	if (tracee->stop != STOP_SYSCALL_EXIT)
		return false;
	tracee_resume(tracee, RESUME_TO_SYSCALL);
	return tracee_wait(tracee, INT64_MAX) == STOP_SYSCALL_ENTRY;
}

/* Lets the original code make its system call. Returns whether the burst can go on after it. */
static bool follow_syscall(Burst *burst)
{
	Tracee *tracee = &burst->tracee;
	Syscall call = thread_syscall(&tracee->registers);
	if (ends_burst(call.number) || !step_out(burst))
		return false;
	int64_t start_ns = monotonic_ns();
	tracee_resume(tracee, RESUME_TO_SYSCALL);
	StopKind stop = tracee_wait_or_give_up(tracee, start_ns + PATIENCE_NS);
	burst->waited_ns += monotonic_ns() - start_ns;
	if (stop != STOP_SYSCALL_EXIT || tracee_was_interrupted(tracee) ||
	    (call.number == SYS_rt_sigprocmask && !(burst->stopping_signals & ~tracee_blocked_signals(tracee))))
		return false;

	bool is_work = burst_call_is_work(call.number, thread_syscall_result(&tracee->registers));
	if (is_work && !burst->is_counting) {
		g_array_set_size(space_take_edges(burst->space), 0);
		burst->result.translated_ns = 0;
		burst->base_ns = thread_cpu_ns();
		burst->first_call = call_place(tracee);
		burst->is_counting = true;
	}
	burst->calls += is_work;
	return !space_is_affected(burst->space, &call) || refresh(burst);
}

static int64_t translated_limit_ns(const Burst *burst)
{
	return burst->plan->length_ns * (burst->is_paced ? MAX_STRETCH * MAX_OVERRUN : 1);
}

/* How much of what it may take it has used, as a share. Real time would depend on how crowded the machine is. */
static double progress(const Burst *burst)
{
	double spent_ns = thread_cpu_ns() - burst->base_ns + burst->result.translated_ns;
	int64_t length_ns = MAX(burst->plan->length_ns, burst->is_paced ? MIN_PACED_LENGTH_NS : 0);
	return MAX(spent_ns / (MAX_STRETCH * length_ns),
	           (double)burst->result.translated_ns / translated_limit_ns(burst));
}

static bool is_finished_at_call(const Burst *burst)
{
	if (!burst->is_paced)
		return progress(burst) >= 1;
	CallPlace place = call_place(&burst->tracee);
	bool closes_round = burst->calls >= MIN_PACING_CALLS && memcmp(&place, &burst->first_call, sizeof place) == 0;
	return progress(burst) >= (closes_round ? 1 : MAX_OVERRUN);
}

/* Runs the thread in the cache until its next stop, which comes after `length_ns` at the latest. */
static CacheExit run_stretch(Burst *burst, int64_t length_ns)
{
	Tracee *tracee = &burst->tracee;
	int64_t cpu_before_ns = task_cpu_ns(tracee->pid, tracee->tid);
	tracee_resume(tracee, RESUME_TO_SYSCALL);
	uint64_t end_ticks = 0;
	if (tracee_wait(tracee, monotonic_ns() + length_ns) == STOP_NONE && !tracee->has_ended) {
		tracee_interrupt(tracee);
		end_ticks = thread_read_ticks();
		tracee_wait(tracee, INT64_MAX);
	}
	if (tracee->stop == STOP_NONE)
		return (CacheExit){ 0 };
	end_ticks = end_ticks ?: thread_read_ticks();
	int64_t cpu_ns = task_cpu_ns(tracee->pid, tracee->tid) - cpu_before_ns;
	CacheExit left = space_leave(burst->space, tracee);

	/* The ticks are exact, unless the thread was preempted. */
	int64_t ticks = left.entered_ticks ? (left.left_ticks ?: end_ticks) - left.entered_ticks : 0;
	burst->result.translated_ns += CLAMP(ticks * burst->plan->ns_per_tick, 0, cpu_ns ?: length_ns);
	return left;
}

/* Returns whether the burst can go on from the thread's next stop. */
static bool advance(Burst *burst)
{
	Tracee *tracee = &burst->tracee;
	int64_t limit_ns = translated_limit_ns(burst);
	CacheExit left =
		run_stretch(burst, MAX((burst->sample_ns ?: limit_ns) - burst->result.translated_ns, MIN_STRETCH_NS));
	if (left.must_run_natively)
		return false;
	switch (tracee->stop) {
	case STOP_MISS:
		return burst->result.translated_ns < limit_ns;
	case STOP_TIMER:
		if (burst->sample_ns && left.role != ROLE_NONE) {
			burst->result.sample = left.role;
			burst->sample_ns = 0;
		}
		/* The rest may not be worth another stop. It may also have spent the time waiting for a CPU. */
		return burst->result.translated_ns < limit_ns * 3 / 4 && ++burst->interruptions < MAX_INTERRUPTIONS;
	case STOP_SYSCALL_ENTRY:
		return !is_finished_at_call(burst) && follow_syscall(burst);
	default:
		return false;
	}
}

static Entry enter(Burst *burst, GError **error)
{
	if (burst->missed_ns > MAX(burst->plan->length_ns, MIN_SPENT_ON_MISSES_NS))
		return ENTRY_UNREADY;
	if (burst->remaps != burst->watch->remaps && !refresh(burst))
		return ENTRY_INTERRUPTED;
	return space_enter(burst->space, &burst->tracee, error);
}

/* Goes on until something ends the burst. Returns how the last entry went. */
static Entry keep_running(Burst *burst)
{
	for (;;) {
		int64_t cpu_ns = thread_cpu_ns();
		if (!advance(burst))
			return ENTRY_DONE;
		bool is_miss = burst->tracee.stop == STOP_MISS;
		Entry entry = enter(burst, NULL);
		if (is_miss) {
			cpu_ns = thread_cpu_ns() - cpu_ns;
			burst->missed_ns += cpu_ns;
			burst->base_ns += cpu_ns;
		}
		if (entry != ENTRY_DONE)
			return entry;
	}
}

static void run_translated(Burst *burst, GError **error)
{
	static const BurstOutcome outcomes[] = {
		[ENTRY_DONE] = BURST_DONE,       [ENTRY_INTERRUPTED] = BURST_MISSED,
		[ENTRY_UNREADY] = BURST_UNREADY, [ENTRY_UNTRANSLATABLE] = BURST_UNTRANSLATABLE,
		[ENTRY_REFUSED] = BURST_REFUSED,
	};
	burst->tracee.stops_often = burst->is_paced;
	burst->result.is_paced = burst->is_paced;
	burst->result.is_sampled = burst->plan->wants_sample && !burst->is_paced;
	burst->sample_ns = burst->result.is_sampled ? g_random_int_range(1, burst->plan->length_ns) : 0;
	Entry entry = enter(burst, error);
	burst->result.outcome = outcomes[entry];
	burst->result.start_ns = monotonic_ns();
	burst->base_ns = thread_cpu_ns();
	if (entry == ENTRY_DONE)
		entry = keep_running(burst);

	if (entry == ENTRY_UNREADY)
		burst->result.unready_share = burst->is_paced && burst->calls < MIN_PACING_CALLS
		                                      ? 1 - (double)burst->calls / MIN_PACING_CALLS
		                                      : MAX(1 - progress(burst), 0);
	if (burst->is_paced && burst->calls > 1 && burst->tracee.stop != STOP_TIMER)
		burst->result.native_ns = burst->calls * burst->native_ns_per_call;
}

BurstResult burst_run(Space *space, const ThreadStatus *status, const BurstPlan *plan, GError **error)
{
	Burst burst = {
		.space = space, .plan = plan, .watch = scout_watch(plan->scout), .result.outcome = BURST_MISSED
	};
	if (!prepare(&burst, status, error) || !attach(&burst, error))
		return burst.result;
	bool is_caught = catch_thread(&burst);
	int64_t tracer_ns = thread_cpu_ns();
	int64_t caught_ns = monotonic_ns();
	if (is_caught && may_enter(&burst, error))
		run_translated(&burst, error);
	space_withdraw(space, &burst.tracee);
	burst.result.is_still_attached = !tracee_release(&burst.tracee);
	burst.result.delay_ns = monotonic_ns() - caught_ns - burst.waited_ns;
	burst.result.tracer_ns = thread_cpu_ns() - tracer_ns;
	return burst.result;
}
