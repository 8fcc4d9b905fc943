/*
 * Memory for a code cache, which we keep mapped and lend to one process at a time.
 *
 * It is System V memory, which a process can map by number. A file would for a moment take a descriptor that another of
 * its threads may be counting on.
 */
#pragma once

#include "burst/tracer/injection.h"

/* Processes that can map the same memory, and that can do no more to each other through it than they could anyway. */
typedef struct {
	uid_t user;
	uint64_t ipc_namespace;
} MemoryOwner;

typedef struct {
	MemoryOwner owner;
	int data_id;
	int code_id;
	uint8_t *view;
	uint64_t huge_pages;
	uint64_t base;     /* In the process that it is lent to. */
	size_t lent_size;  /* How much of it is mapped there. */
	Injector injector; /* Open while that is not 0. */
} SharedMemory;

MemoryOwner memory_owner_of(pid_t tid, const ThreadStatus *status);

static inline bool memory_owner_equal(MemoryOwner a, MemoryOwner b)
{
	return a.user == b.user && a.ipc_namespace == b.ipc_namespace;
}

/* `tid` is one of the owner's threads. The memory goes with its last mapping, however we end. */
bool shared_memory_create(SharedMemory *memory, MemoryOwner owner, pid_t tid, GError **error);
void shared_memory_destroy(SharedMemory *memory);

/*
 * Has a stopped thread map it at `base`. False without an error if a signal came first or the place was taken. Call
 * shared_memory_reclaim() either way.
 */
bool shared_memory_lend(SharedMemory *memory, Tracee *tracee, const TaskMaps *maps, bool has_other_threads,
                        GError **error);

/* Has the thread unmap it, as injector_insist() does. */
void shared_memory_reclaim(SharedMemory *memory, Tracee *tracee);

/* Asks for these to be huge pages, one bit for each. That spares each loan all but a few page faults. */
void shared_memory_merge_pages(SharedMemory *memory, uint64_t pages);
