/* The result of the bottleneck analysis, as text or JSON. */
#pragma once

#include "analysis/bottlenecks/bottlenecks.h"
#include "view/json/json.h"

void bottlenecks_print(const Bottlenecks *bottlenecks, FILE *out);
json_t *bottlenecks_json(const Bottlenecks *bottlenecks);
