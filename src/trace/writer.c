#include "trace/writer.h"

#include "base/id_table.h"
#include "trace/event_codec.h"

#include <zstd.h>

enum {
	FULL_CHUNK_SIZE = 1 << 20,
	COMPRESSION_LEVEL = 1,
	LABEL_MODULE = 1,
};

typedef struct {
	StackId outer;
	FrameId frame;
	uint16_t frames, functions;
} KnownStack;

/* A chunk on its way to the sink. */
typedef struct {
	ChunkKind kind;
	GByteArray *bytes, *packed;
	size_t result; /* Of zstd. */
	ZSTD_CCtx *compressor;
	GThread *thread; /* If it is being packed in the background. */
} Parcel;

struct TraceWriter {
	ChunkSink sink;
	void *sink_data;
	ChunkWriter file;
	GError *error;
	Parcel parcel;

	GByteArray *record;
	GByteArray *definitions;
	uint8_t *events;
	size_t events_size;
	int64_t previous_ns;

	GHashTable *strings;
	IdTable frames;
	IdTable stacks;
	GArray *known_stacks;    /* KnownStack, by StackId. */
	GArray *location_counts; /* uint16_t, by FrameId minus 1. */
	uint32_t module_count, thread_count, object_count;
};

/* Pads with a frame that zstd skips, so that even the dullest data stays within the reader's limit on expansion. */
static size_t pad_to_expansion_limit(uint8_t *packed, size_t packed_size, size_t unpacked_size)
{
	size_t least = unpacked_size / TRACE_MAX_EXPANSION + 1;
	if (packed_size >= least)
		return packed_size;
	const uint32_t header[] = { ZSTD_MAGIC_SKIPPABLE_START, least - packed_size };
	memcpy(packed + packed_size, header, sizeof header);
	memset(packed + packed_size + sizeof header, 0, least - packed_size);
	return least + sizeof header;
}

static void *pack(void *data)
{
	Parcel *parcel = data;
	g_byte_array_set_size(parcel->packed, ZSTD_compressBound(parcel->bytes->len));
	parcel->result = ZSTD_compressCCtx(parcel->compressor, parcel->packed->data, parcel->packed->len,
	                                   parcel->bytes->data, parcel->bytes->len, COMPRESSION_LEVEL);
	return NULL;
}

/* Hands on the parcel, if there is one, and leaves it empty. */
static void deliver(TraceWriter *writer)
{
	Parcel *parcel = &writer->parcel;
	if (parcel->thread)
		g_thread_join(g_steal_pointer(&parcel->thread));
	else if (parcel->bytes->len)
		pack(parcel);
	size_t size = parcel->bytes->len;
	g_byte_array_set_size(parcel->bytes, 0);
	if (!size || writer->error)
		return;
	if (ZSTD_isError(parcel->result)) {
		fail(&writer->error, "cannot compress the trace: %s", ZSTD_getErrorName(parcel->result));
		return;
	}
	Chunk chunk = { parcel->kind, size, parcel->packed->data,
		        pad_to_expansion_limit(parcel->packed->data, parcel->result, size) };
	writer->sink(&chunk, writer->sink_data, &writer->error);
}

static void append_record(GByteArray *chunk, RecordType type, const void *bytes, size_t size)
{
	varint_append(chunk, type);
	varint_append(chunk, size);
	g_byte_array_append(chunk, bytes, size);
}

static void flush_definitions(TraceWriter *writer)
{
	deliver(writer);
	writer->parcel.kind = CHUNK_DEFINITIONS;
	g_byte_array_append(writer->parcel.bytes, writer->definitions->data, writer->definitions->len);
	g_byte_array_set_size(writer->definitions, 0);
	deliver(writer);
}

static void wrap_events(TraceWriter *writer)
{
	flush_definitions(writer);
	writer->parcel.kind = CHUNK_EVENTS;
	if (writer->events_size)
		append_record(writer->parcel.bytes, RECORD_EVENTS, writer->events, writer->events_size);
	writer->events_size = 0;
	writer->previous_ns = 0;
}

