/* What the rest of the translator must record, so that code_cache_place() can fit the code to another process. */
#pragma once

#include "burst/translator/internal.h"

typedef enum {
	FIXUP_ADDRESS,  /* A run-time address. */
	FIXUP_KEY,      /* As in ENTRY_KEY. */
	FIXUP_LOW_HALF, /* The low 32 bits of an address. */
	FIXUP_HALVES,   /* The constants of two stores in a row. */
} FixupKind;

enum {
	STORE_CONSTANT_SIZE = 10
};

/* The next bytes of code depend on where the image of `address` is. */
void placement_add_fixup(CodeCache *cache, uint64_t address, FixupKind kind);

/* Look-ups find it whenever its image is present. */
void placement_add_way(CodeCache *cache, Way way);

/* The tables in the shared memory are the caller's to clear. */
void placement_forget_code(CodeCache *cache);

Image *cache_image(const CodeCache *cache, uint64_t address);
uint64_t cache_run_time_address(const CodeCache *cache, uint64_t address);

/* 0 outside the images that are present. */
uint64_t cache_lasting_address(const CodeCache *cache, uint64_t run_time_address);

static inline bool cache_same_image(uint64_t a, uint64_t b)
{
	return a >> CODE_IMAGE_BITS == b >> CODE_IMAGE_BITS;
}
