#include "burst/regions.h"

#include "burst/translator/thread_state.h"

#include <elf.h>
#include <linux/rseq.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
	PAGE_BYTES = 4096,
	/* Generous bounds: critical sections are a few instructions long, and follow the store that announces them. */
	RSEQ_MAX_SIZE = 4096,
	RSEQ_LEAD_IN = 64,
};

Regions regions_new(BurstModules *modules)
{
	return (Regions){ .modules = modules,
		          .maps = task_maps_new(),
		          .regions = g_array_new(false, false, sizeof(CodeRegion)) };
}

void regions_clear(Regions *map)
{
	task_maps_clear(&map->maps);
	g_array_unref(map->regions);
}

static bool is_same_file(const MapsLine *a, const MapsLine *b)
{
	return a->inode == b->inode && a->device == b->device;
}

static bool is_plain_code(const MapsLine *line)
{
	return strcmp(line->permissions, "r-xp") == 0 && (line->inode || strcmp(line->path, "[vdso]") == 0);
}

static bool find_load_bias(const BurstModule *module, const MapsLine *code, uint64_t *load_bias)
{
	uint64_t shift;
	if (!binary_mapping_shift(module->binary, code->file_offset, code->end - code->start, &shift))
		return false;
	*load_bias = code->start - code->file_offset - shift;
	return code->start - *load_bias < code->end - *load_bias && code->end - *load_bias < MODULE_MAX_ADDRESS;
}

static void exclude(Regions *map, BurstModule *module, uint64_t start, uint64_t end)
{
	if (start < end && burst_module_exclude(module, (AddressRange){ start, end }))
		burst_modules_revise(map->modules);
}

/* A patch, a text relocation or a breakpoint leaves the permissions as they were, but gives the process its own page.
 */
static void exclude_written_pages(Regions *map, const CodeRegion *region, const MapsLine *code, int page_map_fd)
{
	if (code->inode == 0) /* The vDSO holds our own stub. */
		return;
	g_autoptr(GArray) written = g_array_new(false, false, sizeof(AddressRange));
	map->is_readable &= task_find_written_pages(page_map_fd, code, written);
	for (guint i = 0; i < written->len; i++) {
		const AddressRange *range = &g_array_index(written, AddressRange, i);
		exclude(map, region->module, range->start - region->load_bias, range->end - region->load_bias);
	}
}

/* A second copy of a module in one process runs natively. */
static CodeRegion *add_region(Regions *map, BurstModule *module, uint64_t load_bias)
{
	for (guint i = 0; i < map->regions->len; i++) {
		CodeRegion *known = &g_array_index(map->regions, CodeRegion, i);
		if (known->module == module)
			return known->load_bias == load_bias ? known : NULL;
	}
	g_array_append_val(map->regions, ((CodeRegion){ module, load_bias, 0 }));
	return &g_array_index(map->regions, CodeRegion, map->regions->len - 1);
}

static void add_code(Regions *map, const MapsLine *code, int page_map_fd)
{
	BurstModule *module = burst_modules_find(map->modules, code);
	uint64_t load_bias;
	CodeRegion *region =
		module && find_load_bias(module, code, &load_bias) ? add_region(map, module, load_bias) : NULL;
	if (!region)
		return;
	AddressRange range = { code->start - load_bias, code->end - load_bias };
	module->code = module->code.end ? (AddressRange){ MIN(module->code.start, range.start),
		                                          MAX(module->code.end, range.end) }
	                                : range;
	exclude(map, module, MAX(region->checked, module->code.start), range.start);
	exclude_written_pages(map, region, code, page_map_fd);
	region->checked = range.end;
}

bool regions_refresh(Regions *map, pid_t tid)
{
	map->tid = tid;
	g_array_set_size(map->regions, 0);
	int page_map_fd = task_maps_read(&map->maps, tid) ? task_open_page_map(tid) : -1;
	if (page_map_fd < 0)
		return false;
	map->is_readable = true;
	for (guint i = 0; i < map->maps.lines->len; i++)
		if (is_plain_code(&g_array_index(map->maps.lines, MapsLine, i)))
			add_code(map, &g_array_index(map->maps.lines, MapsLine, i), page_map_fd);
	close(page_map_fd);
	for (guint i = 0; map->is_readable && i < map->regions->len; i++) {
		const CodeRegion *region = &g_array_index(map->regions, CodeRegion, i);
		exclude(map, region->module, region->checked, region->module->code.end);
	}
	return map->is_readable;
}

static size_t read_memory(const Regions *map, uint64_t address, void *out, size_t size)
{
	ssize_t got = process_vm_readv(map->tid, &(struct iovec){ out, size }, 1,
	                               &(struct iovec){ (void *)address, size }, 1, 0);
	return MAX(got, 0);
}

