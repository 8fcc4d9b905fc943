/* Memory for a code cache, mapped both in a traced process and in ours. */
#pragma once

#include "burst/regions.h"
#include "burst/tracee.h"

/* All zeroes is none. */
typedef struct {
	uint64_t base; /* In the target. */
	uint64_t inode;
	void *view;
	unsigned steps_done;
	uint32_t huge_pages;
} SharedMemory;

/*
 * Has a thread that is stopped in user mode make the system calls. If a signal stops it first, this returns false
 * without an error, and the next call goes on from there. Either way the thread keeps its registers.
 */
bool shared_memory_install(SharedMemory *memory, Tracee *tracee, Regions *map, GError **error);

bool shared_memory_is_ready(const SharedMemory *memory);

/* False after an exec, or if the process has unmapped it. */
bool shared_memory_is_mapped(const SharedMemory *memory, const Regions *map);

/* Asks for these to be huge pages, one bit for each. That spares bursts their page faults and most misses of the TLB.
 */
void shared_memory_merge_pages(SharedMemory *memory, uint32_t pages);

/* Unmaps it from the process. */
void shared_memory_remove(SharedMemory *memory, Tracee *tracee, Regions *map);

/* Frees the pages, even if the process still maps them, and resets `memory`. No thread may be running in them. */
void shared_memory_clear(SharedMemory *memory);
