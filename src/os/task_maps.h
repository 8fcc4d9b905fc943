/* What /proc says of a process's memory, read through any of its living threads. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
	uint64_t start;
	uint64_t end;
} AddressRange;

typedef struct {
	uint64_t start;
	uint64_t end;
	uint64_t file_offset;
	uint64_t device;
	uint64_t inode; /* 0 if there is no file. */
	char permissions[5];
	const char *path; /* Or a name such as "[vdso]", or "". */
} MapsLine;

typedef struct {
	GString *text; /* What the paths point into. */
	GArray *lines; /* MapsLine, by address. */
} TaskMaps;

TaskMaps task_maps_new(void);
void task_maps_clear(TaskMaps *maps);

/* On failure there are no lines. */
bool task_maps_read(TaskMaps *maps, pid_t tid);

/* NULL if there is none. */
const MapsLine *task_maps_named(const TaskMaps *maps, const char *name);

bool task_maps_are_free(const TaskMaps *maps, AddressRange range);

/* The highest aligned place of this size that is free, below the libraries. 0 if there is none. */
uint64_t task_maps_find_gap(const TaskMaps *maps, uint64_t size, uint64_t alignment);

/* A read-only descriptor of the very file that is mapped, or -1. */
int task_open_mapped_file(pid_t tid, const MapsLine *mapping);

/* A descriptor for task_find_written_pages(), or -1. */
int task_open_page_map(pid_t tid);

/* Appends to `ranges` (AddressRange) the pages of a private file mapping that the process has its own copies of. */
bool task_find_written_pages(int page_map_fd, const MapsLine *mapping, GArray *ranges);
