#include "record/flight/window.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
	MAX_WINDOW_BYTES = 64 << 20
};

/* The events between two flushes. */
typedef struct {
	int64_t start_ns;
	GArray *definitions; /* Those of its generation. */
	GArray *chunks;
	size_t size;
} Segment;

struct Window {
	int64_t length_ns;
	TraceWriter *writer;
	GArray *definitions;
	TraceCopier *carried; /* From the generation before, while that has segments. */
	GQueue segments;
	size_t size;
};

/* One generation on its way into a file. */
typedef struct {
	TraceCopier *copier;
	TraceWriter *writer;
	bool *used_threads;
	int64_t piece_ns, piece_end_ns;
} Excerpt;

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
	Segment *segment = data;
	g_array_unref(segment->definitions);
	g_array_unref(segment->chunks);
	g_free(segment);
}

void window_begin_segment(Window *window, int64_t time_ns)
{
	Segment *segment = g_new(Segment, 1);
	*segment = (Segment){ time_ns, g_array_ref(window->definitions), chunks_new(), 0 };
	g_queue_push_tail(&window->segments, segment);
}

static bool keep_chunk(const Chunk *chunk, void *data, G_GNUC_UNUSED GError **error)
{
	Window *window = data;
	Segment *segment = g_queue_peek_tail(&window->segments);
	Chunk copy = *chunk;
	copy.packed = g_memdup2(chunk->packed, chunk->packed_size);
	if (chunk->kind == CHUNK_EVENTS) {
		g_array_append_val(segment->chunks, copy);
		segment->size += copy.packed_size;
		window->size += copy.packed_size;
	} else {
		g_array_append_val(window->definitions, copy);
	}
	return true;
}

Window *window_new(int64_t length_ns)
{
	Window *window = g_new(Window, 1);
	*window = (Window){ length_ns, .definitions = chunks_new() };
	window_begin_segment(window, 0);
	window->writer = trace_writer_new_for_sink(keep_chunk, window);
	return window;
}

void window_free(Window *window)
{
	trace_writer_free(window->writer);
	g_array_unref(window->definitions);
	g_clear_pointer(&window->carried, copier_free);
	g_queue_clear_full(&window->segments, segment_free);
	g_free(window);
}

TraceWriter *window_writer(const Window *window)
{
	return window->writer;
}

static const GArray *oldest_definitions(const Window *window)
{
	return ((const Segment *)window->segments.head->data)->definitions;
}

void window_advance(Window *window, int64_t time_ns)
{
	while (window->segments.length > 1) {
		const Segment *second = window->segments.head->next->data;
		if (second->start_ns > time_ns - window->length_ns && window->size <= MAX_WINDOW_BYTES)
			break;
		Segment *oldest = g_queue_pop_head(&window->segments);
		window->size -= oldest->size;
		segment_free(oldest);
	}
	if (oldest_definitions(window) == window->definitions)
		g_clear_pointer(&window->carried, copier_free);
}

static bool write_chunks(ChunkWriter *file, const GArray *chunks, GError **error)
{
	for (guint i = 0; i < chunks->len; i++)
		if (!chunks_write(file, &g_array_index(chunks, Chunk, i), error))
			return false;
	return true;
}

static bool write_generation(const GArray *definitions, const GList *segments, int fd, GError **error)
{
	ChunkWriter file = { .fd = fd };
	if (!chunks_write_header(&file, error) || !write_chunks(&file, definitions, error))
		return false;
	for (const GList *link = segments; link; link = link->next) {
		const Segment *segment = link->data;
		if (segment->definitions == definitions && !write_chunks(&file, segment->chunks, error))
			return false;
	}
	return chunks_write(&file, &(Chunk){ .kind = CHUNK_END }, error);
}

/* It has the events of those among `segments` that are its own. */
static Trace *open_generation(const GArray *definitions, const GList *segments, GError **error)
{
	int fd = memfd_create("whyslow-window", MFD_CLOEXEC);
	if (fd < 0) {
		fail_errno(error, "cannot gather the window");
		return NULL;
	}
	g_autoptr(GMappedFile) mapped =
		write_generation(definitions, segments, fd, error) ? g_mapped_file_new_from_fd(fd, FALSE, error) : NULL;
	close(fd);
	g_autoptr(GBytes) bytes = mapped ? g_mapped_file_get_bytes(mapped) : NULL;
	return bytes ? trace_open_bytes(bytes, error) : NULL;
}

TraceCopier *window_renew(Window *window, GError **error)
{
	g_assert(!window->carried);
	Trace *past = open_generation(window->definitions, NULL, error);
	if (!past)
		return NULL;
	g_array_unref(window->definitions);
	window->definitions = chunks_new();
	trace_writer_restart(window->writer);
	return window->carried = copier_new(past, window->writer);
}

static void note_threads(const Event *events, size_t count, void *data)
{
	Excerpt *excerpt = data;
	for (const Event *event = events; event < events + count; event++)
		excerpt->used_threads[event->thread] = excerpt->used_threads[event->other] = true;
}

static void copy_events(const Event *events, size_t count, void *data)
{
	Excerpt *excerpt = data;
	int64_t origin_ns = copier_trace(excerpt->copier)->origin_ns;
	for (size_t i = 0; i < count; i++) {
		Event event = events[i];
		if (event.kind == EVENT_CLOCK && event.time_ns >= excerpt->piece_end_ns) {
			trace_writer_flush(excerpt->writer, NULL);
			excerpt->piece_end_ns = event.time_ns + excerpt->piece_ns;
		}
		event.time_ns += origin_ns;
		copier_renumber(excerpt->copier, &event);
		trace_writer_add_event(excerpt->writer, &event);
	}
}

static bool write_excerpt(TraceCopier *copier, int64_t piece_ns, TraceWriter *writer, GError **error)
{
	Trace *trace = copier_trace(copier);
	g_autofree bool *used_threads = g_new0(bool, trace->threads->len);
	Excerpt excerpt = { copier, writer, used_threads, piece_ns, piece_ns };
	/* Threads keep their order, which is that of their birth. */
	if (!trace_read_events(trace, note_threads, &excerpt, error))
		return false;
	for (ThreadId id = 1; id < trace->threads->len; id++)
		if (used_threads[id])
			copier_thread(copier, id);
	return trace_read_events(trace, copy_events, &excerpt, error);
}

static TraceCopier *open_copier(const Window *window, const GArray *definitions, TraceWriter *writer, GError **error)
{
	Trace *trace = open_generation(definitions, window->segments.head, error);
	return trace ? copier_new(trace, writer) : NULL;
}

bool window_write(const Window *window, int64_t piece_ns, int fd, GError **error)
{
	g_autoptr(TraceWriter) writer = trace_writer_new(fd);
	g_autoptr(TraceCopier) earlier = NULL;
	if (window->carried && !(earlier = open_copier(window, oldest_definitions(window), writer, error)))
		return false;
	g_autoptr(TraceCopier) later = open_copier(window, window->definitions, writer, error);
	if (!later)
		return false;
	if (earlier) {
		copier_join(earlier, window->carried, later);
		if (!write_excerpt(earlier, piece_ns, writer, error))
			return false;
		/* A stack that came late may belong before its generation's first event. */
		copier_trace(later)->origin_ns = copier_trace(earlier)->origin_ns;
	}
	if (!write_excerpt(later, piece_ns, writer, error))
		return false;
	trace_writer_flush(writer, NULL);
	if (earlier)
		copier_add_code(earlier);
	copier_add_code(later);
	return trace_writer_finish(writer, error);
}
