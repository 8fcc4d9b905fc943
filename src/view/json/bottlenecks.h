/* The result of the bottleneck analysis, as JSON. */
#pragma once

#include "analysis/bottlenecks/bottlenecks.h"
#include "view/json/json.h"

json_t *bottlenecks_json(const Bottlenecks *bottlenecks);
