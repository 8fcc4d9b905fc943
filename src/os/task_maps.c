#include "os/task_maps.h"

#include "os/open_regular.h"
#include "os/task_files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	PAGE_BYTES = 4096
};

TaskMaps task_maps_new(void)
{
	return (TaskMaps){ g_string_new(NULL), g_array_new(false, false, sizeof(MapsLine)) };
}

void task_maps_clear(TaskMaps *maps)
{
	g_string_free(maps->text, true);
	g_array_unref(maps->lines);
}

/* The kernel writes: start-end permissions offset major:minor inode path */
static MapsLine parse_line(char *at)
{
	MapsLine line = { .start = strtoull(at, &at, 16) };
	line.end = strtoull(at + 1, &at, 16);
	memcpy(line.permissions, at + 1, 4);
	line.file_offset = strtoull(at + 5, &at, 16);
	line.device = strtoull(at, &at, 16) << 32;
	line.device |= strtoull(at + 1, &at, 16);
	line.inode = strtoull(at, &at, 10);
	line.path = at + strspn(at, " ");
	return line;
}

bool task_maps_read(TaskMaps *maps, pid_t tid)
{
	g_array_set_size(maps->lines, 0);
	if (!task_read(tid, tid, "maps", maps->text))
		return false;
	for (char *rest = maps->text->str, *text; (text = strsep(&rest, "\n")) && *text;) {
		MapsLine line = parse_line(text);
		g_array_append_val(maps->lines, line);
	}
	return maps->lines->len > 0;
}

const MapsLine *task_maps_named(const TaskMaps *maps, const char *name)
{
	for (guint i = maps->lines->len; i-- > 0;)
		if (strcmp(g_array_index(maps->lines, MapsLine, i).path, name) == 0)
			return &g_array_index(maps->lines, MapsLine, i);
	return NULL;
}

bool task_maps_are_free(const TaskMaps *maps, AddressRange range)
{
	for (guint i = 0; i < maps->lines->len; i++) {
		const MapsLine *line = &g_array_index(maps->lines, MapsLine, i);
		if (range.start < line->end && line->start < range.end)
			return false;
	}
	return true;
}

uint64_t task_maps_find_gap(const TaskMaps *maps, uint64_t size, uint64_t alignment)
{
	/* The gap under the stack is for its growth. */
	const MapsLine *stack = task_maps_named(maps, "[stack]");
	for (const MapsLine *line = stack ? stack - 1 : NULL; line && line > (MapsLine *)maps->lines->data; line--) {
		uint64_t start = (line->start - size) / alignment * alignment;
		if (line->start > size && start >= line[-1].end)
			return start;
	}
	return 0;
}

int task_open_mapped_file(pid_t tid, const MapsLine *mapping)
{
	g_autofree char *link =
		g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, mapping->start, mapping->end);
	int fd = open_regular_file(-1, link);
	/* Another thread may have replaced the mapping by now. */
	struct stat file;
	if (fd < 0 || (fstat(fd, &file) == 0 && file.st_ino == mapping->inode))
		return fd;
	close(fd);
	return -1;
}

int task_open_page_map(pid_t tid)
{
	return task_open(tid, tid, "pagemap", O_RDONLY);
}

bool task_find_written_pages(int page_map_fd, const MapsLine *mapping, GArray *ranges)
{
	const uint64_t present_or_swapped = UINT64_C(3) << 62, file_page = UINT64_C(1) << 61;
	size_t count = (mapping->end - mapping->start) / PAGE_BYTES;
	g_autofree uint64_t *pages = g_new(uint64_t, count);
	ssize_t size = count * sizeof *pages;
	if (pread(page_map_fd, pages, size, mapping->start / PAGE_BYTES * sizeof *pages) != size)
		return false;
	for (size_t i = 0; i < count; i++) {
		if (!(pages[i] & present_or_swapped) || (pages[i] & file_page))
			continue;
		AddressRange page = { mapping->start + i * PAGE_BYTES, mapping->start + (i + 1) * PAGE_BYTES };
		AddressRange *last = ranges->len ? &g_array_index(ranges, AddressRange, ranges->len - 1) : NULL;
		if (last && last->end == page.start)
			last->end = page.end;
		else
			g_array_append_val(ranges, page);
	}
	return true;
}
