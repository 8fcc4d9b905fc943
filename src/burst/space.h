/* One process's code cache: its memory, what it holds, and what is to be translated next. */
#pragma once

#include "burst/modules.h"
#include "burst/tracee.h"
#include "burst/translator/code_cache.h"

typedef struct {
	bool prefill;      /* Leave slow and speculative translation to space_prefill(). */
	size_t code_limit; /* As for code_cache_new(). */
} SpaceOptions;

typedef struct Space Space;

Space *space_new(pid_t pid, BurstModules *modules, SpaceOptions options);
void space_free(Space *space);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Space, space_free)

/*
 * Checks the translations against the process as it is now, and drops them if its code has changed. The thread must be
 * stopped. False if the process cannot be read.
 */
bool space_refresh(Space *space, const Tracee *tracee, bool has_other_threads);

/* Whether a system call may change the code, so that a refresh must follow it. */
bool space_is_affected(const Space *space, const Syscall *call);

typedef enum {
	ENTRY_DONE,
	ENTRY_LATER, /* A signal came first, or the code needs space_prefill(). */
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

/* Has a stopped thread unmap the cache. */
void space_remove_cache(Space *space, Tracee *tracee);
