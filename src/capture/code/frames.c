#include "capture/code/frames.h"

#include "arch/x86_64/atomics.h"
#include "arch/x86_64/idioms.h"
#include "base/id_table.h"
#include "capture/code/code_notes.h"
#include "os/open_regular.h"
#include "symbols/perf_map.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
	ModuleId id;
	const CodeModule *module;
	uint32_t owner;
	Symbolizer *symbolizer;
	PerfMap *map;
	uint32_t map_epoch;
	bool fault_is_noted;
} ModuleNames;

struct FrameWriter {
	TraceWriter *writer;
	GArray *modules;        /* ModuleNames, by CodeModule.index. */
	GPtrArray *uncautioned; /* The CodeModules with a runtime whose caveat has not been written. */
	CodeNotes *code;
	KernelSymbols *kernel_symbols;
	ModuleId kernel;
	FrameId last_carried; /* Frames up to this one came from before the last renewal. */
	uint32_t epoch;
	uint32_t doubtful_frames;
	bool lacks_perf_map;
	IdTable atomics;         /* Two more than atomic_distance(), by module and address. */
	IdTable generated_names; /* By module and address. */
	IdTable hook_addresses;  /* In the kernel's code for tracing. */
};

static void clear_names(void *data)
{
	ModuleNames *names = data;
	g_clear_pointer(&names->symbolizer, symbolizer_free);
	g_clear_pointer(&names->map, perf_map_free);
}

FrameWriter *frames_new(TraceWriter *writer)
{
	FrameWriter *frames = g_new0(FrameWriter, 1);
	frames->writer = writer;
	frames->code = code_notes_new(writer);
	frames->epoch = 1;
	frames->uncautioned = g_ptr_array_new();
	frames->modules = g_array_new(FALSE, TRUE, sizeof(ModuleNames));
	g_array_set_clear_func(frames->modules, clear_names);
	return frames;
}

void frames_free(FrameWriter *frames)
{
	code_notes_free(frames->code);
	g_array_unref(frames->modules);
	g_ptr_array_unref(frames->uncautioned);
	g_clear_pointer(&frames->kernel_symbols, kernel_symbols_free);
	id_table_clear(&frames->generated_names);
	id_table_clear(&frames->atomics);
	id_table_clear(&frames->hook_addresses);
	g_free(frames);
}

void frames_set_kernel_symbols(FrameWriter *frames, KernelSymbols *symbols)
{
	frames->kernel_symbols = symbols;
}

static void write_runtime_caveats(FrameWriter *frames)
{
	for (guint i = frames->uncautioned->len; i--;) {
		const CodeModule *module = frames->uncautioned->pdata[i];
		const char *caveat = runtime_build_caveat(module->runtime, frames->lacks_perf_map);
		if (!caveat)
			continue;
		g_autofree char *file = g_path_get_basename(module->path);
		g_autofree char *key = g_strconcat(PROPERTY_LIMITATION "runtime.", file, NULL);
		trace_writer_set_property(frames->writer, key, "%s", caveat);
		g_ptr_array_remove_index_fast(frames->uncautioned, i);
	}
}

void frames_expire_generated(FrameWriter *frames)
{
	write_runtime_caveats(frames);
	frames->epoch++;
}

static ModuleId define_module(FrameWriter *frames, const CodeModule *module)
{
	return trace_writer_add_module(frames->writer, module->kind, module->path, module->build_id,
	                               module->offset_shift);
}

static ModuleNames *names_of(FrameWriter *frames, const CodeModule *module)
{
	if (module->index >= frames->modules->len)
		g_array_set_size(frames->modules, module->index + 1);
	ModuleNames *names = &g_array_index(frames->modules, ModuleNames, module->index);
	if (names->owner != module->owner) {
		clear_names(names);
		*names = (ModuleNames){ .owner = module->owner };
	}
	if (!names->id)
		names->id = define_module(frames, module);
	if (!names->module) {
		names->module = module;
		names->symbolizer = module->binary ? symbolizer_new(module->binary, module->root_fd) : NULL;
		if (module->runtime)
			g_ptr_array_add(frames->uncautioned, (void *)module);
	}
	return names;
}

ModuleId frames_module(FrameWriter *frames, const CodeModule *module)
{
	return names_of(frames, module)->id;
}

Symbolizer *frames_symbolizer(FrameWriter *frames, const CodeModule *module)
{
	return names_of(frames, module)->symbolizer;
}

static FrameId add_named_frame(FrameWriter *frames, ModuleId module, uint64_t address, const char *name, uint64_t start,
                               uint64_t size)
{
	SourceInfo source = { start, size, &(SourceLocation){ .function = name }, 1 };
	return trace_writer_add_frame(frames->writer, module, address, &source, 0);
}

