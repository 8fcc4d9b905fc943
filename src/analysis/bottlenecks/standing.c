#include "analysis/bottlenecks/standing.h"

#include "analysis/endings.h"

/* Shares of a thread's life. */
static const double SLEEPER_MAX_RUNNING = 0.15;
static const double SLEEPER_MIN_ON_TIMERS = 0.5;
static const double HEARTBEAT_MAX_AWAITED = 0.02;
static const double IDLE_WORKER_MAX_RUNNING = 0.01;

enum {
	HEARTBEAT_MIN_BEATS = 4
};

WaitMechanism standings_mechanism(const Standings *standings, StackId stack, uint16_t syscall)
{
	StackTraits *traits = &standings->traits[stack];
	if (!traits->knows_mechanism || traits->syscall != syscall) {
		traits->mechanism = wait_mechanism(standings->timeline, stack, syscall);
		traits->syscall = syscall;
		traits->knows_mechanism = true;
	}
	return traits->mechanism;
}

static bool stack_spins(const Trace *trace, StackId stack)
{
	for (; stack; stack = trace_stack(trace, stack)->outer) {
		const Frame *frame = stack_leaf(trace, stack);
		if (trace_module(trace, frame->module)->kind == MODULE_KERNEL)
			continue;
		const char *function = frame_locations(trace, frame)->function;
		return frame->flags & FRAME_SPINS || g_str_has_suffix(function, "sched_yield") ||
		       g_str_equal(function, "pthread_spin_lock");
	}
	return false;
}

bool standings_spins(const Standings *standings, StackId stack)
{
	StackTraits *traits = &standings->traits[stack];
	if (!traits->knows_spinning) {
		traits->spins = stack_spins(standings->timeline->trace, stack);
		traits->knows_spinning = true;
	}
	return traits->spins;
}

static double life_of(const Thread *thread)
{
	return (double)(thread->end_ns - thread->start_ns);
}

static bool waits_for_thread(const Standings *standings, const Thread *thread, const Span *span)
{
	return span->state == SPAN_BLOCKED && span->cause == WAKE_THREAD &&
	       !standings->timeline->threads[span->waker].outside && !standings_endless(standings, thread, span);
}

Tie standings_tie(const Standings *standings, const Thread *thread, const Span *span)
{
	if (!waits_for_thread(standings, thread, span))
		return TIE_NONE;
	WaitMechanism mechanism = standings_mechanism(standings, span->stack, span->syscall);
	if (wait_is_for_lock(mechanism))
		return TIE_LOCK;
	if (mechanism == WAIT_JOIN || mechanism == WAIT_CHILD || mechanism == WAIT_SIGNAL)
		return TIE_LOOSE;
	bool never_works = mechanism != WAIT_BARRIER &&
	                   2 * span_duration_ns(span) > thread->end_ns - thread->start_ns &&
	                   (double)thread->state_ns[SPAN_RUNNING] < IDLE_WORKER_MAX_RUNNING * life_of(thread);
	return never_works ? TIE_LOOSE : TIE_WORK;
}

WaitTarget standings_target(const Standings *standings, const Thread *thread, const Span *wait)
{
	if (wait != standings->fatal_waits[thread->id])
		return wait_target(standings->timeline, wait);
	Span unended = endings_as_unended(wait);
	return wait_target(standings->timeline, &unended);
}

static Standing standing_of_sleeper(const Role *role, const uint32_t waiters[TIE_COUNT], Standing unnoticed)
{
	if (waiters[TIE_WORK])
		return STANDING_AWAITED;
	if (waiters[TIE_LOOSE])
		return role->heartbeat ? STANDING_JOINED_HEARTBEAT : STANDING_JOINED_SLEEP;
	return role->main ? STANDING_MAIN_SLEEP : unnoticed;
}

static Standing standing_of_wait(const Standings *standings, const Thread *thread, const Slice *slice,
                                 const uint32_t waiters[TIE_COUNT])
{
	const Span *span = slice->span;
	WaitMechanism mechanism = standings_mechanism(standings, slice->stack, span->syscall);
	const Role *role = &standings->roles[thread->id];
	WaitTarget target = standings_target(standings, thread, span);
	bool endless = standings_endless(standings, thread, span);
	bool needed = role->main || waiters[TIE_WORK] || waiters[TIE_LOOSE];
	Standing own = needed ? STANDING_NEEDED_WAIT : STANDING_OWN_WAIT;
	bool from_outside =
		target == WAIT_FOR_OUTSIDE || target == WAIT_FOR_NETWORK || (span->cause == WAKE_INTERRUPT && !endless);

	if (span->flags & SPAN_STOPPED || mechanism == WAIT_SIGNAL)
		return STANDING_PARKED;
	if (target == WAIT_FOR_DISK || target == WAIT_FOR_PAGE_FAULT || span->flags & SPAN_UNINTERRUPTIBLE ||
	    mechanism == WAIT_OUTPUT || mechanism == WAIT_SYNC)
		return own;
	if (wait_is_for_lock(mechanism))
		return STANDING_OWN_WAIT;
	if (mechanism == WAIT_POLL || mechanism == WAIT_INPUT)
		return from_outside ? STANDING_RECEIVING : STANDING_LISTENING;
	if (mechanism == WAIT_SLEEP || (mechanism == WAIT_OTHER && target == WAIT_FOR_TIMER))
		return role->sleeper ? standing_of_sleeper(role, waiters, STANDING_BYSTANDER) : own;
	/* Runtimes sleep in timed waits on a futex, and so do pools with nothing to do. */
	if (target == WAIT_FOR_TIMER)
		return standing_of_sleeper(role, waiters, STANDING_PARKED);
	if (from_outside)
		return STANDING_RECEIVING;
	bool for_thread = mechanism == WAIT_JOIN || mechanism == WAIT_CHILD;
	return endless && (for_thread || (!role->main && mechanism != WAIT_OTHER)) ? STANDING_FORGOTTEN
	                                                                           : STANDING_PARKED;
}

