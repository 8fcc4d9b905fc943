/* Switches and wake-ups, which give threads their spans and CPUs their turns. */
#include "timeline/builder/progress.h"

#include "timeline/thresholds.h"

Span *schedule_enter_state(Thread *thread, int64_t time_ns, ThreadState state, const Event *event)
{
	static const uint8_t flags[] = {
		[THREAD_PREEMPTED] = SPAN_PREEMPTED,
		[THREAD_THROTTLED] = SPAN_PREEMPTED | SPAN_THROTTLED,
		[THREAD_UNINTERRUPTIBLE] = SPAN_UNINTERRUPTIBLE,
		[THREAD_IO_WAIT] = SPAN_UNINTERRUPTIBLE | SPAN_IO_WAIT,
		[THREAD_STOPPED] = SPAN_STOPPED,
	};
	SpanState kind = state == THREAD_RUNNING     ? SPAN_RUNNING
	                 : state <= THREAD_THROTTLED ? SPAN_RUNNABLE
	                                             : SPAN_BLOCKED;
	Span *span = begin_span(thread, time_ns, kind);
	span->flags = state < G_N_ELEMENTS(flags) ? flags[state] : 0;
	if (kind == SPAN_RUNNING)
		span->cpu = event->cpu;
	else
		span->syscall = event->syscall;
	if (kind == SPAN_BLOCKED)
		span->wait = event->count;
	return span;
}

/* One call can wake only those who were asleep when it began. */
static void note_batch(ThreadProgress *waker, Span *blocked, int64_t time_ns)
{
	blocked->in_batch = waker->woke_ns && waker->woke_from == blocked->wait &&
	                    time_ns - waker->woke_ns <= BATCH_GAP_NS && blocked->start_ns <= waker->batch_began_ns;
	waker->batch_began_ns = blocked->in_batch ? waker->batch_began_ns : time_ns;
	waker->woke_from = blocked->wait;
	waker->woke_ns = time_ns;
}

static void end_block(Builder *builder, Thread *thread, int64_t time_ns, const Event *wake)
{
	Span *blocked = last_span(thread);
	WakeCause cause = wake->detail & WAKE_CAUSE_MASK;
	bool valid = cause == WAKE_THREAD ? wake->other && wake->other != thread->id : cause < WAKE_NEVER;
	blocked->cause = cause = valid ? cause : WAKE_UNKNOWN;
	blocked->wait = wake->count ?: blocked->wait;
	sockets_note_unasked(builder, thread, blocked);
	if (cause == WAKE_THREAD && !(wake->detail & WAKE_SINGLE))
		note_batch(&builder->progress[wake->other], blocked, time_ns);

	Span *runnable = begin_span(thread, time_ns, SPAN_RUNNABLE);
	runnable->stack = runnable[-1].stack;
	runnable->syscall = runnable[-1].syscall;
	runnable->flags = wake->detail & WAKE_THROTTLED ? SPAN_THROTTLED : 0;
	runnable->woken_by = cause == WAKE_THREAD ? wake->other : 0;
	runnable->timeout_us = cause == WAKE_TIMER ? builder->progress[thread->id].timeout_us : 0;
}

void schedule_on_wake(Builder *builder, Thread *thread, const Event *event)
{
	ThreadProgress *progress = &builder->progress[thread->id];
	builder->timeline->has_wakers = true;
	if (!thread->span_count)
		begin_span(thread, builder->now_ns, SPAN_BLOCKED)->flags = SPAN_BEGAN_EARLIER;

	progress->has_early_wake = last_span(thread)->state != SPAN_BLOCKED;
	if (progress->has_early_wake)
		progress->early_wake = *event;
	else
		end_block(builder, thread, builder->now_ns, event);
}

static void switch_in(Builder *builder, Thread *thread, const Event *event)
{
	ThreadProgress *progress = &builder->progress[thread->id];
	const Span *last = last_span(thread);
	if (last && last->state == SPAN_BLOCKED && progress->has_early_wake)
		end_block(builder, thread, last->start_ns, &progress->early_wake);
	progress->has_early_wake = false;
	progress->timeout_us = 0;
	schedule_enter_state(thread, builder->now_ns, THREAD_RUNNING, event);
}

/*
 * For a thread whose switch-in was lost: since when its samples show it running, or else `now_ns`. A sample at the very
 * start of the wait proves nothing, because clocks differ a little.
 */
int64_t schedule_running_since_ns(const Thread *thread, int64_t now_ns)
{
	if (!thread->span_count)
		return now_ns;
	int64_t since_ns = now_ns, waiting_since_ns = last_span(thread)->start_ns;
	for (uint32_t i = thread->sample_count; i--;) {
		int64_t from_ns = thread->samples[i].time_ns - thread->samples[i].weight_ns;
		if (from_ns < waiting_since_ns)
			break;
		since_ns = MIN(since_ns, from_ns);
	}
	return since_ns;
}

static void switch_out(Builder *builder, Thread *thread, const Event *event)
{
	/* Its switch-in was lost, or came before the recording. */
	if (!thread->span_count || last_span(thread)->state != SPAN_RUNNING)
		schedule_enter_state(thread, schedule_running_since_ns(thread, builder->now_ns), THREAD_RUNNING, event);

	if (event->detail == THREAD_DEAD) {
		thread->exited = true;
		thread->end_ns = builder->now_ns;
	} else {
		schedule_enter_state(thread, builder->now_ns, MAX(event->detail, THREAD_PREEMPTED), event);
	}
}

static void add_turn(Cpu *cpu, int64_t time_ns, ThreadId thread)
{
	*APPEND(cpu->turns, cpu->turn_count) = (CpuTurn){ time_ns, thread };
}

static void note_turns(Builder *builder, const Event *event)
{
	Timeline *timeline = builder->timeline;
	if (event->cpu >= timeline->cpu_count) {
		timeline->cpus = g_renew(Cpu, timeline->cpus, event->cpu + 1);
		for (; timeline->cpu_count <= event->cpu; timeline->cpu_count++) {
			timeline->cpus[timeline->cpu_count] = (Cpu){ 0 };
			add_turn(&timeline->cpus[timeline->cpu_count], 0, THREAD_UNKNOWN);
		}
	}
	Cpu *cpu = &timeline->cpus[event->cpu];
	CpuTurn *last = &cpu->turns[cpu->turn_count - 1];
	if (event->value && event->value < (uint64_t)(builder->now_ns - last->start_ns)) {
		last->thread = THREAD_UNKNOWN;
		add_turn(cpu, builder->now_ns - (int64_t)event->value, event->thread);
	} else if (event->value) {
		last->thread = event->thread;
	}
	add_turn(cpu, builder->now_ns, event->other);
}

void schedule_on_switch(Builder *builder, Thread *thread, const Event *event)
{
	Thread *next = &builder->timeline->threads[event->other];
	if (is_live_target(thread))
		switch_out(builder, thread, event);
	if (is_live_target(next))
		switch_in(builder, next, event);
	note_turns(builder, event);
}
