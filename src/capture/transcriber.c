#include "capture/transcriber.h"

#include "base/id_table.h"
#include "base/units.h"

/* The user and kernel halves of a wait's stack are taken at different moments, and either may come first. */
typedef struct {
	uint64_t since_ns;
	StackId user_half;
	uint32_t weight_ns;
	GArray *kernel_half;
} Wait;

typedef struct {
	char name[RAW_NAME_SIZE];
	int32_t tid;
	Wait wait;
} KnownThread;

/* The unread events of one batch. */
typedef struct {
	uint64_t time_ns;
	const struct raw_event *next;
	const void *end;
} Run;

typedef struct {
	const TakenStack *stack;
	const Batch *batch;
} PendingStack;

struct Transcriber {
	TraceWriter *writer;
	FrameWriter *frames;
	EventWatcher watcher;
	void *watcher_data;

	GArray *by_key;    /* ThreadId, for the target. */
	IdTable outsiders; /* ThreadId, by key. */
	GArray *threads;   /* KnownThread, by ThreadId. */
	int64_t living;
	int64_t last_event_ns;
};

static void clear_thread(void *thread)
{
	g_clear_pointer(&((KnownThread *)thread)->wait.kernel_half, g_array_unref);
}

Transcriber *transcriber_new(TraceWriter *writer, FrameWriter *frames, EventWatcher watcher, void *data)
{
	Transcriber *transcriber = g_new(Transcriber, 1);
	*transcriber = (Transcriber){ writer,
		                      frames,
		                      watcher,
		                      data,
		                      .by_key = g_array_new(FALSE, TRUE, sizeof(ThreadId)),
		                      .threads = g_array_new(FALSE, TRUE, sizeof(KnownThread)) };
	g_array_set_clear_func(transcriber->threads, clear_thread);
	return transcriber;
}

void transcriber_free(Transcriber *transcriber)
{
	g_array_unref(transcriber->by_key);
	g_array_unref(transcriber->threads);
	id_table_clear(&transcriber->outsiders);
	g_free(transcriber);
}

static KnownThread *known_thread(const Transcriber *transcriber, ThreadId id)
{
	return &g_array_index(transcriber->threads, KnownThread, id);
}

static inline ThreadId find_thread(const Transcriber *transcriber, uint32_t key)
{
	if (key & RAW_OUTSIDE_KEY)
		return id_table_find(&transcriber->outsiders, key, 0);
	return key < transcriber->by_key->len ? g_array_index(transcriber->by_key, ThreadId, key) : 0;
}

static ThreadId add_thread(Transcriber *transcriber, const struct raw_identity *identity)
{
	uint32_t key = identity->event.thread;
	ThreadFlags flags = key & RAW_OUTSIDE_KEY ? THREAD_OUTSIDE | (identity->event.detail ? THREAD_KERNEL : 0) : 0;
	ThreadId id = trace_writer_add_thread(transcriber->writer, (int32_t)identity->event.other,
	                                      (int32_t)identity->event.count, identity->name, flags);
	g_array_set_size(transcriber->threads, id + 1);
	if (key & RAW_OUTSIDE_KEY) {
		id_table_set(&transcriber->outsiders, key, 0, id);
	} else {
		g_array_set_size(transcriber->by_key, MAX(transcriber->by_key->len, key + 1));
		g_array_index(transcriber->by_key, ThreadId, key) = id;
		transcriber->living++;
	}
	return id;
}

static void identify(Transcriber *transcriber, const struct raw_identity *identity)
{
	const struct raw_event *event = &identity->event;
	ThreadId id = find_thread(transcriber, event->thread);
	if (id && known_thread(transcriber, id)->tid == (int32_t)event->count &&
	    g_str_equal(known_thread(transcriber, id)->name, identity->name))
		return;
	/* An outside task's id may have passed to another task, so a new name makes a new thread. */
	if (!id || event->thread & RAW_OUTSIDE_KEY)
		id = add_thread(transcriber, identity);
	else
		trace_writer_update_thread(transcriber->writer, id, (int32_t)event->other, (int32_t)event->count,
		                           identity->name, 0);
	known_thread(transcriber, id)->tid = (int32_t)event->count;
	memcpy(known_thread(transcriber, id)->name, identity->name, RAW_NAME_SIZE);
}

static inline ThreadId thread_of(Transcriber *transcriber, uint32_t key)
{
	ThreadId id = find_thread(transcriber, key);
	if (G_LIKELY(id || !key))
		return id;
	return add_thread(transcriber, &(struct raw_identity){ .event.thread = key, .name = "[name lost]" });
}

static inline Event event_from_raw(Transcriber *transcriber, const struct raw_event *raw)
{
	Event event = { .time_ns = (int64_t)raw->time_ns,
		        .value = raw->value,
		        .count = raw->count,
		        .cpu = raw->cpu,
		        .syscall = raw->syscall,
		        .kind = raw->kind,
		        .detail = raw->detail };
	event.thread = thread_of(transcriber, raw->thread);
	event.other = thread_of(transcriber, raw->other);
	return event;
}

static inline void write_event(Transcriber *transcriber, const Event *event)
{
	trace_writer_add_event(transcriber->writer, event);
	if (transcriber->watcher)
		transcriber->watcher(event, transcriber->watcher_data);
}

static inline void write_raw_event(Transcriber *transcriber, const struct raw_event *raw)
{
	if (raw->kind == RAW_IDENTITY) {
		identify(transcriber, (const struct raw_identity *)raw);
		return;
	}
	/* With the target gone, the trace must not grow longer than its life. */
	if (transcriber->living <= 0 && raw->kind != EVENT_LOSS)
		return;
	Event event = event_from_raw(transcriber, raw);
	if (transcriber->living <= 0 && transcriber->last_event_ns)
		event.time_ns = transcriber->last_event_ns;
	write_event(transcriber, &event);
	transcriber->last_event_ns = event.time_ns;
	if (raw->kind == EVENT_SWITCH && raw->detail == THREAD_DEAD) {
		transcriber->living--;
		clear_thread(known_thread(transcriber, event.thread));
	}
}

