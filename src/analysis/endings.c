#include "analysis/endings.h"

#include "timeline/waits.h"

static const int64_t LONG_WAIT_NS = 100 * NS_PER_MS;

bool endings_by_signal(const Timeline *timeline)
{
	const char *outcome = trace_property(timeline->trace, PROPERTY_OUTCOME);
	return outcome && strstr(outcome, "signal");
}

static const Span *final_long_wait(const Timeline *timeline, const Thread *thread)
{
	/* The recording can stop with the main thread, before the others have finished dying. */
	if (!thread->span_count || !(thread->exited || thread->end_ns == timeline->recorded_ns))
		return NULL;
	const Span *span = &thread->spans[thread_span_at(thread, thread->end_ns - DYING_NS)];
	return span->state == SPAN_BLOCKED && span->cause != WAKE_NEVER && span_duration_ns(span) >= LONG_WAIT_NS
	               ? span
	               : NULL;
}

static bool stack_exits(const Trace *trace, StackId stack)
{
	static const char *const exits[] = { "_exit", "__GI__exit", "_Exit", "exit", "do_group_exit", NULL };
	for (; stack; stack = trace_stack(trace, stack)->outer)
		if (g_strv_contains(exits, frame_locations(trace, stack_leaf(trace, stack))->function))
			return true;
	return false;
}

/* A main thread that ends without waiting again takes its process with it. */
static bool is_leaving_main(const Thread *waker, int64_t time_ns)
{
	if (waker->tid != waker->pid || !waker->exited || waker->end_ns - time_ns > DYING_NS)
		return false;
	for (uint32_t i = thread_span_at(waker, time_ns); i < waker->span_count; i++)
		if (waker->spans[i].state == SPAN_BLOCKED && !(waker->spans[i].flags & SPAN_UNINTERRUPTIBLE))
			return false;
	return true;
}

static bool waker_exits(const Timeline *timeline, const Span *wait)
{
	if (wait->waker_stack >= STACK_FIRST_FREE && stack_is_whole(timeline->trace, wait->waker_stack) &&
	    trace_stack(timeline->trace, wait->waker_stack)->root != STACK_EXITING)
		return stack_exits(timeline->trace, wait->waker_stack);
	return is_leaving_main(&timeline->threads[wait->waker], span_end_ns(wait));
}

/* Whether the end of this wait shows that the whole process was being ended. */
static bool is_fatal(const Timeline *timeline, const Thread *thread, const Span *wait)
{
	WaitMechanism mechanism = wait_mechanism(timeline, wait->stack, wait->syscall);
	if (wait->cause == WAKE_THREAD && timeline->threads[wait->waker].pid == thread->pid)
		return waker_exits(timeline, wait);
	if (endings_by_signal(timeline) && timeline->recorded_ns - thread->end_ns <= DYING_NS)
		return mechanism != WAIT_SLEEP || wait->cause != WAKE_TIMER;
	/* Only a thread of the same process ends these in the ordinary way. */
	return wait->cause != WAKE_UNKNOWN && (mechanism == WAIT_JOIN || mechanism == WAIT_MUTEX ||
	                                       (mechanism == WAIT_CONDITION && wait->cause != WAKE_TIMER));
}

const Span **endings_find(const Timeline *timeline)
{
	const Span **waits = g_new0(const Span *, timeline->thread_count);
	g_auto(IdTable) first_struck = { 0 }; /* By pid. */
	for (ThreadId id = 1; id < timeline->thread_count; id++) {
		const Thread *thread = &timeline->threads[id];
		waits[id] = final_long_wait(timeline, thread);
		if (!waits[id] || !is_fatal(timeline, thread, waits[id]))
			continue;
		ThreadId first = id_table_find(&first_struck, thread->pid, 0);
		if (!first || span_end_ns(waits[id]) < span_end_ns(waits[first]))
			id_table_set(&first_struck, thread->pid, 0, id);
	}
	for (ThreadId id = 1; id < timeline->thread_count; id++) {
		ThreadId first = id_table_find(&first_struck, timeline->threads[id].pid, 0);
		if (waits[id] && (!first || span_end_ns(waits[id]) < span_end_ns(waits[first])))
			waits[id] = NULL;
	}
	return waits;
}
