#include "timeline/graph/classify.h"
#include "timeline/stack_traits.h"
#include "timeline/thresholds.h"

static const Span *final_long_wait(const Timeline *timeline, const Thread *thread)
{
	/* The recording can stop with the main thread, before the others have finished dying. */
	if (!thread->span_count || !(thread->exited || thread->end_ns == timeline->recorded_ns))
		return NULL;
	const Span *span = &thread->spans[thread_span_at(thread, thread->end_ns - DYING_NS)];
	return span->state == SPAN_BLOCKED && span->cause != WAKE_NEVER && span_duration_ns(span) >= LONG_LAST_WAIT_NS
	               ? span
	               : NULL;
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
	StackId stack = span_waker_stack(wait);
	if (stack >= STACK_FIRST_FREE && stack_is_whole(timeline->trace, stack) &&
	    trace_stack(timeline->trace, stack)->root != STACK_EXITING)
		return stack_exits(timeline->trace, stack);
	return is_leaving_main(&timeline->threads[span_waker(wait)], span_end_ns(wait));
}

/* Whether the end of this wait shows that the whole process was being ended. */
static bool is_fatal(const Timeline *timeline, const Thread *thread, const Span *wait, WaitMechanism mechanism)
{
	if (wait->cause == WAKE_THREAD && timeline->threads[span_waker(wait)].pid == thread->pid)
		return waker_exits(timeline, wait);
	if (timeline_ended_by_signal(timeline) && timeline->recorded_ns - thread->end_ns <= DYING_NS)
		return mechanism != WAIT_SLEEP || wait->cause != WAKE_TIMER;
	/* Only a thread of the same process ends these in the ordinary way. */
	return wait->cause != WAKE_UNKNOWN && (mechanism == WAIT_JOIN || mechanism == WAIT_MUTEX ||
	                                       (mechanism == WAIT_CONDITION && wait->cause != WAKE_TIMER));
}

const Span **endings_find(const Timeline *timeline, const Classifier *classifier)
{
	const Span **waits = g_new0(const Span *, timeline->thread_count);
	g_auto(IdTable) first_struck = { 0 }; /* By pid. */
	for (ThreadId id = 1; id < timeline->thread_count; id++) {
		const Thread *thread = &timeline->threads[id];
		waits[id] = final_long_wait(timeline, thread);
		if (!waits[id] ||
		    !is_fatal(timeline, thread, waits[id], classifier_mechanism(classifier, thread, waits[id])))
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
