/* The result of the bottleneck analysis, as JSON. */
#pragma once

#include "analysis/bottlenecks/bottlenecks.h"
#include "view/json/json.h"

json_t *bottlenecks_json(const Bottlenecks *bottlenecks);

/* Two of its parts. */
json_t *bottlenecks_threads_json(const Bottlenecks *bottlenecks, guint most);
json_t *bottlenecks_parallelism_json(const Parallelism *parallelism);