static void flush_events(TraceWriter *writer)
{
	wrap_events(writer);
	deliver(writer);
}

void trace_writer_attach(TraceWriter *writer, RecordType type, const void *bytes, size_t size)
{
	g_assert(size <= TRACE_MAX_RECORD_SIZE);
	append_record(writer->definitions, type, bytes, size);
	if (writer->definitions->len >= FULL_CHUNK_SIZE)
		flush_definitions(writer);
}

static void define(TraceWriter *writer, RecordType type, const uint64_t *fields, size_t count)
{
	g_byte_array_set_size(writer->record, 0);
	for (size_t i = 0; i < count; i++)
		varint_append(writer->record, fields[i]);
	trace_writer_attach(writer, type, writer->record->data, writer->record->len);
}

StringId trace_writer_string(TraceWriter *writer, const char *text)
{
	if (!text || !*text)
		return 0;
	StringId id = GPOINTER_TO_UINT(g_hash_table_lookup(writer->strings, text));
	if (!id) {
		id = g_hash_table_size(writer->strings) + 1;
		g_hash_table_insert(writer->strings, g_strdup(text), GUINT_TO_POINTER(id));
		trace_writer_attach(writer, RECORD_STRING, text, strnlen(text, TRACE_MAX_STRING_SIZE));
	}
	return id;
}

void trace_writer_set_property(TraceWriter *writer, const char *key, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *value = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	const uint64_t fields[] = { trace_writer_string(writer, key), trace_writer_string(writer, value) };
	define(writer, RECORD_PROPERTY, fields, G_N_ELEMENTS(fields));
}

ModuleId trace_writer_add_module(TraceWriter *writer, ModuleKind kind, const char *path, const char *build_id,
                                 uint64_t offset_shift)
{
	const uint64_t fields[] = { kind, trace_writer_string(writer, path), trace_writer_string(writer, build_id),
		                    offset_shift };
	define(writer, RECORD_MODULE, fields, G_N_ELEMENTS(fields));
	return ++writer->module_count;
}

FrameId trace_writer_find_frame(const TraceWriter *writer, ModuleId module, uint64_t address)
{
	return id_table_find(&writer->frames, module, address);
}

FrameId trace_writer_add_frame(TraceWriter *writer, ModuleId module, uint64_t address, const SourceInfo *source,
                               FrameFlags flags)
{
	enum {
		FRAME_FIELDS = 6,
		LOCATION_FIELDS = 8
	};
	FrameId id = id_table_intern(&writer->frames, module, address, writer->location_counts->len + 1);
	if (id <= writer->location_counts->len)
		return id;

	uint16_t depth = MIN(source->location_count, TRACE_MAX_INLINE_DEPTH);
	g_array_append_val(writer->location_counts, depth);
	uint64_t fields[FRAME_FIELDS + LOCATION_FIELDS * TRACE_MAX_INLINE_DEPTH], *field = fields;
	*field++ = module;
	*field++ = address;
	*field++ = address - source->function_start;
	*field++ = source->function_size;
	*field++ = flags;
	*field++ = depth;
	for (const SourceLocation *at = source->locations; at < source->locations + depth; at++) {
		*field++ = trace_writer_string(writer, at->function);
		*field++ = trace_writer_string(writer, at->linkage_name);
		*field++ = trace_writer_string(writer, at->file);
		*field++ = at->line;
		*field++ = at->function_line;
		*field++ = at->discriminator;
	}
	for (const SourceLocation *at = source->locations; at < source->locations + depth; at++) {
		*field++ = trace_writer_string(writer, at->function_file);
		*field++ = at->is_system;
	}
	define(writer, RECORD_FRAME, fields, field - fields);
	return id;
}

uint32_t trace_writer_frame_count(const TraceWriter *writer)
{
	return writer->location_counts->len;
}

