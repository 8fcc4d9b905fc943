#include "timeline/builder.h"

#include "base/units.h"
#include "os/syscalls.h"
#include "timeline/prefetch.h"
#include "timeline/thresholds.h"

typedef struct {
	/* A wake-up can be recorded just before the switch that puts its thread to sleep. */
	bool has_early_wake;
	Event early_wake;
	uint32_t timeout_us; /* Of its present wait. */
	/* The last wake-up that it made. */
	ObjectId woke_from;
	int64_t woke_ns;
	int64_t wrote_ns; /* Its last write on a connection. */
	IdTable weighted_waits;
	IdTable notes; /* WaitNotes, by span. */
} ThreadProgress;

typedef struct {
	bool was_written;
	uint8_t messages; /* Short ones, since the last write or long read. */
} SocketProgress;

struct Builder {
	Timeline *timeline;
	ThreadProgress *progress;
	SocketProgress *sockets; /* By ObjectId. */
	IdTable name_ids;
	IdTable stay_threads, stay_numbers; /* Of each goroutine's latest stay, by pid and task. */
	int64_t now_ns;
};

/* Arrays double when their length is a power of two, so that they need no capacity. One entry is always spare. */
static inline void *make_room(void *array, uint32_t count, size_t entry_size)
{
	return count & (count - 1) ? array : g_realloc_n(array, 2 * (size_t)count + 2, entry_size);
}

#define APPEND(array, count) ((array) = make_room(array, count, sizeof *(array)), &(array)[(count)++])

static Span *last_span(const Thread *thread)
{
	return thread->span_count ? &thread->spans[thread->span_count - 1] : NULL;
}

static Span *begin_span(Thread *thread, int64_t time_ns, SpanState state)
{
	Span *span = APPEND(thread->spans, thread->span_count);
	*span = (Span){ .start_ns = time_ns, .state = state };
	return span;
}

static bool is_live_target(const Thread *thread)
{
	return !thread->outside && !thread->exited;
}

static Span *enter_state(Thread *thread, int64_t time_ns, ThreadState state, const Event *event)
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

static void note_batch(ThreadProgress *waker, Span *blocked, int64_t time_ns)
{
	blocked->in_batch =
		waker->woke_ns && waker->woke_from == blocked->wait && time_ns - waker->woke_ns <= BATCH_GAP_NS;
	waker->woke_from = blocked->wait;
	waker->woke_ns = time_ns;
}

static void add_notes(Builder *builder, const Thread *thread, const Span *blocked, WaitNotes added);

/* A reply may come in two parts. A third message, or silence after the first, shows that none is owed. */
static void note_unasked(Builder *builder, const Thread *thread, const Span *blocked)
{
	bool got_nothing = blocked->cause == WAKE_TIMER || blocked->cause == WAKE_NEVER;
	if (builder->sockets[blocked->wait].messages >= (got_nothing ? 1 : MOST_PARTS_OF_REPLY))
		add_notes(builder, thread, blocked, (WaitNotes){ .terms = TERMS_UNASKED });
}

bool builder_only_listens(const Builder *builder, ObjectId socket)
{
	return !builder->sockets[socket].was_written && builder->sockets[socket].messages >= MOST_PARTS_OF_REPLY;
}

static void end_block(Builder *builder, Thread *thread, int64_t time_ns, const Event *wake)
{
	Span *blocked = last_span(thread);
	WakeCause cause = wake->detail & WAKE_CAUSE_MASK;
	bool valid = cause == WAKE_THREAD ? wake->other && wake->other != thread->id : cause < WAKE_NEVER;
	blocked->cause = cause = valid ? cause : WAKE_UNKNOWN;
	blocked->wait = wake->count ?: blocked->wait;
	note_unasked(builder, thread, blocked);
	if (cause == WAKE_THREAD)
		note_batch(&builder->progress[wake->other], blocked, time_ns);

	Span *runnable = begin_span(thread, time_ns, SPAN_RUNNABLE);
	runnable->stack = runnable[-1].stack;
	runnable->syscall = runnable[-1].syscall;
	runnable->flags = wake->detail & WAKE_THROTTLED ? SPAN_THROTTLED : 0;
	runnable->woken_by = cause == WAKE_THREAD ? wake->other : 0;
	runnable->timeout_us = cause == WAKE_TIMER ? builder->progress[thread->id].timeout_us : 0;
}

