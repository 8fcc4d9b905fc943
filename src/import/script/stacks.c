#include "import/script/stacks.h"

#include "symbols/names.h"

#include <inttypes.h>

enum {
	MAX_LINES = TRACE_MAX_STACK_DEPTH,
	/* The kernel moves by multiples of 2 MiB, so these bits of an address do not give its place away. */
	KERNEL_OFFSET_MASK = (2 << 20) - 1,
	TWIN_SHIFT = 40,
};

struct ScriptStacks {
	TraceWriter *writer;
	GArray *lines; /* ScriptFrame, of the present sample. */
	GStringChunk *text;
	GString *key;
	GHashTable *modules, *frames; /* Their ids, by path and by all that perf printed. */
	uint64_t twins;
};

ScriptStacks *script_stacks_new(TraceWriter *writer)
{
	ScriptStacks *stacks = g_new(ScriptStacks, 1);
	*stacks = (ScriptStacks){ writer,
		                  g_array_new(FALSE, FALSE, sizeof(ScriptFrame)),
		                  g_string_chunk_new(IMPORT_MAX_LINE_SIZE),
		                  g_string_new(NULL),
		                  g_hash_table_new(g_str_hash, g_str_equal),
		                  g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		                  0 };
	return stacks;
}

void script_stacks_free(ScriptStacks *stacks)
{
	g_array_unref(stacks->lines);
	g_hash_table_unref(stacks->modules);
	g_hash_table_unref(stacks->frames);
	g_string_chunk_free(stacks->text);
	g_string_free(stacks->key, TRUE);
	g_free(stacks);
}

void script_stacks_push(ScriptStacks *stacks, const ScriptFrame *frame)
{
	ScriptFrame kept = *frame;
	kept.symbol = g_string_chunk_insert_const(stacks->text, frame->symbol);
	kept.path = g_string_chunk_insert_const(stacks->text, frame->path);
	if (stacks->lines->len < MAX_LINES)
		g_array_append_val(stacks->lines, kept);
}

static bool is_in_kernel(const ScriptFrame *frame)
{
	return (int64_t)frame->address < 0 && (*frame->symbol || *frame->path);
}

static ModuleKind kind_of(const char *path)
{
	if (g_str_equal(path, "[vdso]"))
		return MODULE_VDSO;
	if (*path != '/' || g_str_has_prefix(path, "/tmp/perf-") || g_str_has_prefix(path, "//anon"))
		return MODULE_GENERATED;
	return strstr(path, ".so") ? MODULE_LIBRARY : MODULE_PROGRAM;
}

static ModuleId module_of(ScriptStacks *stacks, const char *path, ModuleKind kind)
{
	ModuleId id = GPOINTER_TO_UINT(g_hash_table_lookup(stacks->modules, path));
	if (!id) {
		id = trace_writer_add_module(stacks->writer, kind, path, NULL, 0);
		g_hash_table_insert(stacks->modules, (char *)path, GUINT_TO_POINTER(id));
	}
	return id;
}

/* perf says "(inlined)" in place of the file even for some real functions. The nearest address tells the file. */
static const char *path_of(const ScriptStacks *stacks, const ScriptFrame *frame)
{
	const char *path = frame->path;
	uint64_t nearest = UINT64_MAX;
	for (guint i = 0; frame->is_inlined && i < stacks->lines->len; i++) {
		const ScriptFrame *other = &g_array_index(stacks->lines, ScriptFrame, i);
		uint64_t distance = MAX(other->address, frame->address) - MIN(other->address, frame->address);
		if (*other->path == '/' && !is_in_kernel(other) && distance < nearest) {
			nearest = distance;
			path = other->path;
		}
	}
	return *path ? path : "[unknown]";
}

static char *function_name(const ScriptFrame *frame, const char *path, uint64_t address)
{
	if (*frame->symbol)
		return name_from_symbol(frame->symbol);
	g_autofree char *file = g_path_get_basename(path);
	return *path == '/' ? g_strdup_printf("%s+0x%" PRIx64, file, address) : g_strdup(path);
}

/* `real` comes after the `count` - 1 functions that are inlined into it. */
static FrameId add_frame(ScriptStacks *stacks, const ScriptFrame *real, guint count)
{
	const char *path = is_in_kernel(real) ? "[kernel]" : path_of(stacks, real);
	ModuleId module = module_of(stacks, path, is_in_kernel(real) ? MODULE_KERNEL : kind_of(path));
	uint64_t address = (int64_t)real->address < 0 ? real->address & KERNEL_OFFSET_MASK : real->address;
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	g_autofree SourceLocation *locations = g_new(SourceLocation, count);
	for (guint i = 0; i < count; i++) {
		g_ptr_array_add(names, function_name(real - i, path, address));
		locations[i] = (SourceLocation){ .function = names->pdata[i] };
	}
	/* Two processes can have different functions of one file at one address. */
	while (trace_writer_find_frame(stacks->writer, module, address))
		address ^= ++stacks->twins << TWIN_SHIFT;
	return trace_writer_add_frame(stacks->writer, module, address,
	                              &(SourceInfo){ address - MIN(real->offset, address), 0, locations, count }, 0);
}

static FrameId frame_of(ScriptStacks *stacks, const ScriptFrame *real, guint count)
{
	g_string_printf(stacks->key, "%" PRIx64 " %p", real->address, (const void *)real->path);
	for (guint i = 0; i < count; i++)
		g_string_append_printf(stacks->key, " %p", (const void *)(real - i)->symbol);
	FrameId id = GPOINTER_TO_UINT(g_hash_table_lookup(stacks->frames, stacks->key->str));
	if (!id) {
		id = add_frame(stacks, real, count);
		g_hash_table_insert(stacks->frames, g_strdup(stacks->key->str), GUINT_TO_POINTER(id));
	}
	return id;
}

/* A stack that is all the kernel's belongs to a thread of the kernel. */
static StackId root_for(const ScriptFrame *outermost, bool has_callers)
{
	if (!has_callers)
		return STACK_MISSING;
	return is_in_kernel(outermost) || import_function_starts_thread(outermost->symbol) ? STACK_NONE
	                                                                                   : STACK_TRUNCATED;
}

StackId script_stacks_take(ScriptStacks *stacks, bool has_callers)
{
	const ScriptFrame *lines = (const ScriptFrame *)stacks->lines->data;
	guint left = stacks->lines->len;
	StackId stack = left ? root_for(&lines[left - 1], has_callers) : STACK_NONE;
	while (left) {
		const ScriptFrame *real = &lines[left - 1];
		guint count = 1;
		while (count < left && (real - count)->is_inlined && (real - count)->address == real->address)
			count++;
		stack = trace_writer_stack(stacks->writer, stack, frame_of(stacks, real, count));
		left -= count;
	}
	g_array_set_size(stacks->lines, 0);
	return stack;
}
