#include "timeline/builder/progress.h"

#include "base/units.h"
#include "timeline/prefetch.h"
#include "timeline/thresholds.h"

/* Stacks come soon after the spans that they belong to, so look at the newest first. */
static Span *recent_span_at(const Thread *thread, int64_t time_ns)
{
	Span *last = last_span(thread);
	return !last || last->start_ns <= time_ns ? last : &thread->spans[thread_span_at(thread, time_ns)];
}

static void on_wait_stack(Builder *builder, Thread *thread, const Event *event)
{
	Span *span = recent_span_at(thread, event->time_ns);
	if (span && span->state == SPAN_RUNNING && span->start_ns == event->time_ns && span > thread->spans)
		span--;
	/* A probe can be interrupted, so that its switch comes a little after its time. */
	else if (span && span->state == SPAN_RUNNING && thread->carried && span < last_span(thread))
		span++;
	if (!span || span->state == SPAN_RUNNING)
		return;
	if (span->state == SPAN_RUNNABLE && span > thread->spans && span[-1].state == SPAN_BLOCKED)
		span--;
	span->stack = event->stack;
	if (span < last_span(thread) && span[1].state == SPAN_RUNNABLE)
		span[1].stack = event->stack;
	if (event->count)
		id_table_set(&builder->progress[thread->id].weighted_waits, span - thread->spans, 0, event->count);
}

static void add_sighting(Thread *thread, const Event *event)
{
	int64_t time_ns = event->time_ns;
	if (thread->sighting_count)
		time_ns = MAX(time_ns, thread->sightings[thread->sighting_count - 1].time_ns);
	*APPEND(thread->sightings, thread->sighting_count) =
		(Sighting){ time_ns, event->stack, event->syscall, event->kind, event->count > 1 };
}

static void on_waker_stack(Thread *waker, Thread *woken, const Event *event)
{
	add_sighting(waker, event);
	Span *span = recent_span_at(woken, event->time_ns - 1);
	if (span && span->state == SPAN_BLOCKED && span_waker(span) == waker->id)
		span[1].waker_stack = event->stack;
}

WaitNotes builder_wait_notes(const Builder *builder, const Thread *thread, const Span *blocked)
{
	const IdTable *notes = &builder->progress[thread->id].notes;
	uint32_t packed = notes->count ? id_table_find(notes, blocked - thread->spans, 0) : 0;
	return (WaitNotes){ packed, packed >> 8 };
}

void builder_add_notes(Builder *builder, const Thread *thread, const Span *blocked, WaitNotes added)
{
	WaitNotes known = builder_wait_notes(builder, thread, blocked);
	id_table_set(&builder->progress[thread->id].notes, blocked - thread->spans, 0,
	             (known.terms | added.terms) | (known.socket | added.socket) << 8);
}

static void on_wait_terms(Builder *builder, Thread *thread, const Event *event)
{
	Span *span = last_span(thread);
	if (!span || span->state != SPAN_BLOCKED)
		return;
	span->blocker = event->other;
	if (event->detail & TERMS_HAS_TIMEOUT)
		builder->progress[thread->id].timeout_us = MIN(event->value / NS_PER_US, UINT32_MAX);
	if (event->detail & (TERMS_HOLDER_CERTAIN | TERMS_ONLY_SLEEPS))
		builder_add_notes(builder, thread, span, (WaitNotes){ .terms = event->detail });
}

static NameId intern_name(Builder *builder, const char *text)
{
	GArray *names = builder->timeline->names;
	NameId id = id_table_intern(&builder->name_ids, 0, (uintptr_t)text, names->len + 1) - 1;
	if (id == names->len)
		g_array_append_val(names, ((ThreadName){ .text = text }));
	return id;
}

static void on_rename(Builder *builder, Thread *thread, const Event *event)
{
	if (!thread->span_count || builder->now_ns - thread->spans[0].start_ns < INHERITED_NAME_NS)
		return;
	NameId name = intern_name(builder, trace_string(builder->timeline->trace, event->count));
	*APPEND(thread->former_names, thread->former_name_count) = (FormerName){ builder->now_ns, name };
}