static void sift_down(Run *heap, guint count, guint index)
{
	Run moved = heap[index];
	for (guint child; (child = 2 * index + 1) < count; index = child) {
		child += child + 1 < count && heap[child + 1].time_ns < heap[child].time_ns;
		if (moved.time_ns <= heap[child].time_ns)
			break;
		heap[index] = heap[child];
	}
	heap[index] = moved;
}

static void write_events(Transcriber *transcriber, const GPtrArray *batches)
{
	g_autofree Run *heap = g_new(Run, batches->len + 1);
	guint count = 0;
	for (guint i = 0; i < batches->len; i++) {
		const GByteArray *events = ((const Batch *)batches->pdata[i])->events;
		const struct raw_event *first = (const void *)events->data;
		if (events->len)
			heap[count++] = (Run){ first->time_ns, first, events->data + events->len };
	}
	for (guint i = count / 2; i--;)
		sift_down(heap, count, i);

	while (count) {
		write_raw_event(transcriber, heap->next);
		heap->next = (const void *)((const uint64_t *)heap->next + heap->next->words);
		if (heap->next == heap->end)
			*heap = heap[--count];
		else
			heap->time_ns = heap->next->time_ns;
		sift_down(heap, count, 0);
	}
}

/* Completes `event`. Returns false if only the kernel's half is known so far. */
static bool join_halves(Transcriber *transcriber, Event *event, const uint64_t *kernel_frames, uint32_t kernel_count)
{
	Wait *wait = &known_thread(transcriber, event->thread)->wait;
	if (!wait->kernel_half)
		wait->kernel_half = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	if (wait->since_ns != event->value) {
		*wait = (Wait){ .since_ns = event->value, .kernel_half = wait->kernel_half };
		g_array_set_size(wait->kernel_half, 0);
	}
	if (event->kind == EVENT_WAIT_STACK) {
		wait->user_half = event->stack;
		wait->weight_ns = event->count;
	}
	if (kernel_count)
		g_array_append_vals(g_array_set_size(wait->kernel_half, 0), kernel_frames, kernel_count);
	if (!wait->user_half)
		return false;

	*event = (Event){ .kind = EVENT_WAIT_STACK,
		          .time_ns = (int64_t)wait->since_ns,
		          .thread = event->thread,
		          .count = wait->weight_ns };
	event->stack = frames_add_kernel(transcriber->frames, wait->user_half,
	                                 (const uint64_t *)wait->kernel_half->data, wait->kernel_half->len, false);
	return true;
}

static void write_stack(Transcriber *transcriber, const TakenStack *taken, const Batch *batch)
{
	const UnwoundFrame *frames =
		taken->frame_count ? &g_array_index(batch->frames, UnwoundFrame, taken->first_frame) : NULL;
	const uint64_t *kernel_frames =
		taken->kernel_frame_count ? &g_array_index(batch->kernel_frames, uint64_t, taken->first_kernel_frame)
					  : NULL;
	Event event = event_from_raw(transcriber, &taken->event);
	event.stack =
		frames ? frames_add_user(transcriber->frames, taken->root, frames, taken->frame_count) : taken->root;

	if (event.kind == EVENT_WAIT_STACK || event.kind == RAW_WAIT_KERNEL_STACK) {
		if (!join_halves(transcriber, &event, kernel_frames, taken->kernel_frame_count))
			return;
	} else if (kernel_frames) {
		event.stack = frames_add_kernel(transcriber->frames, event.stack, kernel_frames,
		                                taken->kernel_frame_count, true);
	} else if (frames && (event.kind == EVENT_SAMPLE || event.kind == EVENT_COUNTER_SAMPLE)) {
		frames_note_sample(transcriber->frames, frames, taken->frame_count);
	}
	if (event.stack)
		write_event(transcriber, &event);
}

static int compare_pending(const void *a, const void *b)
{
	return COMPARE(((const PendingStack *)a)->stack->event.time_ns,
	               ((const PendingStack *)b)->stack->event.time_ns);
}

/* Stacks go after the round's events. The format allows that, and it packs better. */
static void write_stacks(Transcriber *transcriber, const GPtrArray *batches)
{
	g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(PendingStack));
	for (guint i = 0; i < batches->len; i++) {
		const Batch *batch = batches->pdata[i];
		for (guint j = 0; j < batch->stacks->len; j++) {
			PendingStack entry = { &g_array_index(batch->stacks, TakenStack, j), batch };
			g_array_append_val(pending, entry);
		}
	}
	g_array_sort(pending, compare_pending);
	frames_expire_generated(transcriber->frames);
	for (guint i = 0; i < pending->len; i++)
		write_stack(transcriber, g_array_index(pending, PendingStack, i).stack,
		            g_array_index(pending, PendingStack, i).batch);
}

void transcriber_write_round(Transcriber *transcriber, const GPtrArray *batches)
{
	write_events(transcriber, batches);
	write_stacks(transcriber, batches);
}

void transcriber_write_clock(Transcriber *transcriber, int64_t time_ns, int64_t stolen_ns)
{
	if (transcriber->last_event_ns)
		write_event(transcriber,
		            &(Event){ .kind = EVENT_CLOCK,
		                      .value = stolen_ns,
		                      .time_ns = transcriber->living > 0 ? time_ns : transcriber->last_event_ns });
}