/* A map last written before the process was born belongs to an earlier owner of its id. */
static PerfMap *open_perf_map(const CodeModule *module)
{
	enum {
		CLOCK_TOLERANCE_S = 2
	};
	g_autofree char *path = g_strdup_printf("/tmp/perf-%d.map", module->pid_inside);
	int fd = module->pid_inside && module->root_fd >= 0 ? open_regular_file(module->root_fd, path) : -1;
	struct stat status;
	if (fd >= 0 && fstat(fd, &status) == 0 && status.st_mtime + CLOCK_TOLERANCE_S >= module->born_unix_s)
		return perf_map_new(fd);
	if (fd >= 0)
		close(fd);
	return NULL;
}

static void note_reused_address(FrameWriter *frames, const char *name)
{
	enum {
		NOTABLE_FRAMES = 3
	};
	if (++frames->doubtful_frames == NOTABLE_FRAMES)
		trace_writer_set_property(
			frames->writer, PROPERTY_LIMITATION "jit",
			"A JIT compiler reused the addresses of other functions for new ones, such as %s. Its map "
			"does not say when, so time may have moved between these functions.",
			name);
}

static void note_debug_fault(FrameWriter *frames, const CodeModule *module, ModuleNames *names)
{
	const char *fault = symbolizer_fault(names->symbolizer);
	if (!fault || names->fault_is_noted)
		return;
	names->fault_is_noted = true;
	g_autofree char *file = g_path_get_basename(module->path);
	g_autofree char *key = g_strconcat(PROPERTY_LIMITATION "debug.", file, NULL);
	trace_writer_set_property(frames->writer, key, "Lines or inlined functions of %s are missing, because %s.",
	                          file, fault);
}

static FrameId intern_generated(FrameWriter *frames, const CodeModule *module, ModuleNames *names, uint64_t address)
{
	if (names->map_epoch != frames->epoch) {
		names->map_epoch = frames->epoch;
		names->map = names->map ? names->map : open_perf_map(module);
		if (names->map)
			perf_map_refresh(names->map);
	}
	frames->lacks_perf_map |= !names->map;
	uint64_t start = address, size = 0;
	const char *name = names->map ? perf_map_find(names->map, address, &start, &size) : NULL;
	if (name && perf_map_is_doubtful(names->map, address))
		note_reused_address(frames, name);
	name = name ? name : module->path;

	/* A JIT reuses addresses. A frame is known by module and address, so new code needs a new module. */
	StringId name_id = trace_writer_string(frames->writer, *name ? name : module->path);
	if (id_table_intern(&frames->generated_names, names->id, address, name_id) != name_id) {
		names->id = define_module(frames, module);
		id_table_set(&frames->generated_names, names->id, address, name_id);
	}
	FrameId known = trace_writer_find_frame(frames->writer, names->id, address);
	if (known)
		return known;
	g_autoptr(GStringChunk) strings = g_string_chunk_new(64);
	SourceLocation location = runtimes_split_name(name, strings);
	return trace_writer_add_frame(frames->writer, names->id, address, &(SourceInfo){ start, size, &location, 1 },
	                              0);
}

static SourceLocation *as_system_code(const SourceInfo *source)
{
	SourceLocation *locations = g_memdup2(source->locations, source->location_count * sizeof *locations);
	for (uint32_t i = 0; i < source->location_count; i++)
		locations[i].is_system = true;
	return locations;
}

FrameId frames_intern(FrameWriter *frames, const CodeModule *module, uint64_t address)
{
	ModuleNames *names = names_of(frames, module);
	if (module->kind == MODULE_MANAGED) {
		const ManagedFrame *managed = managed_frame(address);
		return trace_writer_add_frame(frames->writer, names->id, managed->address, &managed->source, 0);
	}
	if (module->kind == MODULE_GENERATED)
		return intern_generated(frames, module, names, address);
	FrameId frame = trace_writer_find_frame(frames->writer, names->id, address);
	if (frame > frames->last_carried || (frame && id_table_find(&frames->atomics, names->id, address)))
		return frame;
	if (names->symbolizer) {
		SourceInfo source = symbolizer_describe(names->symbolizer, address);
		g_autofree SourceLocation *plumbing = NULL;
		if (module->runtime && runtime_build_is_plumbing(module->runtime))
			source.locations = plumbing = as_system_code(&source);
		note_debug_fault(frames, module, names);
		code_notes_seen(frames->code, names->id, module->binary, names->symbolizer, &source);
		FrameFlags flags = idiom_is_at_pause(address, binary_peek, module->binary) ? FRAME_SPINS : 0;
		int distance = source.function_size
		                       ? atomic_distance(address, source.function_start, binary_peek, module->binary)
		                       : ATOMIC_NONE;
		flags |= distance != ATOMIC_NONE ? FRAME_ATOMIC : 0;
		if (distance != ATOMIC_NONE || frame)
			id_table_set(&frames->atomics, names->id, address, distance + 2);
		return trace_writer_add_frame(frames->writer, names->id, address, &source, flags);
	}
	g_autofree char *file = g_path_get_basename(module->path);
	g_autofree char *name = g_strdup_printf("%s+0x%" PRIx64, file, address);
	return add_named_frame(frames, names->id, address, name, address, 0);
}

