/* The pieces of JSON that the answers on executions and paths share. */
#pragma once

#include "analysis/path/path.h"
#include "view/json/json.h"

/* "function", "file", "line", "thread", "state" and "stack". */
json_t *json_chain(Chain chain);

/* An object with a "STATE_ns" for each state. */
json_t *json_path_states(const int64_t state_ns[LEAF_STATE_COUNT]);

void path_print_json(FILE *out, const PathOverview *overview);
