#include "trace/copier.h"

#include "trace/code.h"

#include <stdlib.h>

enum {
	LABEL_MODULE = 1
};

struct TraceCopier {
	Trace *trace;
	TraceWriter *writer;
	uint32_t *modules, *frames, *stacks, *threads, *objects; /* The new id by the old one, or 0. */
	const TraceCopier *carried;
	TraceCopier *later;
};

TraceCopier *copier_new(Trace *trace, TraceWriter *writer)
{
	TraceCopier *copier = g_new(TraceCopier, 1);
	*copier = (TraceCopier){ trace,
		                 writer,
		                 .modules = g_new0(uint32_t, trace->modules->len),
		                 .frames = g_new0(uint32_t, trace->frames->len),
		                 .stacks = g_new0(uint32_t, trace->stacks->len),
		                 .threads = g_new0(uint32_t, trace->threads->len),
		                 .objects = g_new0(uint32_t, trace->objects->len) };
	g_autoptr(GPtrArray) keys = trace_property_keys(trace, "");
	for (guint i = 0; i < keys->len; i++)
		if (*trace_property(trace, keys->pdata[i]))
			trace_writer_set_property(writer, keys->pdata[i], "%s", trace_property(trace, keys->pdata[i]));
	return copier;
}

void copier_free(TraceCopier *copier)
{
	trace_free(copier->trace);
	g_free(copier->modules);
	g_free(copier->frames);
	g_free(copier->stacks);
	g_free(copier->threads);
	g_free(copier->objects);
	g_free(copier);
}

Trace *copier_trace(const TraceCopier *copier)
{
	return copier->trace;
}

void copier_join(TraceCopier *earlier, const TraceCopier *carried, TraceCopier *later)
{
	earlier->carried = carried;
	earlier->later = later;
}

ModuleId copier_module(TraceCopier *copier, ModuleId id)
{
	if (id <= LABEL_MODULE)
		return id;
	if (copier->carried && copier->carried->modules[id])
		return copier_module(copier->later, copier->carried->modules[id]);
	const Module *module = trace_module(copier->trace, id);
	if (!copier->modules[id])
		copier->modules[id] = trace_writer_add_module(copier->writer, module->kind, module->path,
		                                              module->build_id, module->offset_shift);
	return copier->modules[id];
}

static FrameId copy_frame(TraceCopier *copier, FrameId id)
{
	if (!id || copier->frames[id])
		return copier->frames[id];
	const Frame *frame = trace_frame(copier->trace, id);
	g_autofree SourceLocation *locations = g_new(SourceLocation, frame->location_count);
	for (unsigned i = 0; i < frame->location_count; i++) {
		const Location *at = frame_locations(copier->trace, frame) + i;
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
	return copier->frames[id] = trace_writer_add_frame(copier->writer, copier_module(copier, frame->module),
	                                                   frame->address, &source, frame->flags);
}

StackId copier_stack(TraceCopier *copier, StackId id)
{
	if (id < STACK_FIRST_FREE)
		return id;
	if (!copier->stacks[id]) {
		const Stack *stack = trace_stack(copier->trace, id);
		StackId outer = copier_stack(copier, stack->outer);
		copier->stacks[id] = trace_writer_stack(copier->writer, outer, copy_frame(copier, stack->frame));
	}
	return copier->stacks[id];
}

ThreadId copier_thread(TraceCopier *copier, ThreadId id)
{
	if (!id || copier->threads[id])
		return copier->threads[id];
	if (copier->carried && copier->carried->threads[id])
		return copier->threads[id] = copier_thread(copier->later, copier->carried->threads[id]);
	const ThreadIdentity *thread = trace_thread(copier->trace, id);
	ThreadId copy = trace_writer_add_thread(copier->writer, thread->pid, thread->tid, thread->name, thread->flags);
	if (*thread->settings.command || thread->settings.nice || thread->settings.allowed_cpus)
		trace_writer_set_thread_settings(copier->writer, copy, &thread->settings);
	return copier->threads[id] = copy;
}

ObjectId copier_object(TraceCopier *copier, ObjectId id)
{
	if (!id || copier->objects[id])
		return copier->objects[id];
	if (copier->carried && copier->carried->objects[id])
		return copier->objects[id] = copier_object(copier->later, copier->carried->objects[id]);
	Object object = *trace_object(copier->trace, id);
	ObjectId peer = object.peer;
	object.thread = copier_thread(copier, object.thread);
	object.peer = 0;
	copier->objects[id] = trace_writer_add_object(copier->writer, &object);
	if (peer) {
		object.peer = copier_object(copier, peer);
		trace_writer_update_object(copier->writer, copier->objects[id], &object);
	}
	return copier->objects[id];
}

ThreadId copier_find_thread(const TraceCopier *copier, ThreadId id)
{
	return copier->threads[id];
}

ObjectId copier_find_object(const TraceCopier *copier, ObjectId id)
{
	return copier->objects[id];
}

void copier_renumber(TraceCopier *copier, Event *event)
{
	event->thread = copier_thread(copier, event->thread);
	event->other = copier_thread(copier, event->other);
	event->stack = copier_stack(copier, event->stack);
	if (event->kind == EVENT_PRESENT || event->kind == EVENT_SWITCH || event->kind == EVENT_WAKE ||
	    event->kind == EVENT_SOCKET_STATE || event->kind == EVENT_RECEIVE || event->kind == EVENT_SEND)
		event->count = copier_object(copier, event->count);
	else if (event->kind == EVENT_SAMPLE)
		event->value = copier_object(copier, event->value);
	else if (event->kind == EVENT_RENAME || event->kind == EVENT_REQUEST_NAME)
		event->count = trace_writer_string(copier->writer, trace_string(copier->trace, event->count));
}

static int compare_frame_to_code(const void *key, const void *record)
{
	const Frame *frame = key;
	const CodeRecord *code = record;
	if (frame->module != code->module)
		return frame->module < code->module ? -1 : 1;
	return frame->address < code->elf_address ? -1 : frame->address - code->elf_address >= code->size;
}

static void copy_code_record(TraceCopier *copier, const CodeRecord *code)
{
	g_autoptr(GArray) targets = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	for (Cursor offsets = code->table_offsets; cursor_left(&offsets);)
		g_array_append_vals(targets, &(uint64_t){ code->elf_address + cursor_varint(&offsets) }, 1);
	code_write(copier->writer, copier_module(copier, code->module), code->elf_address, code->bytes, code->size,
	           targets, code->flags);
}

void copier_add_code(TraceCopier *copier)
{
	const Trace *trace = copier->trace;
	g_autoptr(GArray) records = code_read(trace);
	const CodeRecord *first = (const CodeRecord *)records->data;
	g_autofree uint32_t *record_numbers = g_new0(uint32_t, trace->frames->len);
	g_autofree bool *is_copied = g_new0(bool, records->len + 1);
	for (FrameId id = 1; id < trace->frames->len && records->len; id++) {
		const CodeRecord *code =
			bsearch(trace_frame(trace, id), first, records->len, sizeof *first, compare_frame_to_code);
		record_numbers[id] = code ? code - first + 1 : 0;
		is_copied[record_numbers[id]] |= code && copier->frames[id];
	}
	for (FrameId id = 1; id < trace->frames->len; id++)
		if (is_copied[record_numbers[id]])
			copy_frame(copier, id);
	for (guint i = 0; i < records->len; i++)
		if (is_copied[i + 1])
			copy_code_record(copier, &first[i]);
}
