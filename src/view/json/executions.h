/* The executions of a recording, as JSON. */
#pragma once

#include "analysis/path/path.h"
#include "view/json/json.h"

void executions_print_json(FILE *out, const Executions *executions, const Spread *spread);
