/* The pieces from which every --json answer is made. */
#pragma once

#include "timeline/contexts.h"

#include <jansson.h>
#include <stdio.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* Prints an object with "schema" put first, and releases it. */
void json_print_answer(FILE *out, json_t *answer);

/*
 * Like json_print_answer(), but leaves the object open inside a last array named `key`, which can then be too long to
 * hold as objects. json_print_entry() releases its entry, and json_end_list() closes both.
 */
void json_begin_list(FILE *out, json_t *answer, const char *key);
void json_print_entry(FILE *out, size_t index, json_t *entry);
void json_end_list(FILE *out);

/* Appends any value as compact text. `flags` are Jansson's. */
bool json_append(GString *text, const json_t *value, size_t flags);

/* Returns `object`. */
json_t *json_set_integer(json_t *object, const char *key, int64_t number);

/* A string that takes over the text, or null for NULL. */
json_t *json_take_text(char *text);

/* An array of the strings, which must be valid UTF-8. */
json_t *json_texts(const GPtrArray *texts);

/* A context's names, outermost first. */
json_t *json_stack(const ContextTree *tree, ContextId context);

/* Sets "function", "file" and "line". An unknown file is "" and an unknown line 0. Returns `object`. */
json_t *json_add_location(json_t *object, const Location *location);
