/*
 * A dynamic binary translator: counting copies of code, in memory that is shared with whichever process runs them.
 *
 * Code is known by *lasting* addresses, which do not depend on where a process has it. Their high bits number an
 * *image*, which moves as a whole. Only a thread's registers hold run-time addresses.
 *
 * One thread at a time runs in a cache, between code_cache_enter() and code_cache_leave(), and nothing else may be
 * called in between. The copies keep the original addresses on the stack and borrow no stack space. A thread that
 * meets anything without a copy makes one getpid call, at which a tracer can serve it, and goes on in the original
 * code; it does the same after some millions of turns of any loop. Its own system calls run in the original code.
 */
#pragma once

#include "burst/translator/thread_state.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum {
	CODE_CACHE_SIZE = 128 << 20,
	CODE_CACHE_DATA_SIZE = 32 << 20, /* The target maps this much writable, and the rest executable. */
	HUGE_PAGE_SIZE = 2 << 20,
	CODE_IMAGE_BITS = 40,
	CODE_PIECE_MAX_SIZE = 256 << 10,
};

typedef struct CodeCache CodeCache;

/* Original code, usually one function. It must not change until the cache is flushed. */
typedef struct {
	uint64_t start;
	const uint8_t *bytes;
	size_t size;
	/* If set, indirect branches enter this code only while that address holds that word. */
	uint64_t guard_address;
	uint64_t guard_value;
} CodePiece;

typedef enum {
	TRANSFER_BLOCK, /* Straight-line code, from its first byte to the one after its last. */
	TRANSFER_TAKEN,
	TRANSFER_NOT_TAKEN,
	TRANSFER_JUMP,
	TRANSFER_CALL,
	TRANSFER_INDIRECT_JUMP,
	TRANSFER_INDIRECT_CALL,
} TransferKind;

typedef struct {
	uint64_t from;
	uint64_t to; /* 0 outside all images. */
	uint32_t count;
	TransferKind kind;
	bool runs_on; /* A block after which control reaches `to` without a branch, or by the return from a call. */
} TransferCount;

/* `memory` is our zeroed view of what the targets map. `code_limit` is in bytes; 0 means all. */
CodeCache *code_cache_new(void *memory, size_t code_limit);
void code_cache_free(CodeCache *cache);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CodeCache, code_cache_free)

typedef struct {
	uint64_t start; /* Of an image's code. */
	uint64_t end;
	uint64_t shift; /* Adding this gives run-time addresses. */
} CodePlacement;

/*
 * Fits the cache to a process that maps it at `base`, and has just these images. The work is in proportion to the
 * translations of those that move. An image that was first placed in the lowest 2 GiB flushes the cache if it moves.
 */
void code_cache_place(CodeCache *cache, uint64_t base, const CodePlacement *placements, size_t count);

/* Forgets every translation, and any counts that were not drained. */
void code_cache_flush(CodeCache *cache);

/* Whether the cache must be flushed before it takes more code. */
bool code_cache_is_full(const CodeCache *cache);

/* How much of the room for code is taken, from 0 to 1. */
double code_cache_load(const CodeCache *cache);

/* One bit for each huge page of the memory that is in use. */
uint64_t code_cache_used_pages(const CodeCache *cache);

bool code_cache_has(const CodeCache *cache, uint64_t address);

/*
 * The piece's image must have been placed once. Translates from the piece's start to its end, or to the first address
 * that has a translation, and links it with the rest. Appends to `wanted` (uint64_t; may be NULL) the targets of direct
 * branches that have no translation.
 */
void code_cache_translate(CodeCache *cache, const CodePiece *piece, GArray *wanted);

/* Redirects a thread to the translation of its next instruction, which must exist. `piece` supplies the guard. */
void code_cache_enter(CodeCache *cache, const CodePiece *piece, ThreadRegisters *registers);

/* What an instruction in the cache is for. */
typedef enum {
	ROLE_NONE,
	ROLE_OWN, /* The program would run it too. */
	ROLE_COUNTER,
	ROLE_CALL, /* Or return. */
	ROLE_INDIRECT,
	ROLE_FIRST_RUN, /* Any, in a block that has not run since the last drain, and so is in none of the CPU's caches.
	                 */
	ROLE_COUNT,
} CodeRole;

typedef struct {
	CodeRole role; /* Of the last instruction that the thread finished, which is what an interrupt waits for. */
	bool must_run_natively; /* The next instruction has no safe copy. */
	bool is_counter_full;   /* It leaves again at once, unless the counts are drained. */
	uint64_t entered_ticks; /* Readings of thread_read_ticks(), or 0 if the thread had not come so far. */
	uint64_t left_ticks;
} CacheExit;

/* Gives a thread that stopped anywhere, in the cache or after it left, the state that it would have natively. */
CacheExit code_cache_leave(CodeCache *cache, ThreadRegisters *registers);

/* Appends to `counts` (TransferCount) what ran since the last call. The same transfer may be listed more than once. */
void code_cache_drain(CodeCache *cache, GArray *counts);

static inline bool code_cache_spans(uint64_t base, uint64_t address)
{
	return base && address - base < CODE_CACHE_SIZE;
}
