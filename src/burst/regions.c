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

struct Regions {
	pid_t tid;
	BurstModules *modules;
	TaskMaps maps;
	GArray *regions;
};

static void clear_region(gpointer data)
{
	CodeRegion *region = data;
	g_clear_pointer(&region->excluded, g_array_unref);
}

static GArray *new_region_list(void)
{
	GArray *regions = g_array_new(false, false, sizeof(CodeRegion));
	g_array_set_clear_func(regions, clear_region);
	return regions;
}

Regions *regions_new(BurstModules *modules)
{
	Regions *map = g_new(Regions, 1);
	*map = (Regions){
		.modules = modules,
		.maps = task_maps_new(),
		.regions = new_region_list(),
	};
	return map;
}

void regions_free(Regions *map)
{
	task_maps_clear(&map->maps);
	g_array_unref(map->regions);
	g_free(map);
}

static bool is_same_file(const MapsLine *a, const MapsLine *b)
{
	return a->inode == b->inode && a->device == b->device;
}

static CodeRegion *find_region(const GArray *regions, uint64_t address)
{
	size_t low = 0, high = regions->len;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		CodeRegion *region = &g_array_index(regions, CodeRegion, middle);
		if (address < region->mapping.start)
			high = middle;
		else if (address >= region->mapping.end)
			low = middle + 1;
		else
			return region;
	}
	return NULL;
}

/* Returns whether every region that was in use is still there. */
static bool rebuild_regions(Regions *map)
{
	g_autoptr(GArray) old_regions = map->regions;
	map->regions = new_region_list();
	for (guint i = 0; i < map->maps.lines->len; i++) {
		const MapsLine *line = &g_array_index(map->maps.lines, MapsLine, i);
		if (strcmp(line->permissions, "r-xp") != 0 || (line->inode == 0 && strcmp(line->path, "[vdso]") != 0))
			continue;
		CodeRegion region = { 0 };
		CodeRegion *old = find_region(old_regions, line->start);
		if (old && old->module && is_same_file(&old->mapping, line) && old->mapping.start == line->start &&
		    old->mapping.end == line->end && old->mapping.file_offset == line->file_offset) {
			region = *old;
			old->module = NULL;
			old->excluded = NULL;
		}
		region.mapping = *line;
		g_array_append_val(map->regions, region);
	}
	for (guint i = 0; i < old_regions->len; i++)
		if (g_array_index(old_regions, CodeRegion, i).module)
			return false;
	return true;
}

static bool is_excluded(const CodeRegion *region, uint64_t address)
{
	return !code_region_clip(region, address, &(AddressRange){ address, address + 1 });
}

/*
 * A patch, a text relocation or a breakpoint leaves the permissions as they were, but gives the process its own copy
 * of the page. Returns whether there are new ones.
 */
static bool exclude_written_pages(CodeRegion *region, int pagemap_fd)
{
	if (region->mapping.inode == 0) /* The vDSO holds our own stub. */
		return false;
	g_autoptr(GArray) written = g_array_new(false, false, sizeof(AddressRange));
	if (!task_find_written_pages(pagemap_fd, &region->mapping, written))
		g_array_append_val(written, ((AddressRange){ region->mapping.start, region->mapping.end }));
	bool found = false;
	for (guint i = 0; i < written->len; i++) {
		const AddressRange *range = &g_array_index(written, AddressRange, i);
		bool is_new = false;
		for (uint64_t page = range->start; page < range->end && !is_new; page += PAGE_BYTES)
			is_new = !is_excluded(region, page) || !is_excluded(region, page + PAGE_BYTES - 1);
		if (is_new)
			g_array_append_val(region->excluded, *range);
		found |= is_new;
	}
	return found;
}

RegionsChange regions_refresh(Regions *map, pid_t tid)
{
	map->tid = tid;
	if (!task_maps_read(&map->maps, tid))
		return REGIONS_UNREADABLE;
	int pagemap_fd = task_open_page_map(tid);
	if (pagemap_fd < 0)
		return REGIONS_UNREADABLE;

	bool is_stale = !rebuild_regions(map);
	for (guint i = 0; i < map->regions->len; i++) {
		CodeRegion *region = &g_array_index(map->regions, CodeRegion, i);
		if (region->module)
			is_stale |= exclude_written_pages(region, pagemap_fd);
	}
	close(pagemap_fd);
	return is_stale ? REGIONS_STALE : REGIONS_SAME;
}

