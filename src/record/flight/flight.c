#include "record/flight/flight.h"

#include "base/units.h"
#include "record/flight/excerpt.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
	SEGMENTS_PER_WINDOW = 20,
	MAX_WINDOW_BYTES = 64 << 20,
	MAX_TRIGGERED_FILES = 100,
};

/* The events between two flushes. It opens with the state of every thread, so a trace can begin at any segment. */
typedef struct {
	int64_t start_ns;
	GArray *chunks;
	size_t size;
} Segment;

typedef struct {
	Event state;
	Event terms; /* Of its wait, if it has any. */
	StackId stack;
	int64_t since_ns;
	int64_t execution_since_ns;
} ThreadNow;

struct Flight {
	TraceWriter *writer;
	OutputFile *output;
	char *path;
	char *last_path;
	Notifier notify;
	int64_t window_ns;
	int64_t trigger_ns;

	GArray *definitions;
	GQueue segments;
	size_t window_bytes;
	GHashTable *threads;    /* ThreadNow, by ThreadId, for those alive. */
	GHashTable *keyed_open; /* When each execution that has a key began. */
	GArray *asked_ns; /* By ObjectId: since when a connection owes a reply, negated once that has begun, or 0. */

	gint requested;
	int64_t slow_execution_ns;
	int64_t quiet_until_ns;
	unsigned written_count;
};

static void clear_chunk(void *chunk)
{
	g_free((void *)((Chunk *)chunk)->packed);
}

static GArray *chunks_new(void)
{
	GArray *chunks = g_array_new(FALSE, FALSE, sizeof(Chunk));
	g_array_set_clear_func(chunks, clear_chunk);
	return chunks;
}

static void segment_free(void *data)
{
	g_array_unref(((Segment *)data)->chunks);
	g_free(data);
}

static void begin_segment(Flight *flight, int64_t time_ns)
{
	Segment *segment = g_new(Segment, 1);
	*segment = (Segment){ time_ns, chunks_new(), 0 };
	g_queue_push_tail(&flight->segments, segment);
}

static bool keep_chunk(const Chunk *chunk, void *data, G_GNUC_UNUSED GError **error)
{
	Flight *flight = data;
	Segment *segment = g_queue_peek_tail(&flight->segments);
	Chunk copy = *chunk;
	copy.packed = g_memdup2(chunk->packed, chunk->packed_size);
	if (chunk->kind == CHUNK_EVENTS) {
		g_array_append_val(segment->chunks, copy);
		segment->size += copy.packed_size;
		flight->window_bytes += copy.packed_size;
	} else {
		g_array_append_val(flight->definitions, copy);
	}
	return true;
}

Flight *flight_new(OutputFile *output, int64_t window_ns, int64_t trigger_ns, bool by_requests, Notifier notify)
{
	Flight *flight = g_new(Flight, 1);
	*flight = (Flight){
		.output = output,
		.path = g_strdup(output->path),
		.notify = notify,
		.window_ns = window_ns,
		.trigger_ns = trigger_ns,
		.definitions = chunks_new(),
		.threads = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.keyed_open = g_hash_table_new(NULL, NULL),
		.asked_ns = trigger_ns && by_requests ? g_array_new(FALSE, TRUE, sizeof(int64_t)) : NULL,
	};
	begin_segment(flight, 0);
	flight->writer = trace_writer_new_for_sink(keep_chunk, flight);
	return flight;
}

void flight_free(Flight *flight)
{
	trace_writer_free(flight->writer);
	g_clear_pointer(&flight->output, output_file_free);
	g_array_unref(flight->definitions);
	g_queue_clear_full(&flight->segments, segment_free);
	g_hash_table_unref(flight->threads);
	g_hash_table_unref(flight->keyed_open);
	g_clear_pointer(&flight->asked_ns, g_array_unref);
	g_free(flight->path);
	g_free(flight->last_path);
	g_free(flight);
}

TraceWriter *flight_writer(const Flight *flight)
{
	return flight->writer;
}

int64_t flight_flush_interval_ns(const Flight *flight)
{
	return CLAMP(flight->window_ns / SEGMENTS_PER_WINDOW, 20 * NS_PER_MS, 500 * NS_PER_MS);
}

static ThreadNow *find_thread(const Flight *flight, ThreadId id)
{
	return g_hash_table_lookup(flight->threads, GUINT_TO_POINTER(id));
}

static void set_state(ThreadNow *thread, ThreadState state, const Event *event)
{
	if (!thread)
		return;
	thread->state.detail = state;
	thread->state.cpu = event->cpu;
	thread->state.syscall = event->syscall;
	thread->state.count = state >= THREAD_SLEEPING ? event->count : 0;
	thread->terms = (Event){ 0 };
	thread->since_ns = event->time_ns;
	thread->stack = STACK_NONE;
}

