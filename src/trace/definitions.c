#include "trace/definitions.h"

#include "base/text.h"

static const char *next_string(const Trace *trace, Cursor *record)
{
	return trace_string(trace, cursor_index(record, trace->strings->len));
}

static void read_string(Trace *trace, Cursor *record)
{
	g_autofree char *clean = text_clean((const char *)record->at, cursor_left(record));
	const char *text = g_string_chunk_insert_const(trace->text, clean);
	g_array_append_val(trace->strings, text);
}

static void read_property(Trace *trace, Cursor *record)
{
	const char *key = next_string(trace, record);
	g_hash_table_insert(trace->properties, (void *)key, (void *)next_string(trace, record));
}

static void read_module(Trace *trace, Cursor *record)
{
	Module module = { .kind = cursor_index(record, MODULE_KIND_COUNT) };
	module.path = next_string(trace, record);
	module.build_id = next_string(trace, record);
	module.offset_shift = cursor_varint(record);
	const char *slash = strrchr(module.path, '/');
	module.name = g_string_chunk_insert_const(trace->text, slash ? slash + 1 : module.path);
	g_array_append_val(trace->modules, module);
}

static void read_frame(Trace *trace, Cursor *record)
{
	Frame frame = { .module = cursor_index(record, trace->modules->len), .first_location = trace->locations->len };
	frame.address = cursor_varint(record);
	frame.function_start = frame.address - cursor_varint(record);
	frame.function_size = cursor_varint(record);
	frame.flags = cursor_varint(record);
	uint64_t location_count = cursor_varint(record);
	frame.location_count = MIN(location_count, TRACE_MAX_INLINE_DEPTH + 1);
	if (!frame.location_count)
		cursor_fail(record);
	for (unsigned i = 0; i < frame.location_count; i++) {
		Location location = { .function = next_string(trace, record) };
		location.linkage_name = next_string(trace, record);
		location.file = next_string(trace, record);
		location.line = cursor_varint(record);
		location.function_line = cursor_varint(record);
		location.discriminator = cursor_varint(record);
		location.function_file = trace_string(trace, 0);
		g_array_append_val(trace->locations, location);
	}
	for (guint i = frame.first_location; i < trace->locations->len && cursor_left(record); i++) {
		Location *location = &g_array_index(trace->locations, Location, i);
		location->function_file = next_string(trace, record);
		location->owner = cursor_varint(record) & 1 ? OWNER_SYSTEM : OWNER_UNSTATED;
	}
	id_table_set(&trace->frame_ids, frame.module, frame.address, trace->frames->len);
	g_array_append_val(trace->frames, frame);
}

static void read_stack(Trace *trace, Cursor *record)
{
	StackId id = trace->stacks->len;
	uint32_t distance = cursor_index(record, id + 1);
	Stack stack = { .outer = id - distance, .frame = cursor_index(record, trace->frames->len) };
	if (!distance) {
		cursor_fail(record);
		return;
	}
	stack.depth = trace_stack(trace, stack.outer)->depth + 1;
	stack.root = stack.outer ? trace_stack(trace, stack.outer)->root : id;
	g_array_append_val(trace->stacks, stack);
}

static void read_thread(Trace *trace, Cursor *record)
{
	ThreadId id = cursor_index(record, trace->threads->len + 1);
	ThreadIdentity thread = { .pid = (int32_t)cursor_varint(record) };
	thread.tid = (int32_t)cursor_varint(record);
	thread.name = next_string(trace, record);
	thread.flags = cursor_varint(record);
	thread.settings = trace_thread(trace, id < trace->threads->len ? id : 0)->settings;
	if (!id)
		cursor_fail(record);
	else if (id == trace->threads->len)
		g_array_append_val(trace->threads, thread);
	else
		g_array_index(trace->threads, ThreadIdentity, id) = thread;
}

static void read_thread_settings(Trace *trace, Cursor *record)
{
	ThreadId id = cursor_index(record, trace->threads->len);
	ThreadSettings settings = { .command = next_string(trace, record) };
	settings.nice = (int32_t)cursor_varint(record);
	settings.allowed_cpus = cursor_varint(record);
	if (id)
		g_array_index(trace->threads, ThreadIdentity, id).settings = settings;
	else
		cursor_fail(record);
}

