/* Which thread leads the program, and which only tick in the background. */
#include "runtime/reading.h"
#include "timeline/graph/classify.h"
#include "timeline/thresholds.h"

static double life_of(const Thread *thread)
{
	return (double)(thread->end_ns - thread->start_ns);
}

static void judge_by_own_waits(const Timeline *timeline, Thread *thread)
{
	if ((double)thread->state_ns[SPAN_RUNNING] > SLEEPER_MOST_RUNNING * life_of(thread))
		return;
	double others_allowed_ns = (1 - SLEEPER_LEAST_ON_TIMERS) * (double)thread->state_ns[SPAN_BLOCKED];
	uint32_t beats = 0;
	for (const Span *span = thread->spans; span < thread->spans + thread->span_count; span++) {
		const Wait *wait = span_wait(timeline, span);
		bool ticks =
			wait->state == STATE_TIMER || (wait->purpose == PURPOSE_HAND_OFF && span->cause == WAKE_TIMER);
		if (ticks && wait->purpose != PURPOSE_STALL && span->cause != WAKE_THREAD)
			beats++;
		else if (span->state == SPAN_BLOCKED)
			others_allowed_ns -= (double)span_duration_ns(span);
		if (others_allowed_ns < 0)
			return;
	}
	thread->sleeper = beats > 0;
	thread->heartbeat = beats >= HEARTBEAT_FEWEST_BEATS;
}

/* A thread for which others wait is part of the work, however much it sleeps. */
static void dismiss_awaited_heartbeats(Timeline *timeline)
{
	g_autofree double *awaited_ns = g_new0(double, timeline->thread_count);
	for (const Thread *thread = timeline->threads; thread < timeline->threads + timeline->thread_count; thread++) {
		for (const Span *span = thread->spans; span < thread->spans + thread->span_count; span++) {
			const Wait *wait = span_wait(timeline, span);
			if (wait->state != STATE_THREAD || wait->purpose < PURPOSE_HAND_OFF)
				continue;
			Thread *blocker = &timeline->threads[span->blocker];
			awaited_ns[blocker->id] += (double)span_duration_ns(span);
			blocker->heartbeat &= awaited_ns[blocker->id] <= HEARTBEAT_MOST_AWAITED * life_of(blocker);
		}
	}
}

/* The first thread of the first process, or the goroutine that takes its place. */
static void choose_main(Timeline *timeline)
{
	const Thread *first = NULL;
	Thread *leader = NULL, *end = timeline->threads + timeline->thread_count;
	for (Thread *thread = timeline->threads + 1; thread < end; thread++) {
		first = first || thread->outside ? first : thread;
		if (!leader && first && thread->pid == first->pid &&
		    trace_thread(timeline->trace, thread->id)->flags & THREAD_LEADS)
			leader = thread;
	}
	for (Thread *thread = timeline->threads + 1; first && thread < end; thread++)
		thread->main = leader ? thread == leader : thread >= first && thread->tid == first->pid;
}

void roles_assign(Timeline *timeline)
{
	uint32_t living = 0;
	for (ThreadId id = 1; id < timeline->thread_count; id++)
		living += timeline->threads[id].span_count > 0;
	choose_main(timeline);
	bool any_heartbeat = false, killed = timeline_ended_by_signal(timeline);
	for (ThreadId id = 1; id < timeline->thread_count; id++) {
		Thread *thread = &timeline->threads[id];
		judge_by_own_waits(timeline, thread);
		thread->heartbeat |= !thread->outside && runtimes_keep_house(thread->name);
		thread->finishes = thread->exited && !(killed && thread->main);
		thread->heartbeat &= living > 1;
		any_heartbeat |= thread->heartbeat;
	}
	if (any_heartbeat)
		dismiss_awaited_heartbeats(timeline);
}
