/* What the marker programs and the recorder share. */
#pragma once

#include "arch/x86_64/operand.h"
#include "trace/event.h"

enum {
	MAX_MARKER_SITES = 1 << 14,
	MAX_MARKED_FILES = 1 << 10,
	MAX_GOROUTINE_CALLS = 1 << 20, /* Open at once. */
	MARKER_POINT_COUNT = 2,
};

/* Sites that share an instruction must act in this order. */
typedef enum {
	SITE_RETURNED, /* In a caller, after a call that may have led to the function. */
	SITE_CATCH,    /* The entry of a routine that the catcher of an exception calls. */
	SITE_STATIC,   /* A USDT probe. */
	SITE_ENTRY,
	SITE_REENTRY, /* A jump to an entry, which is no new call. */
	SITE_EXIT,
} SiteRole;

typedef enum {
	SITE_STEPPED = 1,   /* The kernel must single-step the instruction, which costs far more than emulating it. */
	SITE_GOROUTINE = 2, /* The stack belongs to a goroutine, so it moves and changes threads. */
	SITE_ESCAPES = 4,   /* The function can leave by a tail call that only its callers see return. */
	SITE_PAIRED = 8,    /* Reached only by the return of a call that has an entry site. */
} SiteTraits;

struct marker_site {
	Operand key;
	int32_t frame_size; /* Added to the stack pointer, gives the place of the return address. */
	uint16_t file;
	uint8_t role;
	uint8_t traits;
	uint8_t point;
	uint8_t condition; /* The site acts only if this holds. */
	uint8_t call_size; /* Not 0 for an entry that lies at a call of the function. */
};

/* The MarkerFlags of a point's events. With none, there is no event. */
struct marker_point {
	uint8_t on_entry;
	uint8_t on_exit;
};

/* The outermost call in progress. */
struct marker_call {
	uint64_t depth; /* Of its return address, below the stack's base. 0 between calls. */
	uint64_t return_address;
	uint64_t since_ns;
	bool reenters;
};

struct marker_counts {
	uint64_t hits;
	uint64_t steps;
	uint64_t first_ns;
	uint64_t last_ns;
	uint64_t outer_calls;
	uint64_t nested_calls;
	uint64_t outer_calls_ns;
	uint64_t unfollowed_calls;
};

/* Process `pid` is new, runs a new program, or if `return_address` is not 0, called the function from a new place. */
struct marker_notice {
	uint64_t return_address;
	uint32_t pid;
	uint32_t point;
};

/* `pid` is 0 for a probe that was planted in every process. */
static inline uint64_t marker_cookie(uint32_t site, uint32_t pid)
{
	return (uint64_t)pid << 32 | site;
}