Standing standing_of(const Standings *standings, const Thread *thread, const Slice *slice,
                     const uint32_t waiters[TIE_COUNT])
{
	const Role *role = &standings->roles[thread->id];
	const Span *span = slice->span;
	if (span->state != SPAN_BLOCKED && !role->heartbeat)
		return standings_spins(standings, slice->stack) ? STANDING_SPINNING : STANDING_ACTIVE;
	if (waits_for_thread(standings, thread, span))
		return STANDING_NONE;
	if (waiters[TIE_LOCK])
		return STANDING_HOLDS_LOCK;
	return span->state == SPAN_BLOCKED ? standing_of_wait(standings, thread, slice, waiters)
	                                   : standing_of_sleeper(role, waiters, STANDING_BYSTANDER);
}

static Role role_by_own_waits(const Standings *standings, const Thread *thread)
{
	if (!thread->span_count || (double)thread->state_ns[SPAN_RUNNING] > SLEEPER_MAX_RUNNING * life_of(thread))
		return (Role){ 0 };
	int64_t on_timers_ns = 0;
	uint32_t beats = 0;
	for (const Span *span = thread->spans; span < thread->spans + thread->span_count; span++) {
		if (span->state != SPAN_BLOCKED || span->cause == WAKE_THREAD ||
		    standings_target(standings, thread, span) != WAIT_FOR_TIMER)
			continue;
		on_timers_ns += span_duration_ns(span);
		beats++;
	}
	bool sleeper = beats && (double)on_timers_ns >= SLEEPER_MIN_ON_TIMERS * (double)thread->state_ns[SPAN_BLOCKED];
	return (Role){ .sleeper = sleeper, .heartbeat = sleeper && beats >= HEARTBEAT_MIN_BEATS };
}

/* A thread for which others wait is part of the work, however much it sleeps. */
static void dismiss_awaited_heartbeats(Standings *standings)
{
	const Timeline *timeline = standings->timeline;
	g_autofree double *awaited_ns = g_new0(double, timeline->thread_count);
	for (const Thread *thread = timeline->threads; thread < timeline->threads + timeline->thread_count; thread++) {
		for (uint32_t i = 0; i < thread->span_count; i++) {
			const Span *span = &thread->spans[i];
			Role *waker = &standings->roles[span->waker];
			if (!waker->heartbeat || standings_tie(standings, thread, span) < TIE_WORK)
				continue;
			awaited_ns[span->waker] += (double)span_duration_ns(span);
			waker->heartbeat = awaited_ns[span->waker] <=
			                   HEARTBEAT_MAX_AWAITED * life_of(&timeline->threads[span->waker]);
		}
	}
}

Standings *standings_new(const Timeline *timeline)
{
	Standings *standings = g_new0(Standings, 1);
	standings->timeline = timeline;
	standings->roles = g_new0(Role, timeline->thread_count);
	standings->traits = g_new0(StackTraits, timeline->trace->stacks->len);

	standings->fatal_waits = endings_find(timeline);

	uint32_t living = 0;
	for (ThreadId id = 1; id < timeline->thread_count; id++)
		living += timeline->threads[id].span_count > 0;
	const Thread *first = NULL;
	bool any_heartbeat = false;
	for (ThreadId id = 1; id < timeline->thread_count; id++) {
		const Thread *thread = &timeline->threads[id];
		first = first || thread->outside ? first : thread;
		standings->roles[id] = role_by_own_waits(standings, thread);
		standings->roles[id].main = first && thread->tid == first->pid;
		standings->roles[id].heartbeat &= living > 1;
		any_heartbeat |= standings->roles[id].heartbeat;
	}
	if (any_heartbeat)
		dismiss_awaited_heartbeats(standings);
	return standings;
}

void standings_free(Standings *standings)
{
	g_free(standings->roles);
	g_free(standings->traits);
	g_free(standings->fatal_waits);
	g_free(standings);
}
