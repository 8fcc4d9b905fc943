#include "analysis/bottlenecks/precedence.h"

static Precedence of_sleeper(const Thread *thread, WaiterCounts waiters, Precedence unnoticed)
{
	if (waiters.for_output)
		return PRECEDENCE_AWAITED;
	if (waiters.loosely)
		return thread->heartbeat ? PRECEDENCE_JOINED_HEARTBEAT : PRECEDENCE_JOINED_SLEEP;
	return thread->main ? PRECEDENCE_MAIN_SLEEP : unnoticed;
}

static Precedence of_idle_wait(const Thread *thread, const Span *span, const Wait *wait)
{
	WaitMechanism how = wait->mechanism;
	if (thread->heartbeat && runtimes_keep_house(thread->name))
		return PRECEDENCE_NONE;
	if (span->flags & SPAN_STOPPED || how == WAIT_SIGNAL)
		return PRECEDENCE_PARKED;
	if (wait->state == STATE_OUTSIDE || wait->state == STATE_NETWORK ||
	    (span->cause == WAKE_INTERRUPT && !wait->endless))
		return PRECEDENCE_RECEIVING;
	if (how == WAIT_POLL || how == WAIT_INPUT || how == WAIT_ACCEPT || how == WAIT_REPLY)
		return PRECEDENCE_LISTENING;
	bool unnoticed = wait->purpose == PURPOSE_JOIN || (!thread->main && how != WAIT_OTHER);
	return wait->endless && unnoticed ? PRECEDENCE_FORGOTTEN : PRECEDENCE_PARKED;
}

static Precedence of_wait(const Thread *thread, const Span *span, const Wait *wait, WaiterCounts waiters)
{
	bool needed = thread->main || waiters.for_output || waiters.loosely;
	Precedence stalled = needed && !wait->lock ? PRECEDENCE_NEEDED_STALL : PRECEDENCE_STALLED;
	switch (wait->purpose) {
	case PURPOSE_STALL:
		/* A side thread that listens on a connection of its own looks like this too. */
		return wait->mechanism == WAIT_REPLY && wait->endless && !needed ? of_idle_wait(thread, span, wait)
		                                                                 : stalled;
	case PURPOSE_PACING:
		return needed ? PRECEDENCE_RECEIVING : PRECEDENCE_PARKED;
	case PURPOSE_SLEEP:
		/* Runtimes sleep in timed waits on a futex, and so do pools with nothing to do. */
		if (wait->mechanism != WAIT_SLEEP && wait->mechanism != WAIT_OTHER)
			return of_sleeper(thread, waiters, PRECEDENCE_PARKED);
		return thread->sleeper ? of_sleeper(thread, waiters, PRECEDENCE_BYSTANDER) : stalled;
	default:
		return of_idle_wait(thread, span, wait);
	}
}

Precedence precedence_of(const Timeline *timeline, const Thread *thread, const Slice *slice, WaiterCounts waiters)
{
	const Span *span = slice->span;
	if (span->state != SPAN_BLOCKED && thread->heartbeat)
		return of_sleeper(thread, waiters, PRECEDENCE_BYSTANDER);
	if (span->state != SPAN_BLOCKED)
		return stack_spins(timeline, slice->stack) ? PRECEDENCE_SPINNING : PRECEDENCE_ACTIVE;
	const Wait *wait = span_wait(timeline, span);
	if (wait_defers_to_blocker(wait))
		return PRECEDENCE_NONE;
	return span->holds_lock ? PRECEDENCE_HOLDS_LOCK : of_wait(thread, span, wait, waiters);
}
