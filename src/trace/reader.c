#include "trace/chunks.h"
#include "trace/definitions.h"
#include "trace/event_codec.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

enum {
	BATCH_SIZE = 256
};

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
	if (!chunks_read_header(&cursor, error) || !list_chunks(trace, &cursor, chunks, error))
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
	bool has_origin;
} EventStream;

static bool stream_events(EventStream *stream, Cursor record, GError **error)
{
	uint32_t thread_limit = stream->trace->threads->len, stack_limit = stream->trace->stacks->len;
	Event batch[BATCH_SIZE], event = { 0 };
	while (cursor_left(&record)) {
		size_t count = 0;
		while (count < BATCH_SIZE && cursor_left(&record)) {
			event_decode(&record, &event, thread_limit, stack_limit);
			if (!event.kind || event.kind >= EVENT_KIND_COUNT)
				continue;
			if (G_UNLIKELY(!stream->has_origin)) {
				stream->has_origin = true;
				stream->trace->origin_ns = event.time_ns;
			}
			int64_t time_ns = (int64_t)((uint64_t)event.time_ns - (uint64_t)stream->trace->origin_ns);
			if (G_UNLIKELY(time_ns > TRACE_MAX_DURATION_NS))
				return fail(error, "the trace passes the limit of 104 days");
			if (G_UNLIKELY(event.cpu >= TRACE_MAX_CPUS))
				return fail(error, "the trace passes the limit of %d CPUs", TRACE_MAX_CPUS);
			batch[count] = event;
			batch[count++].time_ns = MAX(time_ns, 0);
		}
		if (record.failed)
			return fail(error,
			            "the trace is malformed: an event is cut short or names something undefined");
		stream->visit(batch, count, stream->data);
	}
	return true;
}

bool trace_read_events(Trace *trace, EventVisitor visit, void *data, GError **error)
{
	EventStream stream = { .trace = trace, .visit = visit, .data = data };
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	for (guint i = 0; i < trace->event_chunks->len; i++) {
		if (!unpack(&g_array_index(trace->event_chunks, Chunk, i), bytes, error))
			return false;
		/* The pages that have been read would otherwise count against our memory to the end. */
		if (trace->file_is_mapped)
			madvise((void *)g_bytes_get_data(trace->file, NULL), trace->file_size, MADV_DONTNEED);
		Cursor records = cursor_over(bytes->data, bytes->len), record;
		for (uint64_t type = 0; next_record(&records, &type, &record);)
			if (type == RECORD_EVENTS && !stream_events(&stream, record, error))
				return false;
		if (records.failed)
			return fail(error, "the trace is malformed: a record runs past its chunk");
	}
	return true;
}
