/* The decoded functions of a file that is searched for marker sites. Lists of addresses are arrays of uint64_t. */
#pragma once

#include "arch/x86_64/probe_places.h"
#include "capture/bpf/marker_sites.h"
#include "symbols/elf/go_table.h"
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
	bool reads_arguments; /* Set while the entries of a keyed point are sought. */
	GArray *transfers;    /* Within `text`. Read on first use. */
} CallFinder;

CallFinder *call_finder_new(Binary *binary, int root_fd);
void call_finder_free(CallFinder *finder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallFinder, call_finder_free)

/* The ends of what may be direct calls of the target, or jumps to it. */
GArray *call_finder_transfers_to(CallFinder *finder, uint64_t target);

typedef struct {
	Flow *flow; /* NULL if it could not be decoded. */
	uint8_t *bytes;
	uint64_t start;
	bool is_go;
	bool reads_arguments;
} Body;

/* The function around an address. */
Body body_around(CallFinder *finder, uint64_t elf_address);
void body_clear(Body *body);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Body, body_clear)

static inline ProbedCode body_code(const Body *body)
{
	return (ProbedCode){ body->flow, body->bytes };
}

/* NULL if no instruction ends there. */
const Instruction *body_instruction_before(const Body *body, uint64_t end);

/* Appends a MarkerSite, and returns it. */
MarkerSite *sites_add(GArray *sites, const Body *body, ProbePlace place, SiteRole role, uint8_t point);

/* The same, at a place that is passed right after control reaches the address. False if there is no safe one. */
bool sites_add_after(GArray *sites, const Body *body, uint64_t elf_address, SiteRole role, uint8_t point);

bool addresses_hold(const GArray *addresses, uint64_t address);
void addresses_add_once(GArray *addresses, uint64_t address);
