#include "base/conveyor.h"
#include "trace/chunks.h"
#include "trace/definitions.h"
#include "trace/event_codec.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

static bool unpack(const Chunk *chunk, GByteArray *bytes, GError **error)
{
	g_byte_array_set_size(bytes, chunk->unpacked_size);
	size_t size = ZSTD_decompress(bytes->data, bytes->len, chunk->packed, chunk->packed_size);
	return size == bytes->len || fail(error, "the trace is malformed: a chunk does not unpack to its stated size");
}

/* At a malformed record, returns false with `records->failed` set. */
static bool next_record(Cursor *records, uint64_t *type, Cursor *record)
{
	if (!cursor_left(records))
		return false;
	*type = cursor_varint(records);
	*record = cursor_take(records, cursor_varint(records));
	return !records->failed;
}

static bool read_definitions(Trace *trace, const Chunk *chunk, GError **error)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	if (!unpack(chunk, bytes, error))
		return false;
	Cursor records = cursor_over(bytes->data, bytes->len), record;
	for (uint64_t type = 0; next_record(&records, &type, &record);)
		if (!definitions_read(trace, type, &record, error))
			return false;
	return !records.failed || fail(error, "the trace is malformed: a record runs past its chunk");
}

/* Collects the sound chunks. All sizes are judged before anything is unpacked, so that a bomb is refused at once. */
static bool list_chunks(Trace *trace, Cursor *file, GArray *chunks, GError **error)
{
	g_autoptr(GError) damage = NULL;
	uint64_t unpacked_size = 0;
	Chunk chunk;
	while (chunks_read(file, chunks->len, &chunk, &damage) && chunk.kind != CHUNK_END) {
		unpacked_size += chunk.unpacked_size;
		if (chunk.unpacked_size > TRACE_MAX_CHUNK_SIZE)
			return fail(error, "a chunk unpacks to more than the limit of %d MiB",
			            TRACE_MAX_CHUNK_SIZE >> 20);
		if (unpacked_size > TRACE_EXPANSION_ALLOWANCE + TRACE_MAX_EXPANSION * trace->file_size)
			return fail(error, "the trace unpacks to more than the limit of %d times its size",
			            TRACE_MAX_EXPANSION);
		g_array_append_val(chunks, chunk);
	}
	if (!damage && cursor_left(file))
		fail(&damage, "the trace is damaged: %zu stray bytes follow its end record", cursor_left(file));
	if (damage)
		trace->damage = g_strdup(damage->message);
	return true;
}

Trace *trace_open_bytes(GBytes *file, GError **error)
{
	g_autoptr(Trace) trace = trace_new(file);
	g_autoptr(GArray) chunks = g_array_new(FALSE, FALSE, sizeof(Chunk));
	Cursor cursor = cursor_over(g_bytes_get_data(file, NULL), trace->file_size);
	if (!chunks_read_header(&cursor, &trace->version, error) || !list_chunks(trace, &cursor, chunks, error))
		return NULL;

	for (guint i = 0; i < chunks->len; i++) {
		const Chunk *chunk = &g_array_index(chunks, Chunk, i);
		if (chunk->kind == CHUNK_EVENTS)
			g_array_append_val(trace->event_chunks, *chunk);
		else if (chunk->kind == CHUNK_DEFINITIONS && !read_definitions(trace, chunk, error))
			return NULL;
	}
	if (trace->damage && !trace->event_chunks->len) {
		fail(error, "%s, and no events come before that point", trace->damage);
		return NULL;
	}
	return definitions_check_stacks(trace, error) ? g_steal_pointer(&trace) : NULL;
}

static GBytes *map_file(const char *path, GError **error)
{
	/* Without O_NONBLOCK, opening a FIFO would hang. */
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0) {
		fail_errno(error, "cannot open the trace");
		return NULL;
	}
	struct stat status;
	g_autoptr(GMappedFile) mapped = NULL;
	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
		mapped = g_mapped_file_new_from_fd(fd, FALSE, error);
	else
		fail(error, "not a whyslow trace: it is not a regular file");
	close(fd);
	return mapped ? g_mapped_file_get_bytes(mapped) : NULL;
}

Trace *trace_open(const char *path, GError **error)
{
	g_autoptr(GBytes) file = map_file(path, error);
	Trace *trace = file ? trace_open_bytes(file, error) : NULL;
	if (!trace)
		g_prefix_error(error, "%s: ", path);
	else
		trace->file_is_mapped = true;
	return trace;
}

typedef struct {
	Trace *trace;
	EventVisitor visit;
	void *data;

	guint next_chunk;
	GByteArray *bytes;
	Cursor records, record;
	int64_t previous_ns;
	bool has_origin;
	GError *error;
} EventStream;