static void on_sample(Timeline *timeline, Thread *thread, const Event *event)
{
	if (event->syscall)
		id_table_set(&timeline->sampled_syscalls, event->stack, 0, event->syscall);
	if (event->value)
		g_array_append_val(timeline->sampled_objects, *event);
	int64_t time_ns = event->time_ns;
	if (thread->sample_count)
		time_ns = MAX(time_ns, thread->samples[thread->sample_count - 1].time_ns);
	*APPEND(thread->samples, thread->sample_count) =
		(Sample){ time_ns, event->stack ? event->stack : STACK_MISSING, MIN(event->count, INT32_MAX),
		          (event->detail & SAMPLE_PRECISE) != 0 };
}

static void on_carries(Builder *builder, Thread *thread, uint64_t task)
{
	*APPEND(thread->stays, thread->stay_count) = (Stay){ builder->now_ns, .has_task = task != 0 };
	if (!task)
		return;
	Thread *last = &builder->timeline->threads[id_table_find(&builder->stay_threads, thread->pid, task)];
	if (last->id) {
		Stay *before = &last->stays[id_table_find(&builder->stay_numbers, thread->pid, task) - 1];
		before->next_ns = builder->now_ns;
		before->next_thread = thread->id;
		/* Its last thread may not be seen again for a long time. */
		if (last != thread && before == &last->stays[last->stay_count - 1])
			*APPEND(last->stays, last->stay_count) = (Stay){ .start_ns = builder->now_ns };
	}
	id_table_set(&builder->stay_threads, thread->pid, task, thread->id);
	id_table_set(&builder->stay_numbers, thread->pid, task, thread->stay_count);
}

static void on_loss(Builder *builder, const Event *event)
{
	Timeline *timeline = builder->timeline;
	if (event->detail < LOSS_KIND_COUNT)
		timeline->losses[event->detail] += event->count;
	if (event->detail != LOSS_EVENTS)
		return;

	Gap gap = { builder->now_ns - (int64_t)MIN(event->value, (uint64_t)builder->now_ns), builder->now_ns };
	GArray *gaps = timeline->gaps;
	for (; gaps->len && g_array_index(gaps, Gap, gaps->len - 1).end_ns >= gap.start_ns; gaps->len--)
		gap.start_ns = MIN(gap.start_ns, g_array_index(gaps, Gap, gaps->len - 1).start_ns);
	g_array_append_val(gaps, gap);
}

static void add_target_event(Builder *builder, Thread *thread, const Event *event)
{
	Timeline *timeline = builder->timeline;
	switch (event->kind) {
	case EVENT_PRESENT:
		timeline->has_schedule = true;
		if (!thread->span_count && event->detail != THREAD_DEAD) {
			Span *span = schedule_enter_state(thread, builder->now_ns, event->detail, event);
			span->flags |= SPAN_BEGAN_EARLIER;
			span->stack = event->stack;
		}
		break;
	case EVENT_FORK:
		if (!thread->span_count) {
			thread->creator = event->other != thread->id ? event->other : 0;
			begin_span(thread, builder->now_ns, SPAN_RUNNABLE)->stack = STACK_STARTING;
		}
		break;
	case EVENT_WAKE:
		if (!thread->exited)
			schedule_on_wake(builder, thread, event);
		break;
	case EVENT_SAMPLE:
		on_sample(timeline, thread, event);
		break;
	case EVENT_WAIT_TERMS:
		on_wait_terms(builder, thread, event);
		break;
	case EVENT_SOCKET_STATE:
		sockets_on_state(builder, thread, event);
		break;
	case EVENT_RECEIVE:
	case EVENT_SEND:
		sockets_on_transfer(builder, thread, event);
		break;
	case EVENT_REQUEST_NAME:
		sockets_on_request_name(timeline, event);
		break;
	case EVENT_CARRIES:
		if (thread->id)
			on_carries(builder, thread, event->value);
		break;
	case EVENT_USAGE:
		g_array_append_val(timeline->usage, *event);
		break;
	case EVENT_RENAME:
		on_rename(builder, thread, event);
		break;
	case EVENT_WAIT_STACK:
		on_wait_stack(builder, thread, event);
		break;
	case EVENT_WAKER_STACK:
		if (event->stack)
			on_waker_stack(thread, &timeline->threads[event->other], event);
		break;
	case EVENT_SYSCALL_STACK:
		if (event->stack)
			add_sighting(thread, event);
		break;
	case EVENT_MARKER:
		g_array_append_val(timeline->markers, *event);
		break;
	case EVENT_COUNTER_SAMPLE:
		g_array_append_val(timeline->counter_samples, *event);
		break;
	default:
		break;
	}
}

