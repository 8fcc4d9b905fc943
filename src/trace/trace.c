#include "trace/trace.h"

#include "trace/chunks.h"
#include "trace/definitions.h"

static GArray *table_new(size_t entry_size, const void *blank)
{
	GArray *table = g_array_new(FALSE, FALSE, entry_size);
	return g_array_append_vals(table, blank, 1);
}

Trace *trace_new(GBytes *file)
{
	static gint serial;
	Trace *trace = g_new0(Trace, 1);
	trace->serial = g_atomic_int_add(&serial, 1) + 1;
	trace->file = g_bytes_ref(file);
	trace->file_size = g_bytes_get_size(file);
	trace->text = g_string_chunk_new(1 << 16);

	const char *empty = g_string_chunk_insert_const(trace->text, "");
	trace->strings = table_new(sizeof(char *), &empty);
	trace->modules = table_new(sizeof(Module), &(Module){ .path = empty, .name = empty, .build_id = empty });
	trace->frames = table_new(sizeof(Frame), &(Frame){ .location_count = 1 });
	trace->locations = table_new(sizeof(Location), &(Location){ empty, empty, empty, 0, 0, 0, 0, empty });
	trace->stacks = table_new(sizeof(Stack), &(Stack){ 0 });
	trace->threads =
		table_new(sizeof(ThreadIdentity),
	                  &(ThreadIdentity){ .name = empty, .flags = THREAD_OUTSIDE, .settings.command = empty });
	trace->objects = table_new(sizeof(Object), &(Object){ .name = empty, .peer_name = empty });
	trace->properties = g_hash_table_new(g_str_hash, g_str_equal);
	trace->event_chunks = g_array_new(FALSE, FALSE, sizeof(Chunk));
	for (size_t i = 0; i < G_N_ELEMENTS(trace->attachments); i++)
		trace->attachments[i] = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
	return trace;
}

void trace_free(Trace *trace)
{
	GArray *tables[] = { trace->strings, trace->modules, trace->frames,  trace->locations,
		             trace->stacks,  trace->threads, trace->objects, trace->event_chunks };
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		g_array_unref(tables[i]);
	for (size_t i = 0; i < G_N_ELEMENTS(trace->attachments); i++)
		g_ptr_array_unref(trace->attachments[i]);
	g_hash_table_unref(trace->properties);
	g_string_chunk_free(trace->text);
	id_table_clear(&trace->frame_ids);
	g_bytes_unref(trace->file);
	g_free(trace->damage);
	g_free(trace);
}

const char *trace_property(const Trace *trace, const char *key)
{
	return g_hash_table_lookup(trace->properties, key);
}

int64_t trace_number(const Trace *trace, const char *key)
{
	const char *text = trace_property(trace, key);
	return text ? g_ascii_strtoll(text, NULL, 10) : 0;
}

static int compare_keys(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

GPtrArray *trace_property_keys(const Trace *trace, const char *prefix)
{
	GPtrArray *keys = g_ptr_array_new();
	GHashTableIter iterator;
	void *key = NULL;
	for (g_hash_table_iter_init(&iterator, trace->properties); g_hash_table_iter_next(&iterator, &key, NULL);)
		if (g_str_has_prefix(key, prefix))
			g_ptr_array_add(keys, key);
	g_ptr_array_sort(keys, compare_keys);
	return keys;
}

const GPtrArray *trace_attachments(const Trace *trace, RecordType type)
{
	return trace->attachments[type - RECORD_FIRST_ATTACHMENT];
}

FrameId trace_find_frame(const Trace *trace, ModuleId module, uint64_t address)
{
	return id_table_find(&trace->frame_ids, module, address);
}

StackId stack_common_part(const Trace *trace, StackId a, StackId b)
{
	while (a != b) {
		if (a > b)
			a = trace_stack(trace, a)->outer;
		else
			b = trace_stack(trace, b)->outer;
	}
	return a;
}
