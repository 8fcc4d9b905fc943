#include "import/perf/kernel.h"

#include "base/units.h"

#include <inttypes.h>

#define KERNEL_NAME "[kernel]"

typedef struct {
	PerfMapping mapping;
	bool is_image;
	ModuleId module;
	bool is_running;
	IdTable tracing_frames;
} Region;

static int compare_starts(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void free_region(void *data)
{
	id_table_clear(&((Region *)data)->tracing_frames);
	g_free(data);
}

PerfKernel perf_kernel_begin(TraceWriter *writer, const PerfMachine *machine)
{
	return (PerfKernel){ writer, machine, .regions = g_tree_new_full(compare_starts, NULL, NULL, free_region) };
}

void perf_kernel_clear(PerfKernel *kernel)
{
	g_tree_unref(kernel->regions);
	g_clear_pointer(&kernel->symbols, kernel_symbols_free);
}

void perf_kernel_map(PerfKernel *kernel, const PerfMapping *mapping)
{
	Region *region = g_new0(Region, 1);
	region->mapping = *mapping;
	region->is_image = g_str_has_prefix(mapping->path, "[kernel.kallsyms]");
	/* An older perf stretches the image over all addresses. The offset is where its text really starts. */
	uint64_t skipped = mapping->file_offset - mapping->start;
	if (region->is_image && skipped < mapping->size) {
		region->mapping.start += skipped;
		region->mapping.size -= skipped;
	}
	g_tree_replace(kernel->regions, &region->mapping.start, region);
}

static Region *find_region(const PerfKernel *kernel, uint64_t address)
{
	GTreeNode *after = g_tree_upper_bound(kernel->regions, &address);
	GTreeNode *node = after ? g_tree_node_previous(after) : g_tree_node_last(kernel->regions);
	Region *region = node ? g_tree_node_value(node) : NULL;
	return region && region->mapping.start && address - region->mapping.start < region->mapping.size ? region
	                                                                                                 : NULL;
}

/* Modules move when they are loaded again, so only the image is named. */
static void open_region(PerfKernel *kernel, Region *region)
{
	const PerfMapping *mapping = &region->mapping;
	region->module = trace_writer_add_module(kernel->writer, MODULE_KERNEL,
	                                         region->is_image ? KERNEL_NAME : mapping->path, mapping->build_id, 0);
	if (!region->is_image || !perf_machine_has_kernel(kernel->machine, mapping, mapping->file_offset))
		return;
	if (!kernel->symbols)
		kernel->symbols = kernel_symbols_load("/proc/kallsyms");
	uint64_t base = kernel_symbols_base(kernel->symbols);
	region->is_running = base && perf_machine_has_kernel(kernel->machine, mapping, base);
}

static FrameId add_frame(PerfKernel *kernel, const KernelPlace *place, const char *name, uint64_t start)
{
	SourceInfo source = { start, 0, &(SourceLocation){ .function = name }, 1 };
	return trace_writer_add_frame(kernel->writer, place->module, place->address, &source, 0);
}

static FrameId describe(PerfKernel *kernel, Region *region, const KernelPlace *place)
{
	uint64_t base = region->is_running ? kernel_symbols_base(kernel->symbols) : 0, start = 0;
	const char *name = base ? kernel_symbols_find(kernel->symbols, base + place->address, &start) : NULL;
	if (name) {
		if (g_str_has_prefix(name, "perf_trace_") || g_str_has_prefix(name, "__traceiter_"))
			id_table_set(&region->tracing_frames, 0, place->address, true);
		return add_frame(kernel, place, name, start - base);
	}
	kernel->has_unnamed_frames |= region->is_image;
	g_autofree char *file = g_path_get_basename(region->is_image ? "kernel" : region->mapping.path);
	g_autofree char *label = g_strdup_printf("%s+0x%" PRIx64, file, place->address);
	return add_frame(kernel, place, label, place->address);
}

KernelPlace perf_kernel_locate(PerfKernel *kernel, uint64_t address)
{
	Region *region = find_region(kernel, address);
	if (!region) {
		if (!kernel->elsewhere)
			kernel->elsewhere =
				trace_writer_add_module(kernel->writer, MODULE_KERNEL, KERNEL_NAME, NULL, 0);
		KernelPlace place = { .module = kernel->elsewhere };
		place.frame = add_frame(kernel, &place, KERNEL_NAME, 0);
		return place;
	}
	if (!region->module)
		open_region(kernel, region);
	KernelPlace place = { .module = region->module, .address = address - region->mapping.start };
	place.frame = trace_writer_find_frame(kernel->writer, place.module, place.address)
	                      ?: describe(kernel, region, &place);
	place.is_tracing = id_table_find(&region->tracing_frames, 0, place.address);
	return place;
}