/* With many threads, each event would otherwise wait for memory: first for its thread, and then for its spans. */
PREFETCHER prefetch_for(const Timeline *timeline, const Event *event, const Event *end)
{
	enum {
		SPANS_AHEAD = 16,
		THREADS_AHEAD = 32,
	};
	if (end - event > THREADS_AHEAD)
		__builtin_prefetch(&timeline->threads[event[THREADS_AHEAD].thread].spans);
	const Thread *thread = &timeline->threads[end - event > SPANS_AHEAD ? event[SPANS_AHEAD].thread : 0];
	if (thread->span_count) {
		__builtin_prefetch(last_span(thread), 1);
		__builtin_prefetch((const char *)last_span(thread) + CACHE_LINE_SIZE, 1);
	}
}

void builder_add_events(const Event *events, size_t count, void *data)
{
	Builder *builder = data;
	Timeline *timeline = builder->timeline;
	for (const Event *event = events; event < events + count; event++) {
		prefetch_for(timeline, event, events + count);
		Thread *thread = &timeline->threads[event->thread];
		/* A sample can be stored ahead of a switch on another CPU, so only the schedule moves the clock. */
		if (!event->stack)
			builder->now_ns = MAX(builder->now_ns, event->time_ns);
		timeline->end_ns = MAX(timeline->end_ns, event->time_ns);
		timeline->event_count += event->kind != EVENT_CLOCK && event->kind != EVENT_LOSS;
		if (event->stack) {
			timeline->stack_count++;
			timeline->cut_stacks += trace_stack(timeline->trace, event->stack)->root == STACK_TRUNCATED;
		}

		if (event->kind == EVENT_SWITCH) {
			timeline->has_schedule = true;
			schedule_on_switch(builder, thread, event);
		} else if (event->kind == EVENT_LOSS) {
			on_loss(builder, event);
		} else if (event->kind == EVENT_CLOCK) {
			timeline->stolen_ns =
				MIN(timeline->stolen_ns + (int64_t)MIN(event->value, TRACE_MAX_DURATION_NS),
			            TRACE_MAX_DURATION_NS);
		} else if (event->kind == EVENT_DISK_REQUEST) {
			g_array_append_val(timeline->disk_requests, *event);
		} else if (!thread->outside) {
			add_target_event(builder, thread, event);
		}
	}
}

const IdTable *builder_weighted_waits(const Builder *builder, ThreadId thread)
{
	return &builder->progress[thread].weighted_waits;
}

Builder *builder_new(Timeline *timeline)
{
	timeline->thread_count = timeline->trace->threads->len;
	timeline->threads = g_new0(Thread, timeline->thread_count);
	Builder *builder = g_new0(Builder, 1);
	builder->timeline = timeline;
	builder->sockets = g_new0(SocketProgress, timeline->trace->objects->len);
	builder->progress = g_new0(ThreadProgress, timeline->thread_count);
	for (ThreadId id = 0; id < timeline->thread_count; id++) {
		const ThreadIdentity *identity = trace_thread(timeline->trace, id);
		timeline->threads[id] = (Thread){
			.id = id,
			.pid = identity->pid,
			.tid = identity->tid,
			.name_id = intern_name(builder, identity->name),
			.name = identity->name,
			.outside = identity->flags & THREAD_OUTSIDE,
			.kernel = identity->flags & THREAD_KERNEL,
			.carried = identity->flags & THREAD_CARRIED,
		};
	}
	return builder;
}

void builder_free(Builder *builder)
{
	for (ThreadId id = 0; id < builder->timeline->thread_count; id++) {
		id_table_clear(&builder->progress[id].weighted_waits);
		id_table_clear(&builder->progress[id].notes);
	}
	id_table_clear(&builder->name_ids);
	g_free(builder->sockets);
	id_table_clear(&builder->stay_threads);
	id_table_clear(&builder->stay_numbers);
	g_free(builder->progress);
	g_free(builder);
}
