/* The pieces from which every --json answer is made. */
#pragma once

#include "timeline/contexts.h"

#include <jansson.h>
#include <stdio.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* Prints an object with "schema" put first, and releases it. */
void json_print_answer(FILE *out, json_t *answer);

/* A context's names, outermost first. */
json_t *json_stack(const ContextTree *tree, ContextId context);

/* Sets "function", "file" and "line". An unknown file is "" and an unknown line 0. Returns `object`. */
json_t *json_add_location(json_t *object, const Location *location);