static bool describes_section(const struct rseq_cs *section, const CodeRegion *region)
{
	uint64_t start = region->module->code.start + region->load_bias;
	uint64_t size = region->module->code.end - region->module->code.start;
	return section->version == 0 && section->flags < 8 && section->start_ip - start < size &&
	       section->abort_ip - start < size && section->post_commit_offset - 1 < RSEQ_MAX_SIZE &&
	       section->abort_ip - section->start_ip >= section->post_commit_offset;
}

/* An abort handler follows a signature, which the instruction set's convention fixes. */
static bool has_signature(const CodeRegion *region, const struct rseq_cs *section)
{
	uint32_t signature = 0;
	binary_read(region->module->binary, section->abort_ip - sizeof signature - region->load_bias, &signature,
	            sizeof signature);
	return signature == RSEQ_SIGNATURE;
}

/* Descriptors are sought in the module's data, as nothing obliges it to keep them in a section of a known name. */
static void exclude_rseq_sections(const Regions *map, const CodeRegion *region, const MapsLine *data)
{
	struct rseq_cs sections[1024];
	for (uint64_t at = data->start; at < data->end; at += sizeof sections) {
		size_t count = read_memory(map, at, sections, MIN(sizeof sections, data->end - at)) / sizeof *sections;
		for (const struct rseq_cs *section = sections; section < sections + count; section++) {
			if (!describes_section(section, region) || !has_signature(region, section))
				continue;
			uint64_t start = section->start_ip - region->load_bias;
			burst_module_exclude(region->module, (AddressRange){ start - MIN(start, RSEQ_LEAD_IN),
			                                                     start + section->post_commit_offset });
		}
	}
}

/* Without a build id, the position of the section headers tells most files apart. */
static void find_guard(const CodeRegion *region, const MapsLine *header)
{
	static const uint8_t note_end[] = { NT_GNU_BUILD_ID, 0, 0, 0, 'G', 'N', 'U', 0 };
	uint8_t page[PAGE_BYTES];
	size_t size = binary_read(region->module->binary, header->start - region->load_bias, page, sizeof page);
	const uint8_t *note = memmem(page, size, note_end, sizeof note_end);
	size_t offset = note ? note - page + sizeof note_end : offsetof(Elf64_Ehdr, e_shoff);
	if (offset + sizeof region->module->guard_value <= size) {
		region->module->guard_address = header->start + offset - region->load_bias;
		memcpy(&region->module->guard_value, page + offset, sizeof region->module->guard_value);
	}
}

/* Data that is writable, or was until it had been relocated. */
static bool is_data(const Regions *map, const MapsLine *line)
{
	const MapsLine *next = line + 1;
	return line->permissions[1] == 'w' ||
	       (line->permissions[2] != 'x' && next < &g_array_index(map->maps.lines, MapsLine, map->maps.lines->len) &&
	        is_same_file(line, next) && next->permissions[1] == 'w');
}

static void inspect_module(const Regions *map, const CodeRegion *region, const MapsLine *code)
{
	const MapsLine *header = NULL;
	for (guint i = 0; code->inode && i < map->maps.lines->len; i++) {
		const MapsLine *line = &g_array_index(map->maps.lines, MapsLine, i);
		if (!is_same_file(line, code) || line->permissions[0] != 'r')
			continue;
		if (line->file_offset == 0 && line->start <= code->start)
			header = line;
		if (is_data(map, line))
			exclude_rseq_sections(map, region, line);
	}
	if (header && !region->module->is_program && !g_str_has_suffix(code->path, "/libc.so.6"))
		find_guard(region, header);
}

static const MapsLine *find_code(const Regions *map, uint64_t address)
{
	for (guint i = 0; i < map->maps.lines->len; i++) {
		const MapsLine *line = &g_array_index(map->maps.lines, MapsLine, i);
		if (address >= line->start && address < line->end)
			return is_plain_code(line) ? line : NULL;
	}
	return NULL;
}

bool regions_open(Regions *map, uint64_t address)
{
	const MapsLine *code = find_code(map, address);
	if (!code || burst_modules_find(map->modules, code) || !burst_modules_open(map->modules, map->tid, code))
		return false;
	const CodeRegion *region = regions_refresh(map, map->tid) ? regions_find(map, address) : NULL;
	code = find_code(map, address);
	if (region && code)
		inspect_module(map, region, code);
	return true;
}

static AddressRange run_time_range(const CodeRegion *region)
{
	return (AddressRange){ region->module->code.start + region->load_bias,
		               region->module->code.end + region->load_bias };
}

static const CodeRegion *first_overlap(const Regions *map, AddressRange range)
{
	for (guint i = 0; i < map->regions->len; i++) {
		const CodeRegion *region = &g_array_index(map->regions, CodeRegion, i);
		if (range.start < run_time_range(region).end && run_time_range(region).start < range.end)
			return region;
	}
	return NULL;
}

const CodeRegion *regions_find(const Regions *map, uint64_t address)
{
	return first_overlap(map, (AddressRange){ address, address + 1 });
}

bool regions_overlap(const Regions *map, AddressRange range)
{
	return first_overlap(map, range) != NULL;
}
