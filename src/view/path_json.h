/* The pieces of JSON that the answers on executions and paths share. */
#pragma once

#include "analysis/path_causes.h"
#include "view/json.h"

/* "function", "file", "line", "thread", "state" and "stack". */
json_t *json_chain(Chain chain);

/* An object with a "STATE_ns" for each state. */
json_t *json_path_states(const int64_t state_ns[PATH_STATE_COUNT]);

/*
 * Prints an answer and releases it, but leaves it open inside a last array named `key`, which can then be too long to
 * hold as objects. json_end_list() closes both.
 */
void json_begin_list(FILE *out, json_t *answer, const char *key);
void json_end_list(FILE *out);
