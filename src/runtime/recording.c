#include "base/id_table.h"
#include "runtime/runtime.h"

typedef struct RuntimeNames {
	void *module;
	GStringChunk *text;
	IdTable parts;     /* Numbers each sequence of words. */
	IdTable functions; /* By the number of a function's words. */
	IdTable indices;   /* Into `frames`, plus 1. By the number of a frame's words. */
	GPtrArray *frames; /* ManagedFrame, each followed by its locations. */
} RuntimeNames;

RuntimeBuild *runtime_build_new(const Binary *binary, bool is_program, void *module, AddManagedModule add, void *data)
{
	for (const Runtime *const *runtime = runtimes; *runtime; runtime++) {
		RuntimeBuild found = {
			.runtime = *runtime, .binary = binary, .is_program = is_program, .module = module
		};
		if (!found.runtime->recognise || !found.runtime->recognise(&found))
			continue;
		RuntimeBuild *build = g_memdup2(&found, sizeof found);
		g_mutex_init(&build->lock);
		build->names = g_new(RuntimeNames, 1);
		*build->names = (RuntimeNames){
			.module = found.runtime->module_name ? add(found.runtime->module_name, data) : NULL,
			.text = g_string_chunk_new(1 << 14),
			.frames = g_ptr_array_new_with_free_func(g_free),
		};
		return build;
	}
	return NULL;
}

void runtime_build_free(RuntimeBuild *build)
{
	if (build->state && build->runtime->free_build)
		build->runtime->free_build(build->state);
	g_string_chunk_free(build->names->text);
	id_table_clear(&build->names->parts);
	id_table_clear(&build->names->functions);
	id_table_clear(&build->names->indices);
	g_ptr_array_unref(build->names->frames);
	g_free(build->names);
	g_mutex_clear(&build->lock);
	g_free(build->caveat);
	g_free(build);
}

void runtime_caveat(RuntimeBuild *build, const char *format, ...)
{
	if (build->caveat)
		return;
	va_list arguments;
	va_start(arguments, format);
	__atomic_store_n(&build->caveat, g_strdup_vprintf(format, arguments), __ATOMIC_RELEASE);
	va_end(arguments);
}

const char *runtime_build_caveat(const RuntimeBuild *build, bool lacks_perf_map)
{
	return __atomic_load_n(&build->caveat, __ATOMIC_ACQUIRE)
	               ?: lacks_perf_map ? build->runtime->without_perf_map
	                                 : NULL;
}

bool runtime_build_is_plumbing(const RuntimeBuild *build)
{
	return build->is_plumbing;
}

const struct runtime_hint *runtime_build_hint(const RuntimeBuild *build)
{
	return build->hint.kind ? &build->hint : NULL;
}

static const char *keep_text(RuntimeNames *names, const char *text)
{
	return text ? g_string_chunk_insert_const(names->text, text) : NULL;
}

static uint32_t extend(RuntimeNames *names, uint32_t sequence, uint64_t word)
{
	return id_table_intern(&names->parts, sequence, word, names->parts.count + 1);
}

UnwoundFrame runtime_frame(RuntimeBuild *build, const SourceLocation *locations, uint32_t count)
{
	RuntimeNames *names = build->names;
	g_autofree ManagedFrame *frame = g_malloc(sizeof *frame + count * sizeof *locations);
	SourceLocation *kept = memcpy(frame + 1, locations, count * sizeof *locations);
	uint32_t key = 0, function_key = 0;
	for (SourceLocation *at = kept; at < kept + count; at++) {
		at->function = keep_text(names, at->function);
		at->linkage_name = keep_text(names, at->linkage_name);
		at->file = keep_text(names, at->file);
		at->function_file = keep_text(names, at->function_file);
		const uint64_t words[] = { (uintptr_t)at->function, (uintptr_t)at->linkage_name, (uintptr_t)at->file,
			                   at->function_line };
		for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
			key = extend(names, key, words[i]);
		function_key = function_key ?: key;
		key = extend(names, key, (uint64_t)at->discriminator << 32 | at->line);
	}
	uint32_t index = id_table_intern(&names->indices, key, 0, names->frames->len + 1);
	if (index > names->frames->len) {
		uint64_t start = (uint64_t)id_table_intern(&names->functions, function_key, 0, index) << 32;
		*frame = (ManagedFrame){ start + index, { start, 0, kept, count } };
		g_ptr_array_add(names->frames, g_steal_pointer(&frame));
	}
	return (UnwoundFrame){ names->module, (uintptr_t)names->frames->pdata[index - 1] };
}

RuntimeProcess *runtime_process_new(RuntimeBuild *build, int32_t pid, uint64_t bias)
{
	RuntimeProcess process = { .build = build, .pid = pid, .bias = bias };
	return build->state ? g_memdup2(&process, sizeof process) : NULL;
}

void runtime_process_free(RuntimeProcess *process)
{
	if (process->state)
		process->build->runtime->free_process(process->state);
	g_free(process);
}

static TakeoverResult take_over(Takeover *takeover, void *data)
{
	RuntimeProcess *process = data;
	return process->build->runtime->step(process, takeover);
}

void runtime_unwind(RuntimeProcess *process, Unwinder *unwinder, UnwindInput *input, RuntimeNotes notes,
                    UnwoundStack *stack)
{
	const Runtime *runtime = process ? process->build->runtime : NULL;
	if (!runtime || !runtime->step)
		unwinder_walk(unwinder, input, stack);
	if (!runtime)
		return;
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&process->build->lock);
	if (runtime->step) {
		input->take_over = take_over;
		input->take_over_data = process;
		unwinder_walk(unwinder, input, stack);
	}
	if (runtime->add_frames)
		runtime->add_frames(process, notes, stack);
}

SourceLocation runtimes_split_name(const char *name, GStringChunk *strings)
{
	SourceLocation location = { .function = name };
	for (const Runtime *const *runtime = runtimes; *runtime; runtime++)
		if ((*runtime)->split_name && (*runtime)->split_name(name, strings, &location))
			break;
	return location;
}
