#include "record/flight/excerpt.h"

#include "trace/code.h"

#include <stdlib.h>

enum {
	LABEL_MODULE = 1
};

/* Each table gives the new id by the old one, or 0 for what has not been copied. */
typedef struct {
	Trace *trace;
	TraceWriter *writer;
	uint32_t *modules, *frames, *stacks, *threads, *objects;
	bool *used_threads;
	int64_t piece_ns, piece_end_ns;
} Excerpt;

static ModuleId copy_module(Excerpt *excerpt, ModuleId id)
{
	const Module *module = trace_module(excerpt->trace, id);
	if (id > LABEL_MODULE && !excerpt->modules[id])
		excerpt->modules[id] = trace_writer_add_module(excerpt->writer, module->kind, module->path,
		                                               module->build_id, module->offset_shift);
	return id > LABEL_MODULE ? excerpt->modules[id] : id;
}

static FrameId copy_frame(Excerpt *excerpt, FrameId id)
{
	if (!id || excerpt->frames[id])
		return excerpt->frames[id];
	const Frame *frame = trace_frame(excerpt->trace, id);
	g_autofree SourceLocation *locations = g_new(SourceLocation, frame->location_count);
	for (unsigned i = 0; i < frame->location_count; i++) {
		const Location *at = frame_locations(excerpt->trace, frame) + i;
		locations[i] = (SourceLocation){ .function = at->function,
			                         .linkage_name = at->linkage_name,
			                         .file = at->file,
			                         .function_file = at->function_file,
			                         .line = at->line,
			                         .function_line = at->function_line,
			                         .discriminator = at->discriminator,
			                         .is_system = at->owner == OWNER_SYSTEM };
	}
	SourceInfo source = { frame->function_start, frame->function_size, locations, frame->location_count };
	return excerpt->frames[id] = trace_writer_add_frame(excerpt->writer, copy_module(excerpt, frame->module),
	                                                    frame->address, &source, frame->flags);
}

static StackId copy_stack(Excerpt *excerpt, StackId id)
{
	if (id < STACK_FIRST_FREE)
		return id;
	if (!excerpt->stacks[id]) {
		const Stack *stack = trace_stack(excerpt->trace, id);
		StackId outer = copy_stack(excerpt, stack->outer);
		excerpt->stacks[id] = trace_writer_stack(excerpt->writer, outer, copy_frame(excerpt, stack->frame));
	}
	return excerpt->stacks[id];
}

static ThreadId copy_thread(Excerpt *excerpt, ThreadId id)
{
	if (!id || excerpt->threads[id])
		return excerpt->threads[id];
	const ThreadIdentity *thread = trace_thread(excerpt->trace, id);
	ThreadId copy = trace_writer_add_thread(excerpt->writer, thread->pid, thread->tid, thread->name, thread->flags);
	if (*thread->settings.command || thread->settings.nice || thread->settings.allowed_cpus)
		trace_writer_set_thread_settings(excerpt->writer, copy, &thread->settings);
	return excerpt->threads[id] = copy;
}

static ObjectId copy_object(Excerpt *excerpt, ObjectId id)
{
	if (!id || excerpt->objects[id])
		return excerpt->objects[id];
	Object object = *trace_object(excerpt->trace, id);
	ObjectId peer = object.peer;
	object.thread = copy_thread(excerpt, object.thread);
	object.peer = 0;
	excerpt->objects[id] = trace_writer_add_object(excerpt->writer, &object);
	if (peer) {
		object.peer = copy_object(excerpt, peer);
		trace_writer_update_object(excerpt->writer, excerpt->objects[id], &object);
	}
	return excerpt->objects[id];
}

static void note_threads(const Event *events, size_t count, void *data)
{
	Excerpt *excerpt = data;
	for (const Event *event = events; event < events + count; event++)
		excerpt->used_threads[event->thread] = excerpt->used_threads[event->other] = true;
}

