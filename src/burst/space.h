/* The code cache of one user's processes: its memory, what it holds, and what is to be translated next. */
#pragma once

#include "burst/modules.h"
#include "burst/tracer/shared_memory.h"
#include "burst/translator/code_cache.h"

typedef struct {
	bool prefill; /* Leave slow and speculative translation to space_prefill(). */
} SpaceOptions;

typedef struct Space Space;

/* `tid` is one of the owner's threads. */
Space *space_new(MemoryOwner owner, pid_t tid, BurstModules *modules, SpaceOptions options, GError **error);
MemoryOwner space_owner(const Space *space);
void space_free(Space *space);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Space, space_free)

/*
 * Fits the cache to a thread's process as it is now, and drops the translations if its code has changed. No thread may
 * be in the cache, and no other process may have it. False if the process cannot be read.
 */
bool space_refresh(Space *space, pid_t tid, bool has_other_threads);

/* Whether a system call may change the code, so that a refresh must follow it. */
bool space_is_affected(const Space *space, const Syscall *call);

typedef enum {
	ENTRY_DONE,
	ENTRY_INTERRUPTED, /* A signal came first, or the mappings have changed. */
	ENTRY_UNREADY,     /* The code needs space_prefill(). */
	ENTRY_UNTRANSLATABLE,
	ENTRY_REFUSED, /* With an error. */
} Entry;

/* Points a thread that is stopped in user mode at the translation of its next instruction. */
Entry space_enter(Space *space, Tracee *tracee, GError **error);

/* Gives it back its native registers. Call once for each ENTRY_DONE, at the next stop. */
CacheExit space_leave(Space *space, Tracee *tracee);

/* What ran since the last call: Edge, with the ids of BurstModules. The caller may change the array, and empties it. */
GArray *space_take_edges(Space *space);

/* Queues the function around an address that the process is known to run. */
void space_want(Space *space, uint64_t address);

/* Translates one queued function, or with `may_guess` a callee, while no thread is in the cache. False if none is left.
 */
bool space_prefill(Space *space, bool may_guess);

/* Where the process maps the cache, or 0. */
uint64_t space_cache_address(const Space *space);

/* Has a stopped thread unmap the cache, which space_enter() has it map. */
void space_withdraw(Space *space, Tracee *tracee);