/* Keeps the inner half of what the limits allow, which leaves room for the frames still to come. */
static StackId cut_outer_frames(TraceWriter *writer, StackId stack)
{
	const KnownStack *known = (const KnownStack *)writer->known_stacks->data, *leaf = &known[stack];
	g_autoptr(GArray) inner = g_array_new(FALSE, FALSE, sizeof(FrameId));
	for (; stack >= STACK_FIRST_FREE && inner->len < TRACE_MAX_STACK_DEPTH / 2 &&
	       leaf->functions - known[stack].functions < TRACE_MAX_STACK_FUNCTIONS / 2;
	     stack = known[stack].outer)
		g_array_append_val(inner, known[stack].frame);
	stack = STACK_TRUNCATED;
	for (guint i = inner->len; i--;)
		stack = trace_writer_stack(writer, stack, g_array_index(inner, FrameId, i));
	return stack;
}

StackId trace_writer_stack(TraceWriter *writer, StackId outer, FrameId frame)
{
	StackId id = id_table_find(&writer->stacks, outer, frame);
	if (id)
		return id;
	const KnownStack *caller = &g_array_index(writer->known_stacks, KnownStack, outer);
	KnownStack stack = { outer, frame, caller->frames + 1, caller->functions };
	stack.functions += frame ? g_array_index(writer->location_counts, uint16_t, frame - 1) : 1;
	if (stack.frames > TRACE_MAX_STACK_DEPTH || stack.functions > TRACE_MAX_STACK_FUNCTIONS) {
		id = trace_writer_stack(writer, cut_outer_frames(writer, outer), frame);
		id_table_set(&writer->stacks, outer, frame, id);
		return id;
	}

	id = writer->known_stacks->len;
	id_table_set(&writer->stacks, outer, frame, id);
	g_array_append_val(writer->known_stacks, stack);
	const uint64_t fields[] = { id - outer, frame };
	define(writer, RECORD_STACK, fields, G_N_ELEMENTS(fields));
	return id;
}

void trace_writer_update_thread(TraceWriter *writer, ThreadId thread, int32_t pid, int32_t tid, const char *name,
                                ThreadFlags flags)
{
	const uint64_t fields[] = { thread, (uint32_t)pid, (uint32_t)tid, trace_writer_string(writer, name), flags };
	define(writer, RECORD_THREAD, fields, G_N_ELEMENTS(fields));
}

StackId trace_writer_label(TraceWriter *writer, const char *text)
{
	SourceInfo source = { .locations = &(SourceLocation){ .function = text }, .location_count = 1 };
	FrameId frame = trace_writer_add_frame(writer, LABEL_MODULE, writer->known_stacks->len - 1, &source, 0);
	return trace_writer_stack(writer, STACK_NONE, frame);
}

ThreadId trace_writer_add_thread(TraceWriter *writer, int32_t pid, int32_t tid, const char *name, ThreadFlags flags)
{
	trace_writer_update_thread(writer, ++writer->thread_count, pid, tid, name, flags);
	return writer->thread_count;
}

void trace_writer_set_thread_settings(TraceWriter *writer, ThreadId thread, const ThreadSettings *settings)
{
	const uint64_t fields[] = { thread, trace_writer_string(writer, settings->command), (uint32_t)settings->nice,
		                    settings->allowed_cpus };
	define(writer, RECORD_THREAD_SETTINGS, fields, G_N_ELEMENTS(fields));
}

void trace_writer_update_object(TraceWriter *writer, ObjectId id, const Object *object)
{
	StringId name = trace_writer_string(writer, object->name),
		 peer_name = trace_writer_string(writer, object->peer_name);
	const uint64_t fields[] = {
		id,         object->kind, object->flags, (uint32_t)object->pid, object->thread, object->peer,
		object->id, name,         peer_name,     object->offset,        object->size
	};
	define(writer, RECORD_OBJECT, fields, G_N_ELEMENTS(fields));
}