static void copy_event(Excerpt *excerpt, Event event)
{
	event.time_ns += excerpt->trace->origin_ns;
	event.thread = copy_thread(excerpt, event.thread);
	event.other = copy_thread(excerpt, event.other);
	event.stack = copy_stack(excerpt, event.stack);
	if (event.kind == EVENT_PRESENT || event.kind == EVENT_SWITCH || event.kind == EVENT_WAKE ||
	    event.kind == EVENT_SOCKET_STATE || event.kind == EVENT_RECEIVE || event.kind == EVENT_SEND)
		event.count = copy_object(excerpt, event.count);
	else if (event.kind == EVENT_SAMPLE)
		event.value = copy_object(excerpt, event.value);
	else if (event.kind == EVENT_RENAME || event.kind == EVENT_REQUEST_NAME)
		event.count = trace_writer_string(excerpt->writer, trace_string(excerpt->trace, event.count));
	trace_writer_add_event(excerpt->writer, &event);
}

static void copy_events(const Event *events, size_t count, void *data)
{
	Excerpt *excerpt = data;
	for (const Event *event = events; event < events + count; event++) {
		if (event->kind == EVENT_CLOCK && event->time_ns >= excerpt->piece_end_ns) {
			trace_writer_flush(excerpt->writer, NULL);
			excerpt->piece_end_ns = event->time_ns + excerpt->piece_ns;
		}
		copy_event(excerpt, *event);
	}
}

static int compare_frame_to_code(const void *key, const void *record)
{
	const Frame *frame = key;
	const CodeRecord *code = record;
	if (frame->module != code->module)
		return frame->module < code->module ? -1 : 1;
	return frame->address < code->elf_address ? -1 : frame->address - code->elf_address >= code->size;
}

static void copy_code_record(Excerpt *excerpt, const CodeRecord *code)
{
	g_autoptr(GArray) targets = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	for (Cursor offsets = code->table_offsets; cursor_left(&offsets);)
		g_array_append_vals(targets, &(uint64_t){ code->elf_address + cursor_varint(&offsets) }, 1);
	code_write(excerpt->writer, copy_module(excerpt, code->module), code->elf_address, code->bytes, code->size,
	           targets, code->flags);
}

/* The functions that a stack passes keep their machine code, and with it the lines of all their instructions. */
static void copy_code(Excerpt *excerpt)
{
	const Trace *trace = excerpt->trace;
	g_autoptr(GArray) records = code_read(trace);
	const CodeRecord *first = (const CodeRecord *)records->data;
	g_autofree uint32_t *record_numbers = g_new0(uint32_t, trace->frames->len);
	g_autofree bool *is_copied = g_new0(bool, records->len + 1);
	for (FrameId id = 1; id < trace->frames->len && records->len; id++) {
		const CodeRecord *code =
			bsearch(trace_frame(trace, id), first, records->len, sizeof *first, compare_frame_to_code);
		record_numbers[id] = code ? code - first + 1 : 0;
		is_copied[record_numbers[id]] |= code && excerpt->frames[id];
	}
	for (FrameId id = 1; id < trace->frames->len; id++)
		if (is_copied[record_numbers[id]])
			copy_frame(excerpt, id);
	for (guint i = 0; i < records->len; i++)
		if (is_copied[i + 1])
			copy_code_record(excerpt, &first[i]);
}

bool excerpt_write(Trace *trace, int64_t piece_ns, TraceWriter *writer, GError **error)
{
	g_autofree uint32_t *modules = g_new0(uint32_t, trace->modules->len);
	g_autofree uint32_t *frames = g_new0(uint32_t, trace->frames->len);
	g_autofree uint32_t *stacks = g_new0(uint32_t, trace->stacks->len);
	g_autofree uint32_t *threads = g_new0(uint32_t, trace->threads->len);
	g_autofree uint32_t *objects = g_new0(uint32_t, trace->objects->len);
	g_autofree bool *used_threads = g_new0(bool, trace->threads->len);
	Excerpt excerpt = {
		trace, writer, modules, frames, stacks, threads, objects, used_threads, piece_ns, piece_ns
	};

	g_autoptr(GPtrArray) keys = trace_property_keys(trace, "");
	for (guint i = 0; i < keys->len; i++)
		trace_writer_set_property(writer, keys->pdata[i], "%s", trace_property(trace, keys->pdata[i]));
	/* Threads keep their order, which is that of their birth. */
	if (!trace_read_events(trace, note_threads, &excerpt, error))
		return false;
	for (ThreadId id = 1; id < trace->threads->len; id++)
		if (used_threads[id])
			copy_thread(&excerpt, id);
	if (!trace_read_events(trace, copy_events, &excerpt, error))
		return false;
	trace_writer_flush(writer, NULL);
	copy_code(&excerpt);
	return trace_writer_finish(writer, error);
}
