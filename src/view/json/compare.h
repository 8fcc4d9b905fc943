/* A comparison, as JSON. */
#pragma once

#include "analysis/compare/compare.h"
#include "view/json/json.h"

void compare_print_json(FILE *out, const Comparison *comparison);
