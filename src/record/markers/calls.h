/*
 * The places at which calls of a function begin and end, found by decoding its file. Return addresses are never
 * replaced, so the ends are the function's returns, those of its private tail callees, and failing that the
 * instructions that follow its calls. Where marker_callers.h has cheaper places, those are taken.
 */
#pragma once

#include "record/markers/code.h"

typedef struct {
	bool escapes;   /* See SITE_ESCAPES. */
	bool undecoded; /* Some entry got no site, because its code is not understood. */
} CallShape;

/* `fragments` are pieces of the functions that no direct jump may lead to. */
CallShape calls_add_functions(CallFinder *finder, const GArray *entries, const GArray *fragments, uint8_t point,
                              GArray *sites);

void calls_add_catch(CallFinder *finder, uint64_t routine, uint8_t point, GArray *sites);

/* Appends the functions among which an IFUNC resolver chooses. */
void calls_resolve_indirect(CallFinder *finder, uint64_t resolver, GArray *entries);