static bool is_contradictory(const Trace *trace, ObjectId id, const Object *object)
{
	bool was_socket = id < trace->objects->len && trace_object(trace, id)->kind == OBJECT_SOCKET;
	if (object->kind != OBJECT_SOCKET && (object->peer || was_socket))
		return true;
	if (object->peer && (object->peer == id || trace_object(trace, object->peer)->kind != OBJECT_SOCKET))
		return true;
	return (object->thread && object->kind != OBJECT_TASK) || (object->size && object->offset >= object->size);
}

static void read_object(Trace *trace, Cursor *record)
{
	ObjectId id = cursor_index(record, trace->objects->len + 1);
	Object object = { .kind = cursor_index(record, OBJECT_KIND_COUNT) };
	object.flags = cursor_varint(record);
	object.pid = (int32_t)cursor_varint(record);
	object.thread = cursor_index(record, trace->threads->len);
	object.peer = cursor_index(record, trace->objects->len);
	object.id = cursor_varint(record);
	object.name = next_string(trace, record);
	object.peer_name = next_string(trace, record);
	object.offset = cursor_varint(record);
	object.size = cursor_varint(record);
	if (!id || !object.kind || is_contradictory(trace, id, &object))
		cursor_fail(record);
	else if (id == trace->objects->len)
		g_array_append_val(trace->objects, object);
	else
		g_array_index(trace->objects, Object, id) = object;
}

bool definitions_read(Trace *trace, uint64_t type, Cursor *record, GError **error)
{
	static void (*const readers[])(Trace *, Cursor *) = {
		[RECORD_STRING] = read_string, [RECORD_PROPERTY] = read_property,
		[RECORD_MODULE] = read_module, [RECORD_FRAME] = read_frame,
		[RECORD_STACK] = read_stack,   [RECORD_THREAD] = read_thread,
		[RECORD_OBJECT] = read_object, [RECORD_THREAD_SETTINGS] = read_thread_settings,
	};
	if (type == RECORD_STRING && cursor_left(record) > TRACE_MAX_STRING_SIZE)
		return fail(error, "a string passes the limit of %d KiB", TRACE_MAX_STRING_SIZE >> 10);
	if (type < G_N_ELEMENTS(readers) && readers[type])
		readers[type](trace, record);
	else if (type >= RECORD_FIRST_ATTACHMENT && type < RECORD_ATTACHMENT_LIMIT)
		g_ptr_array_add(trace->attachments[type - RECORD_FIRST_ATTACHMENT],
		                g_bytes_new(record->at, cursor_left(record)));
	if (type == RECORD_FRAME && trace_frame(trace, trace->frames->len - 1)->location_count > TRACE_MAX_INLINE_DEPTH)
		return fail(error, "a frame passes the limit of %d locations", TRACE_MAX_INLINE_DEPTH);
	if (type == RECORD_OBJECT && record->failed)
		return fail(error, "the trace is malformed: the record of an object is damaged or contradicts itself");
	return !record->failed ||
	       fail(error, "the trace is malformed: a record of type %" G_GUINT64_FORMAT " is invalid", type);
}

bool definitions_check_stacks(const Trace *trace, GError **error)
{
	if (trace->stacks->len < STACK_FIRST_FREE)
		return fail(error, "the trace is malformed: it lacks the built-in stacks");
	g_autofree uint16_t *function_counts = g_new0(uint16_t, trace->stacks->len);
	uint64_t total = 0;
	for (StackId id = 1; id < trace->stacks->len; id++) {
		const Stack *stack = trace_stack(trace, id);
		total += stack_leaf(trace, id)->location_count;
		function_counts[id] = function_counts[stack->outer] + stack_leaf(trace, id)->location_count;
		if (stack->depth > TRACE_MAX_STACK_DEPTH)
			return fail(error, "a stack passes the limit of %d frames", TRACE_MAX_STACK_DEPTH);
		if (function_counts[id] > TRACE_MAX_STACK_FUNCTIONS)
			return fail(error, "a stack passes the limit of %d functions, counting inlined ones",
			            TRACE_MAX_STACK_FUNCTIONS);
	}
	return total <= TRACE_FUNCTION_ALLOWANCE + TRACE_MAX_FUNCTIONS_PER_BYTE * trace->file_size ||
	       fail(error, "the trace's stacks pass the limit of %d functions for each of its bytes",
	            TRACE_MAX_FUNCTIONS_PER_BYTE);
}