int frames_atomic_distance(FrameWriter *frames, const UnwoundFrame *frame)
{
	uint32_t found = id_table_find(&frames->atomics, frames_module(frames, frame->module), frame->elf_address);
	return found ? (int)found - 2 : ATOMIC_NONE;
}

StackId frames_add_user(FrameWriter *frames, StackId outer, const UnwoundFrame *unwound, uint32_t count)
{
	for (const UnwoundFrame *frame = unwound + count; frame-- > unwound;)
		outer = trace_writer_stack(frames->writer, outer,
		                           frames_intern(frames, frame->module, frame->elf_address));
	return outer;
}

void frames_note_sample(FrameWriter *frames, const UnwoundFrame *unwound, uint32_t count)
{
	const CodeModule *module = unwound->module, *caller = count > 1 ? unwound[1].module : NULL;
	const ModuleNames *names = names_of(frames, module);
	bool is_entry = module->binary && code_notes_sampled(frames->code, names->id, module->binary, names->symbolizer,
	                                                     unwound->elf_address);
	if (is_entry && caller && caller->binary) {
		names = names_of(frames, caller);
		code_notes_called_from(frames->code, names->id, caller->binary, names->symbolizer,
		                       unwound[1].elf_address);
	}
}

void frames_finish(FrameWriter *frames)
{
	write_runtime_caveats(frames);
	code_notes_finish(frames->code);
}

void frames_renew(FrameWriter *frames, TraceCopier *copier)
{
	/* Generated code may have changed, and so starts afresh. */
	for (guint i = 0; i < frames->modules->len; i++) {
		ModuleNames *names = &g_array_index(frames->modules, ModuleNames, i);
		names->id = names->id && names->module->kind != MODULE_GENERATED ? copier_module(copier, names->id) : 0;
	}
	frames->kernel = copier_module(copier, frames->kernel);
	frames->last_carried = trace_writer_frame_count(frames->writer);
	id_table_clear(&frames->generated_names);
	id_table_clear(&frames->atomics);
	code_notes_free(frames->code);
	frames->code = code_notes_new(frames->writer);
}

/* Addresses are stored as offsets, so that a shared trace does not give away where the kernel lies. */
static FrameId intern_kernel(FrameWriter *frames, uint64_t address, uint64_t base)
{
	FrameId frame = trace_writer_find_frame(frames->writer, frames->kernel, address - base);
	if (frame)
		return frame;
	uint64_t start = address;
	const char *name = base ? kernel_symbols_find(frames->kernel_symbols, address, &start) : NULL;
	if (name && (g_str_has_prefix(name, "__traceiter_") || g_str_has_prefix(name, "__bpf_trace_") ||
	             g_str_has_prefix(name, "bpf_trace_run")))
		id_table_set(&frames->hook_addresses, 0, address, 1);
	return add_named_frame(frames, frames->kernel, address - base, name ? name : "[kernel]", start - base, 0);
}

StackId frames_add_kernel(FrameWriter *frames, StackId outer, const uint64_t *addresses, uint32_t count,
                          bool leaf_is_exact)
{
	if (!count)
		return outer;
	if (!frames->kernel)
		frames->kernel = trace_writer_add_module(frames->writer, MODULE_KERNEL, "[kernel]", NULL, 0);
	uint64_t base = frames->kernel_symbols ? kernel_symbols_base(frames->kernel_symbols) : 0;
	if (!base)
		return trace_writer_stack(frames->writer, outer, intern_kernel(frames, 0, 0));

	for (uint32_t i = count; i--;) {
		uint64_t address = addresses[i] - (i || !leaf_is_exact);
		FrameId frame = intern_kernel(frames, address, base);
		/* What lies beyond is the recorder's. A sample there is its cost, and keeps one frame to say so. */
		if (id_table_find(&frames->hook_addresses, 0, address))
			return leaf_is_exact ? trace_writer_stack(frames->writer, outer, frame) : outer;
		outer = trace_writer_stack(frames->writer, outer, frame);
	}
	return outer;
}
