/*
 * The executable mappings of every process, over time. Feed changes in order of time from one thread. Between changes,
 * any number of threads may look things up, for any time since the last address_spaces_forget().
 */
#pragma once

#include "capture/code/modules.h"
#include "unwind/unwinder.h"

typedef struct AddressSpaces AddressSpaces;
typedef struct AddressSpace AddressSpace;

/* Told of each mapping that a process gains, by mmap or by fork. The region's `module` is a CodeModule. */
typedef void (*MappingWatcher)(int32_t pid, const CodeRegion *region, void *data);

AddressSpaces *address_spaces_new(Modules *modules);
void address_spaces_free(AddressSpaces *spaces);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AddressSpaces, address_spaces_free)

void address_spaces_watch(AddressSpaces *spaces, MappingWatcher watcher, void *data);

/* The first file that a process maps, at first or after an exec, is taken as its program. */
void address_spaces_map(AddressSpaces *spaces, int32_t pid, const MappedFile *file, int64_t time_ns);
void address_spaces_fork(AddressSpaces *spaces, int32_t parent, int32_t child, int64_t time_ns);
void address_spaces_exec(AddressSpaces *spaces, int32_t pid, int64_t time_ns);

/* Adds what /proc shows of a live process and we do not know yet. False if that cannot be read. */
bool address_spaces_read_live(AddressSpaces *spaces, int32_t pid, int64_t time_ns);

/* Drops replaced mappings, and live processes that have gone. */
void address_spaces_forget(AddressSpaces *spaces, int64_t now_ns);

/* The processes (int32_t), some of which may have gone in the last seconds. */
GArray *address_spaces_pids(const AddressSpaces *spaces);

/* One process at one moment. */
typedef struct {
	const AddressSpace *space;
	int64_t time_ns;
} AddressView;

AddressView address_spaces_view(const AddressSpaces *spaces, int32_t pid, int64_t time_ns);

/* The managed runtime that the process has, or NULL. */
RuntimeProcess *address_view_runtime(const AddressView *view);

/* A FindRegion, whose data is an AddressView. */
const CodeRegion *address_view_find(uint64_t address, void *view);

/* The module whose data an address may be in, which is the one whose code lies next below it. NULL if there is none. */
const CodeModule *address_view_find_data(const AddressView *view, uint64_t address, uint64_t *elf_address);
