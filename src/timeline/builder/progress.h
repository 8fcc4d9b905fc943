/* Private to builder/: what is known while events stream in, and what its parts call of each other. */
#pragma once

#include "timeline/builder/builder.h"

typedef struct {
	/* A wake-up can be recorded just before the switch that puts its thread to sleep. */
	bool has_early_wake;
	Event early_wake;
	uint32_t timeout_us; /* Of its present wait. */
	/* The last wake-up that it made. */
	ObjectId woke_from;
	int64_t woke_ns, batch_began_ns;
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

static inline Span *last_span(const Thread *thread)
{
	return thread->span_count ? &thread->spans[thread->span_count - 1] : NULL;
}

static inline Span *begin_span(Thread *thread, int64_t time_ns, SpanState state)
{
	Span *span = APPEND(thread->spans, thread->span_count);
	*span = (Span){ .start_ns = time_ns, .state = state };
	return span;
}

static inline bool is_live_target(const Thread *thread)
{
	return !thread->outside && !thread->exited;
}

void builder_add_notes(Builder *builder, const Thread *thread, const Span *blocked, WaitNotes added);

Span *schedule_enter_state(Thread *thread, int64_t time_ns, ThreadState state, const Event *event);
void schedule_on_switch(Builder *builder, Thread *thread, const Event *event);
void schedule_on_wake(Builder *builder, Thread *thread, const Event *event);
int64_t schedule_running_since_ns(const Thread *thread, int64_t now_ns);

void sockets_on_state(Builder *builder, Thread *thread, const Event *event);
void sockets_on_transfer(Builder *builder, const Thread *thread, const Event *event);
void sockets_on_request_name(Timeline *timeline, const Event *event);
void sockets_note_unasked(Builder *builder, const Thread *thread, const Span *blocked);