static size_t read_memory(const Regions *map, uint64_t address, void *out, size_t size)
{
	ssize_t got = process_vm_readv(map->tid, &(struct iovec){ out, size }, 1,
	                               &(struct iovec){ (void *)address, size }, 1, 0);
	return MAX(got, 0);
}

static bool describes_section(const struct rseq_cs *section, const MapsLine *code)
{
	uint64_t size = code->end - code->start;
	return section->version == 0 && section->flags < 8 && section->start_ip - code->start < size &&
	       section->abort_ip - code->start < size && section->post_commit_offset - 1 < RSEQ_MAX_SIZE &&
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
static void exclude_rseq_sections(const Regions *map, CodeRegion *region, const MapsLine *data)
{
	struct rseq_cs sections[1024];
	for (uint64_t at = data->start; at < data->end; at += sizeof sections) {
		size_t count = read_memory(map, at, sections, MIN(sizeof sections, data->end - at)) / sizeof *sections;
		for (const struct rseq_cs *section = sections; section < sections + count; section++) {
			if (!describes_section(section, &region->mapping) || !has_signature(region, section))
				continue;
			AddressRange range = { section->start_ip - RSEQ_LEAD_IN,
				               section->start_ip + section->post_commit_offset };
			g_array_append_val(region->excluded, range);
		}
	}
}

/* Without a build id, the position of the section headers tells most files apart. */
static void find_guard(CodeRegion *region, const MapsLine *header)
{
	static const uint8_t note_end[] = { NT_GNU_BUILD_ID, 0, 0, 0, 'G', 'N', 'U', 0 };
	uint8_t page[PAGE_BYTES];
	size_t size = binary_read(region->module->binary, header->start - region->load_bias, page, sizeof page);
	const uint8_t *note = memmem(page, size, note_end, sizeof note_end);
	size_t offset = note ? note - page + sizeof note_end : offsetof(Elf64_Ehdr, e_shoff);
	if (offset + sizeof region->guard_value <= size) {
		region->guard_address = header->start + offset;
		memcpy(&region->guard_value, page + offset, sizeof region->guard_value);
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

static void open_region(Regions *map, CodeRegion *region)
{
	const MapsLine *code = &region->mapping;
	region->is_opened = true;
	BurstModule *module = burst_modules_open(map->modules, map->tid, code);
	uint64_t shift;
	if (!module || !binary_mapping_shift(module->binary, code->file_offset, code->end - code->start, &shift))
		return;
	region->module = module;
	region->load_bias = code->start - code->file_offset - shift;
	region->excluded = g_array_new(false, false, sizeof(AddressRange));

	int pagemap_fd = task_open_page_map(map->tid);
	exclude_written_pages(region, pagemap_fd);
	if (pagemap_fd >= 0)
		close(pagemap_fd);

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
	if (header && !module->is_program && !g_str_has_suffix(code->path, "/libc.so.6"))
		find_guard(region, header);
}

CodeRegion *regions_open(Regions *map, uint64_t address)
{
	CodeRegion *region = find_region(map->regions, address);
	if (region && !region->is_opened)
		open_region(map, region);
	return regions_find(map, address);
}

CodeRegion *regions_find(const Regions *map, uint64_t address)
{
	CodeRegion *region = find_region(map->regions, address);
	return region && region->module ? region : NULL;
}

bool code_region_clip(const CodeRegion *region, uint64_t address, AddressRange *range)
{
	range->start = MAX(range->start, region->mapping.start);
	range->end = MIN(range->end, region->mapping.end);
	for (guint i = 0; i < region->excluded->len; i++) {
		const AddressRange *excluded = &g_array_index(region->excluded, AddressRange, i);
		if (excluded->end <= address)
			range->start = MAX(range->start, excluded->end);
		else if (excluded->start > address)
			range->end = MIN(range->end, excluded->start);
		else
			return false;
	}
	return true;
}

bool regions_overlaps(const Regions *map, AddressRange range)
{
	for (guint i = 0; i < map->regions->len; i++) {
		const MapsLine *code = &g_array_index(map->regions, CodeRegion, i).mapping;
		if (range.start < code->end && code->start < range.end)
			return true;
	}
	return false;
}

const TaskMaps *regions_maps(const Regions *map)
{
	return &map->maps;
}
