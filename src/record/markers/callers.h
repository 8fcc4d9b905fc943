/* Marker sites in the callers of a function. These append to `sites` (MarkerSite). */
#pragma once

#include "record/markers/code.h"

/* The returns from all direct calls of these functions or PLT stubs. */
void callers_add_returns(CallFinder *finder, const GArray *callees, uint8_t point, GArray *sites);

/* Adds nothing unless a call instruction provably ends at the address. */
void callers_add_return(CallFinder *finder, uint64_t return_address, uint8_t point, GArray *sites);

typedef struct {
	GArray *sites;     /* NULL if the callers will not do. */
	bool is_recursive; /* The functions call each other, or themselves. Those calls have no sites. */
} Enclosure;

/*
 * Sites before and after every call of these functions, which need none of their own then. That takes a few direct
 * calls, and no other way in. `fragments` are the starts of the functions' other pieces.
 */
Enclosure callers_enclose(CallFinder *finder, const GArray *entries, const GArray *fragments, uint8_t point);