static bool enter_next_chunk(EventStream *stream)
{
	const Trace *trace = stream->trace;
	if (stream->records.failed)
		return fail(&stream->error, "the trace is malformed: a record runs past its chunk");
	if (stream->next_chunk == trace->event_chunks->len ||
	    !unpack(&g_array_index(trace->event_chunks, Chunk, stream->next_chunk++), stream->bytes, &stream->error))
		return false;
	/* The pages that have been read would otherwise count against our memory to the end. */
	if (trace->file_is_mapped)
		madvise((void *)g_bytes_get_data(trace->file, NULL), trace->file_size, MADV_DONTNEED);
	stream->records = cursor_over(stream->bytes->data, stream->bytes->len);
	return true;
}

/* False at the end of the trace, or at a fault. */
static bool enter_next_record(EventStream *stream)
{
	stream->previous_ns = 0;
	for (uint64_t type = 0;;) {
		while (next_record(&stream->records, &type, &stream->record))
			if (type == RECORD_EVENTS)
				return true;
		if (!enter_next_chunk(stream))
			return false;
	}
}

/* The codec checks threads and stacks. Which other fields are ids depends on the kind. */
static inline bool names_only_what_is_defined(const Trace *trace, const Event *event)
{
	switch (event->kind) {
	case EVENT_PRESENT:
	case EVENT_SWITCH:
	case EVENT_WAKE:
	case EVENT_SOCKET_STATE:
	case EVENT_RECEIVE:
	case EVENT_SEND:
		return event->count < trace->objects->len;
	case EVENT_SAMPLE:
		return event->value < trace->objects->len;
	case EVENT_RENAME:
	case EVENT_REQUEST_NAME:
		return event->count < trace->strings->len;
	default:
		return true;
	}
}

/* Checks an event of a known kind, and makes its time count from the first. */
static inline bool accept_event(EventStream *stream, Event *event)
{
	if (G_UNLIKELY(!stream->has_origin)) {
		stream->has_origin = true;
		stream->trace->origin_ns = event->time_ns;
	}
	int64_t time_ns = (int64_t)((uint64_t)event->time_ns - (uint64_t)stream->trace->origin_ns);
	event->time_ns = MAX(time_ns, 0);
	if (G_UNLIKELY(time_ns > TRACE_MAX_DURATION_NS ||
	               (event->kind == EVENT_WAIT_TERMS && event->value > TRACE_MAX_DURATION_NS)))
		return fail(&stream->error, "the trace passes the limit of 104 days");
	if (G_UNLIKELY(event->cpu >= TRACE_MAX_CPUS))
		return fail(&stream->error, "the trace passes the limit of %d CPUs", TRACE_MAX_CPUS);
	return true;
}

/* Takes events from the present record, and returns their end. */
static Event *decode_record(EventStream *stream, Event *next, const Event *limit)
{
	uint32_t thread_limit = stream->trace->threads->len, stack_limit = stream->trace->stacks->len;
	Cursor record = stream->record;
	int64_t time_ns = stream->previous_ns;
	while (next < limit && cursor_left(&record)) {
		next->time_ns = time_ns;
		event_decode(&record, next, thread_limit, stack_limit);
		time_ns = next->time_ns;
		if (record.failed || !names_only_what_is_defined(stream->trace, next)) {
			fail(&stream->error,
			     "the trace is malformed: an event is cut short or names something undefined");
			break;
		}
		if (!next->kind || next->kind >= EVENT_KIND_COUNT ||
		    (next->kind == EVENT_USAGE && next->detail >= USAGE_KIND_COUNT))
			continue;
		if (!accept_event(stream, next))
			break;
		next++;
	}
	stream->record = record;
	stream->previous_ns = time_ns;
	return next;
}

static size_t decode_events(void *items, void *data)
{
	EventStream *stream = data;
	Event *first = items, *next = first, *limit = first + CONVEYOR_BATCH_SIZE;
	while (next < limit && !stream->error && (cursor_left(&stream->record) || enter_next_record(stream)))
		next = decode_record(stream, next, limit);
	return next - first;
}

static void visit_events(const void *items, size_t count, void *data)
{
	const EventStream *stream = data;
	stream->visit(items, count, stream->data);
}

bool trace_read_events(Trace *trace, EventVisitor visit, void *data, GError **error)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	/* A trace that continues another has been given that one's origin. */
	EventStream stream = { trace, visit, data, .bytes = bytes, .has_origin = trace->origin_ns != 0 };
	conveyor_run(&(Conveyor){ sizeof(Event), decode_events, visit_events, &stream });
	if (stream.error)
		g_propagate_error(error, stream.error);
	return !stream.error;
}
