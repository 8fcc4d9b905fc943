/* The state that the translator's files share. It is all in the tracer's own memory. */
#pragma once

#include "arch/x86_64/instruction.h"
#include "base/address_set.h"
#include "burst/translator/code_cache.h"
#include "burst/translator/layout.h"

#include <string.h>

enum {
	/* A limited counter goes up in steps of this, and its thread leaves when the sign bit is set. */
	LIMITED_STEP = 256,
	MAX_SITES = 1 << 16,
	MAX_SEGMENTS = (CACHE_PAIRS - CACHE_COUNTERS) / sizeof(uint32_t),
};

/*
 * Straight-line code with one counter. The segment after a conditional branch is reached only by falling through, so
 * the two counters give both directions and a taken branch needs no detour. Index 0 is no segment.
 */
typedef struct {
	uint64_t start;
	uint64_t target; /* Of its last instruction. */
	uint32_t size;
	uint32_t counted_offset; /* A thread at or after this offset has been counted. */
	uint32_t unfinished;     /* Counted runs that stopped before the end. */
	uint8_t last_size;
	uint8_t flow; /* Of its last instruction. */
	bool is_limited;
} Segment;

/* How to rebuild the native state of a thread that stops between this offset and the next point's. */
typedef struct {
	uint64_t address;
	uint32_t offset;
	uint32_t segment; /* The one that is unfinished here; for AT_R11_SITE, the one that has just finished. */
	uint16_t spilled;
	uint8_t at;
	uint8_t role;
} StopPoint;

/* A branch that goes to a stub until its target is translated. */
typedef struct {
	uint32_t offset; /* Of its displacement. */
	uint32_t next;
} Link;

/* What `CodeCache.places` knows of an original address. */
typedef enum {
	PLACE_LABEL, /* The offset of its translation. */
	PLACE_STUB,  /* The offset of the stub that leaves for it. */
	PLACE_LINKS, /* The first Link that waits for it. */
} Place;

typedef struct {
	uint64_t shift; /* That the code is patched for. */
	GArray *fixups; /* uint32_t, like the next. Either may be NULL. */
	GArray *ways;
	bool is_present;
	bool was_placed;
	bool is_pinned; /* Its addresses are in short constants, which have no fix-ups. */
} Image;

typedef enum {
	WAY_RETURN,
	WAY_TARGET,
	WAY_KIND_COUNT,
} WayKind;

/* A return pad or an indirect target, and its place in the chain of its bucket. Index 0 is none. */
typedef struct {
	uint64_t address;
	uint32_t offset; /* Of the pad, or of the entry. */
	uint32_t code;   /* For an entry. */
	uint32_t next;
	WayKind kind;
} Way;

struct CodeCache {
	uint8_t *memory;
	uint64_t base;
	uint32_t code_limit;
	uint32_t end; /* The offset of the next byte of code. */
	uint32_t targets_end;
	uint32_t site_count;
	uint8_t role; /* Of the code that is being written. */
	uint8_t last_cause;
	uint64_t last_target;
	IdTable places;
	AddressSet labels;  /* Original addresses that have a translation, */
	AddressSet awaited; /* a stub, */
	AddressSet pads;    /* a return pad, */
	AddressSet targets; /* and an entry among the indirect targets. */
	GArray *segments;
	GArray *points;
	GArray *links;
	GArray *loose_counts;  /* TransferCount: what stops kept from the counters. */
	GArray *loose_targets; /* The same, with a run-time address in `to`. */
	GArray *images;
	GArray *placements; /* CodePlacement: those present. */
	GArray *ways;
	uint32_t first_ways[WAY_KIND_COUNT][1 << 16];
};

/* Keeps their counts for the next drain. */
void cache_forget_pairs(CodeCache *cache);

static inline Segment *cache_segment(const CodeCache *cache, uint32_t index)
{
	return &g_array_index(cache->segments, Segment, index);
}

static inline uint32_t cache_counter_offset(uint32_t segment)
{
	return CACHE_COUNTERS + segment * sizeof(uint32_t);
}

static inline uint32_t cache_get32(const CodeCache *cache, uint32_t offset)
{
	uint32_t value;
	memcpy(&value, cache->memory + offset, sizeof value);
	return value;
}

static inline uint64_t cache_get64(const CodeCache *cache, uint32_t offset)
{
	uint64_t value;
	memcpy(&value, cache->memory + offset, sizeof value);
	return value;
}

static inline void cache_set32(CodeCache *cache, uint32_t offset, uint32_t value)
{
	memcpy(cache->memory + offset, &value, sizeof value);
}

static inline void cache_set64(CodeCache *cache, uint32_t offset, uint64_t value)
{
	memcpy(cache->memory + offset, &value, sizeof value);
}