static void see_end(Flight *flight, int64_t since_ns, int64_t time_ns)
{
	if (since_ns && time_ns - since_ns > flight->trigger_ns && time_ns > flight->quiet_until_ns)
		flight->slow_execution_ns = MAX(flight->slow_execution_ns, time_ns - since_ns);
}

/* Nothing says that a write is a reply's last, so the first short one counts as that. A stream then never triggers. */
static void see_transfer(Flight *flight, const Event *event)
{
	if (event->count >= flight->asked_ns->len)
		g_array_set_size(flight->asked_ns, event->count + 1);
	int64_t *asked_ns = &g_array_index(flight->asked_ns, int64_t, event->count);
	if (event->detail & TRANSFER_ENDS)
		return;
	if (event->kind == EVENT_RECEIVE) {
		*asked_ns = *asked_ns > 0 ? *asked_ns : event->time_ns - (int64_t)event->value;
		return;
	}
	see_end(flight, ABS(*asked_ns), event->time_ns);
	*asked_ns = event->detail & TRANSFER_LARGE ? -ABS(*asked_ns) : 0;
}

static void see_marker(Flight *flight, ThreadNow *thread, const Event *event)
{
	void *key = GSIZE_TO_POINTER(event->value);
	if (event->detail & MARKER_END) {
		int64_t keyed_ns = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(flight->keyed_open, key));
		bool is_own = thread->execution_since_ns && (!keyed_ns || event->value == thread->state.value);
		int64_t since_ns = is_own ? thread->execution_since_ns : keyed_ns;
		if (!(event->detail & MARKER_ABANDONED))
			see_end(flight, since_ns, event->time_ns);
		g_hash_table_remove(flight->keyed_open, is_own ? GSIZE_TO_POINTER(thread->state.value) : key);
		thread->execution_since_ns = is_own ? 0 : thread->execution_since_ns;
	}
	if (event->detail & MARKER_BEGIN) {
		thread->execution_since_ns = event->time_ns;
		thread->state.value = event->value;
		if (event->detail & MARKER_KEYED)
			g_hash_table_insert(flight->keyed_open, key, GSIZE_TO_POINTER(event->time_ns));
	}
}

void flight_see_event(Flight *flight, const Event *event)
{
	ThreadNow *thread = find_thread(flight, event->thread);
	if (!thread && (event->kind == EVENT_PRESENT || event->kind == EVENT_FORK)) {
		thread = g_new0(ThreadNow, 1);
		thread->state = (Event){ .kind = EVENT_PRESENT, .thread = event->thread };
		g_hash_table_insert(flight->threads, GUINT_TO_POINTER(event->thread), thread);
		set_state(thread, event->kind == EVENT_FORK ? THREAD_PREEMPTED : event->detail, event);
	} else if (event->kind == EVENT_SWITCH) {
		set_state(thread, event->detail, event);
		set_state(find_thread(flight, event->other), THREAD_RUNNING, event);
		if (event->detail == THREAD_DEAD)
			g_hash_table_remove(flight->threads, GUINT_TO_POINTER(event->thread));
	} else if (thread && event->kind == EVENT_WAKE && thread->state.detail != THREAD_RUNNING) {
		thread->state.detail = THREAD_PREEMPTED;
		thread->state.count = 0;
		thread->terms = (Event){ 0 };
	} else if (thread && event->kind == EVENT_WAIT_TERMS && event->time_ns == thread->since_ns) {
		thread->terms = *event;
	} else if (thread && event->kind == EVENT_WAIT_STACK && event->time_ns == thread->since_ns) {
		thread->stack = event->stack;
	} else if (thread && event->kind == EVENT_MARKER && flight->trigger_ns) {
		see_marker(flight, thread, event);
	} else if (flight->asked_ns && (event->kind == EVENT_RECEIVE || event->kind == EVENT_SEND) &&
	           event->detail & TRANSFER_ACCEPTED) {
		see_transfer(flight, event);
	}
}

static void restate_threads(Flight *flight, int64_t time_ns)
{
	trace_writer_add_event(flight->writer, &(Event){ .kind = EVENT_CLOCK, .time_ns = time_ns });
	GHashTableIter iterator;
	void *value = NULL;
	for (g_hash_table_iter_init(&iterator, flight->threads); g_hash_table_iter_next(&iterator, NULL, &value);) {
		const ThreadNow *thread = value;
		Event state = thread->state;
		state.time_ns = time_ns;
		state.value = 0;
		state.stack = thread->stack;
		trace_writer_add_event(flight->writer, &state);
		Event terms = thread->terms;
		if (terms.detail & TERMS_ABSOLUTE)
			terms.value -= MIN(terms.value, (uint64_t)(time_ns - terms.time_ns));
		terms.time_ns = time_ns;
		if (terms.kind)
			trace_writer_add_event(flight->writer, &terms);
	}
}

