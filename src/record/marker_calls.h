/*
 * The places at which calls of a function begin and end, found by decoding its file. Return addresses are never
 * replaced, so the ends are the function's returns, those of its private tail callees, and failing that the
 * instructions that follow its calls.
 */
#pragma once

#include "capture/bpf/marker_sites.h"
#include "symbols/go_table.h"
#include "symbols/symbolizer.h"
#include "unwind/cfi.h"

typedef struct {
	struct marker_site action;
	uint64_t elf_address;
	uint64_t semaphore_offset;
} MarkerSite;

/* A file under examination. */
typedef struct {
	Binary *binary;
	Symbolizer *symbolizer;
	GoTable *go; /* May be NULL. */
	Cfi *cfi;
	GArray *stubs; /* PltStub */
	Range text;
	GArray *transfers; /* Within `text`. Read on first use. */
} CallFinder;

CallFinder *call_finder_new(Binary *binary, int root_fd);
void call_finder_free(CallFinder *finder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallFinder, call_finder_free)

typedef struct {
	bool escapes;   /* See SITE_ESCAPES. */
	bool undecoded; /* Some entry got no site, because its code is not understood. */
} CallShape;

/* The functions below append to `sites` (MarkerSite). Addresses are in arrays of uint64_t. */

/* `fragments` are pieces of the functions that no direct jump may lead to. */
CallShape calls_add_functions(CallFinder *finder, const GArray *entries, const GArray *fragments, uint8_t point,
                              GArray *sites);

/* The returns from all direct calls of these functions or PLT stubs. */
void calls_add_callers(CallFinder *finder, const GArray *callees, uint8_t point, GArray *sites);

/* Adds nothing unless a call instruction provably ends at the address. */
void calls_add_return(CallFinder *finder, uint64_t return_address, uint8_t point, GArray *sites);

void calls_add_catch(CallFinder *finder, uint64_t routine, uint8_t point, GArray *sites);

/* Appends the functions among which an IFUNC resolver chooses. */
void calls_resolve_indirect(CallFinder *finder, uint64_t resolver, GArray *entries);