static void on_wake(Builder *builder, Thread *thread, const Event *event)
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
	enter_state(thread, builder->now_ns, THREAD_RUNNING, event);
}

/*
 * For a thread whose switch-in was lost: since when its samples show it running, or else `now_ns`. A sample at the very
 * start of the wait proves nothing, because clocks differ a little.
 */
static int64_t running_since_ns(const Thread *thread, int64_t now_ns)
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
		enter_state(thread, running_since_ns(thread, builder->now_ns), THREAD_RUNNING, event);

	if (event->detail == THREAD_DEAD) {
		thread->exited = true;
		thread->end_ns = builder->now_ns;
	} else {
		enter_state(thread, builder->now_ns, MAX(event->detail, THREAD_PREEMPTED), event);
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

static void on_switch(Builder *builder, Thread *thread, const Event *event)
{
	Thread *next = &builder->timeline->threads[event->other];
	if (is_live_target(thread))
		switch_out(builder, thread, event);
	if (is_live_target(next))
		switch_in(builder, next, event);
	note_turns(builder, event);
}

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

static void add_notes(Builder *builder, const Thread *thread, const Span *blocked, WaitNotes added)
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
		add_notes(builder, thread, span, (WaitNotes){ .terms = event->detail });
}

/* The state is read during the wait or at its end, so it may come just after the wake-up. */
static void on_socket_state(Builder *builder, Thread *thread, const Event *event)
{
	for (uint32_t i = thread->span_count; event->detail && i && thread->span_count - i < 3; i--) {
		Span *span = &thread->spans[i - 1];
		if (span->state == SPAN_BLOCKED) {
			span->wait = event->count ?: span->wait;
			add_notes(builder, thread, span, (WaitNotes){ .socket = event->detail });
			return;
		}
	}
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

/* On loopback a write wakes its reader, who may take the writer's CPU before the call returns. */
static int64_t written_ns(const Thread *thread, int64_t returned_ns)
{
	const Span *last = last_span(thread);
	bool was_displaced = thread->span_count > 1 && last[-1].flags & SPAN_PREEMPTED &&
	                     syscall_kind(last[-1].syscall - SYSCALL_ID(0)) == SYSCALL_OUTPUT &&
	                     returned_ns - last->start_ns < END_OF_WRITE_NS;
	return was_displaced ? last[-1].start_ns : returned_ns;
}

static void on_transfer(Builder *builder, const Thread *thread, const Event *event)
{
	ThreadProgress *progress = &builder->progress[thread->id];
	Transfer transfer = { .time_ns = builder->now_ns,
		              .thread = thread->id,
		              .socket = event->count,
		              .flags = event->detail,
		              .is_write = event->kind == EVENT_SEND };
	transfer.ready_ns = transfer.is_write
	                            ? written_ns(thread, transfer.time_ns)
	                            : transfer.time_ns - (int64_t)MIN(event->value, (uint64_t)transfer.time_ns);
	/* A write that was recorded just before the switch was over, and this is the next. */
	if (transfer.is_write && transfer.ready_ns - progress->wrote_ns < END_OF_WRITE_NS)
		transfer.ready_ns = transfer.time_ns;
	if (transfer.is_write)
		progress->wrote_ns = transfer.time_ns;
	SocketProgress *socket = &builder->sockets[transfer.socket];
	socket->was_written |= transfer.is_write && !(transfer.flags & TRANSFER_ENDS);
	if (transfer.flags & TRANSFER_LARGE || (transfer.is_write && !(transfer.flags & TRANSFER_ENDS)))
		socket->messages = 0;
	else if (transfer.flags & TRANSFER_TIMED &&
	         trace_object(builder->timeline->trace, transfer.socket)->flags & OBJECT_CONNECTED)
		socket->messages = MIN(socket->messages + 1, MOST_PARTS_OF_REPLY);
	if (transfer.socket && thread->id)
		g_array_append_val(builder->timeline->transfers, transfer);
}

static void on_request_name(Timeline *timeline, const Event *event)
{
	guint count = timeline->transfers->len;
	if (count && g_array_index(timeline->transfers, Transfer, count - 1).thread == event->thread)
		g_array_index(g_array_set_size(timeline->request_names, count), StringId, count - 1) = event->count;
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
			Span *span = enter_state(thread, builder->now_ns, event->detail, event);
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
			on_wake(builder, thread, event);
		break;
	case EVENT_SAMPLE:
		on_sample(timeline, thread, event);
		break;
	case EVENT_WAIT_TERMS:
		on_wait_terms(builder, thread, event);
		break;
	case EVENT_SOCKET_STATE:
		on_socket_state(builder, thread, event);
		break;
	case EVENT_RECEIVE:
	case EVENT_SEND:
		on_transfer(builder, thread, event);
		break;
	case EVENT_REQUEST_NAME:
		on_request_name(timeline, event);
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
			on_switch(builder, thread, event);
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

/* With no switches to go by, each sample shows that its thread ran for the time that it stands for. */
static void derive_spans_from_samples(Thread *thread)
{
	int64_t covered_ns = 0;
	for (uint32_t i = 0; i < thread->sample_count; i++) {
		const Sample *sample = &thread->samples[i];
		int64_t start_ns = MAX(covered_ns, sample->time_ns + 1 - sample->weight_ns);
		bool continues = i && start_ns - covered_ns <= sample->weight_ns / 4;
		if (i && !continues)
			begin_span(thread, covered_ns, SPAN_BLOCKED);
		if (!continues)
			begin_span(thread, start_ns, SPAN_RUNNING);
		covered_ns = MAX(start_ns, sample->time_ns + 1);
	}
	thread->end_ns = covered_ns;
}

/* A goroutine that is parked when its process ends has no last switch. */
static void end_carried_threads(Timeline *timeline)
{
	g_auto(IdTable) survivors = { 0 }; /* By pid. */
	for (const Thread *thread = timeline->threads; thread < timeline->threads + timeline->thread_count; thread++) {
		const Thread *other = &timeline->threads[id_table_find(&survivors, thread->pid, 0)];
		bool outlasts = !other->id || !thread->exited || (other->exited && thread->end_ns > other->end_ns);
		if (thread->span_count && !thread->carried && outlasts)
			id_table_set(&survivors, thread->pid, 0, thread->id);
	}
	for (Thread *thread = timeline->threads; thread < timeline->threads + timeline->thread_count; thread++) {
		if (!thread->carried || thread->exited || !thread->span_count)
			continue;
		const Thread *last = &timeline->threads[id_table_find(&survivors, thread->pid, 0)];
		thread->exited = last->exited;
		thread->end_ns = MAX(last->end_ns, last_span(thread)->start_ns);
	}
}

void builder_finish(Builder *builder)
{
	Timeline *timeline = builder->timeline;
	end_carried_threads(timeline);
	int64_t last_event_ns = timeline->end_ns;
	for (ThreadId id = 1; id < timeline->thread_count; id++) {
		Thread *thread = &timeline->threads[id];
		if (!thread->span_count)
			derive_spans_from_samples(thread);
		else if (!thread->exited)
			thread->end_ns = last_event_ns;
		if (!thread->span_count)
			continue;
		int64_t resumed_ns = running_since_ns(thread, thread->end_ns);
		if (last_span(thread)->state != SPAN_RUNNING && resumed_ns < thread->end_ns)
			begin_span(thread, resumed_ns, SPAN_RUNNING);
		if (last_span(thread)->state == SPAN_BLOCKED) {
			last_span(thread)->cause = WAKE_NEVER;
			note_unasked(builder, thread, last_span(thread));
		}
		thread->start_ns = thread->spans[0].start_ns;
		thread->spans[thread->span_count] = (Span){ .start_ns = thread->end_ns };
		timeline->end_ns = MAX(timeline->end_ns, thread->end_ns);
		if (!timeline->sample_period_ns && thread->sample_count)
			timeline->sample_period_ns = thread->samples[thread->sample_count / 2].weight_ns;
	}
	/* Nothing says how long another task kept a CPU to which the target never came back. */
	for (Cpu *cpu = timeline->cpus; cpu && cpu < timeline->cpus + timeline->cpu_count; cpu++) {
		CpuTurn *last = &cpu->turns[cpu->turn_count - 1];
		if (last->thread != THREAD_UNKNOWN && last->thread && timeline->threads[last->thread].outside)
			last->thread = THREAD_UNKNOWN;
	}
	timeline->recorded_ns = timeline->end_ns;
	timeline->has_stacks = timeline->stack_count > 0;
	timeline->has_objects = trace_property(timeline->trace, PROPERTY_OBJECTS) != NULL;
	/* The BPF recorder keeps every wake-up, even if this run had none. */
	timeline->has_wakers |= trace_property(timeline->trace, PROPERTY_SYSCALLS) != NULL;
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