static bool write_chunks(ChunkWriter *file, const GArray *chunks, GError **error)
{
	for (guint i = 0; i < chunks->len; i++)
		if (!chunks_write(file, &g_array_index(chunks, Chunk, i), error))
			return false;
	return true;
}

static bool write_everything(const Flight *flight, int fd, GError **error)
{
	ChunkWriter file = { .fd = fd };
	if (!chunks_write_header(&file, error) || !write_chunks(&file, flight->definitions, error))
		return false;
	for (const GList *link = flight->segments.head; link; link = link->next)
		if (!write_chunks(&file, ((const Segment *)link->data)->chunks, error))
			return false;
	return chunks_write(&file, &(Chunk){ .kind = CHUNK_END }, error);
}

/* The window's events, with all that was defined since the recording began. */
static Trace *open_window(const Flight *flight, GError **error)
{
	int fd = memfd_create("whyslow-window", MFD_CLOEXEC);
	if (fd < 0) {
		fail_errno(error, "cannot gather the window");
		return NULL;
	}
	g_autoptr(GMappedFile) mapped =
		write_everything(flight, fd, error) ? g_mapped_file_new_from_fd(fd, FALSE, error) : NULL;
	close(fd);
	g_autoptr(GBytes) bytes = mapped ? g_mapped_file_get_bytes(mapped) : NULL;
	return bytes ? trace_open_bytes(bytes, error) : NULL;
}

static bool write_window(Flight *flight, GError **error)
{
	g_free(flight->last_path);
	flight->last_path = flight->written_count++ ? g_strdup_printf("%s.%u", flight->path, flight->written_count)
	                                            : g_strdup(flight->path);
	g_autoptr(OutputFile) output = flight->output ? g_steal_pointer(&flight->output)
	                                              : output_file_open(flight->last_path, OUTPUT_TRACE, error);
	g_autoptr(Trace) window = output ? open_window(flight, error) : NULL;
	if (!window)
		return false;
	g_autoptr(TraceWriter) writer = trace_writer_new(output->fd);
	return excerpt_write(window, flight_flush_interval_ns(flight), writer, error) &&
	       output_file_publish(output, error);
}

static void write_and_tell(Flight *flight, const char *reason)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *message = write_window(flight, &error)
	                                   ? g_strdup_printf("%s; wrote %s", reason, flight->last_path)
	                                   : g_strdup_printf("%s, but %s", reason, error->message);
	flight->notify(error != NULL, message);
}

static void drop_old_segments(Flight *flight, int64_t time_ns)
{
	while (flight->segments.length > 1) {
		const Segment *second = flight->segments.head->next->data;
		if (second->start_ns > time_ns - flight->window_ns && flight->window_bytes <= MAX_WINDOW_BYTES)
			break;
		Segment *oldest = g_queue_pop_head(&flight->segments);
		flight->window_bytes -= oldest->size;
		segment_free(oldest);
	}
}

static gboolean began_before(G_GNUC_UNUSED void *key, void *since_ns, void *time_ns)
{
	return (int64_t)GPOINTER_TO_SIZE(since_ns) < *(const int64_t *)time_ns;
}

void flight_see_flush(Flight *flight, int64_t time_ns)
{
	drop_old_segments(flight, time_ns);
	if (g_atomic_int_exchange(&flight->requested, 0))
		write_and_tell(flight, "got SIGUSR1");
	if (flight->slow_execution_ns && flight->written_count < MAX_TRIGGERED_FILES) {
		g_autofree char *reason = g_strdup_printf("%s took %s", flight->asked_ns ? "a request" : "an execution",
		                                          format_time(flight->slow_execution_ns).text);
		write_and_tell(flight, reason);
		/* Slow executions come in crowds. One file for each half window is enough. */
		flight->quiet_until_ns = time_ns + flight->window_ns / 2;
	}
	flight->slow_execution_ns = 0;

	int64_t forgotten_ns = time_ns - 2 * MAX(flight->window_ns, flight->trigger_ns);
	g_hash_table_foreach_remove(flight->keyed_open, began_before, &forgotten_ns);
	begin_segment(flight, time_ns);
	if (g_hash_table_size(flight->threads))
		restate_threads(flight, time_ns);
}

void flight_request(Flight *flight)
{
	g_atomic_int_set(&flight->requested, 1);
}

const char *flight_finish(Flight *flight, GError **error)
{
	return trace_writer_flush(flight->writer, error) && write_window(flight, error) ? flight->last_path : NULL;
}