ObjectId trace_writer_add_object(TraceWriter *writer, const Object *object)
{
	trace_writer_update_object(writer, ++writer->object_count, object);
	return writer->object_count;
}

void trace_writer_add_event(TraceWriter *writer, const Event *event)
{
	writer->events_size =
		event_encode(writer->events + writer->events_size, event, writer->previous_ns) - writer->events;
	writer->previous_ns = event->time_ns;
	if (writer->events_size < FULL_CHUNK_SIZE)
		return;
	/* Events come fast, so this chunk is packed while the next one fills. Without a thread, deliver() does it. */
	wrap_events(writer);
	writer->parcel.thread = g_thread_try_new("whyslow-pack", pack, &writer->parcel, NULL);
}

static bool report_error(const TraceWriter *writer, GError **error)
{
	if (writer->error)
		g_propagate_error(error, g_error_copy(writer->error));
	return !writer->error;
}

bool trace_writer_flush(TraceWriter *writer, GError **error)
{
	flush_events(writer);
	return report_error(writer, error);
}

bool trace_writer_finish(TraceWriter *writer, GError **error)
{
	flush_events(writer);
	if (!writer->error)
		writer->sink(&(Chunk){ .kind = CHUNK_END }, writer->sink_data, &writer->error);
	return report_error(writer, error);
}

static void define_builtin_stacks(TraceWriter *writer)
{
	static const char *const labels[] = { TRACE_BUILTIN_LABELS };
	g_array_set_size(writer->known_stacks, 1);
	trace_writer_add_module(writer, MODULE_LABEL, NULL, NULL, 0);
	for (size_t i = 0; i < G_N_ELEMENTS(labels); i++)
		trace_writer_label(writer, labels[i]);
}

void trace_writer_restart(TraceWriter *writer)
{
	g_hash_table_remove_all(writer->strings);
	id_table_clear(&writer->frames);
	id_table_clear(&writer->stacks);
	g_array_set_size(writer->location_counts, 0);
	writer->module_count = writer->thread_count = writer->object_count = 0;
	define_builtin_stacks(writer);
}

TraceWriter *trace_writer_new_for_sink(ChunkSink sink, void *data)
{
	TraceWriter *writer = g_new0(TraceWriter, 1);
	writer->sink = sink;
	writer->sink_data = data;
	writer->parcel =
		(Parcel){ .bytes = g_byte_array_new(), .packed = g_byte_array_new(), .compressor = ZSTD_createCCtx() };
	writer->record = g_byte_array_new();
	writer->definitions = g_byte_array_new();
	writer->events = g_malloc(FULL_CHUNK_SIZE + EVENT_MAX_SIZE);
	writer->strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	writer->known_stacks = g_array_new(FALSE, TRUE, sizeof(KnownStack));
	writer->location_counts = g_array_new(FALSE, FALSE, sizeof(uint16_t));
	define_builtin_stacks(writer);
	return writer;
}

static bool write_to_file(const Chunk *chunk, void *file, GError **error)
{
	return chunks_write(file, chunk, error);
}

TraceWriter *trace_writer_new(int fd)
{
	TraceWriter *writer = trace_writer_new_for_sink(write_to_file, NULL);
	writer->sink_data = &writer->file;
	writer->file.fd = fd;
	chunks_write_header(&writer->file, &writer->error);
	return writer;
}

void trace_writer_free(TraceWriter *writer)
{
	g_clear_error(&writer->error);
	g_clear_pointer(&writer->parcel.thread, g_thread_join);
	ZSTD_freeCCtx(writer->parcel.compressor);
	g_byte_array_unref(writer->parcel.bytes);
	g_byte_array_unref(writer->record);
	g_byte_array_unref(writer->definitions);
	g_byte_array_unref(writer->parcel.packed);
	g_free(writer->events);
	g_hash_table_unref(writer->strings);
	id_table_clear(&writer->frames);
	id_table_clear(&writer->stacks);
	g_array_unref(writer->known_stacks);
	g_array_unref(writer->location_counts);
	g_free(writer);
}
