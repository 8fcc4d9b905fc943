/* Reads, writes and the states of sockets. */
#include "timeline/builder/progress.h"

#include "os/syscalls.h"
#include "timeline/thresholds.h"

/* A reply may come in two parts. A third message, or silence after the first, shows that none is owed. */
void sockets_note_unasked(Builder *builder, const Thread *thread, const Span *blocked)
{
	bool got_nothing = blocked->cause == WAKE_TIMER || blocked->cause == WAKE_NEVER;
	if (builder->sockets[blocked->wait].messages >= (got_nothing ? 1 : MOST_PARTS_OF_REPLY))
		builder_add_notes(builder, thread, blocked, (WaitNotes){ .terms = TERMS_UNASKED });
}

bool builder_only_listens(const Builder *builder, ObjectId socket)
{
	return !builder->sockets[socket].was_written && builder->sockets[socket].messages >= MOST_PARTS_OF_REPLY;
}

/* The state is read during the wait or at its end, so it may come just after the wake-up. */
void sockets_on_state(Builder *builder, Thread *thread, const Event *event)
{
	for (uint32_t i = thread->span_count; event->detail && i && thread->span_count - i < 3; i--) {
		Span *span = &thread->spans[i - 1];
		if (span->state == SPAN_BLOCKED) {
			span->wait = event->count ?: span->wait;
			builder_add_notes(builder, thread, span, (WaitNotes){ .socket = event->detail });
			return;
		}
	}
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

void sockets_on_transfer(Builder *builder, const Thread *thread, const Event *event)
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

void sockets_on_request_name(Timeline *timeline, const Event *event)
{
	guint count = timeline->transfers->len;
	if (count && g_array_index(timeline->transfers, Transfer, count - 1).thread == event->thread)
		g_array_index(g_array_set_size(timeline->request_names, count), StringId, count - 1) = event->count;
}
