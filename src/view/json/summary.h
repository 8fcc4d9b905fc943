/* The summary, as JSON. */
#pragma once

#include "findings/summary.h"
#include "view/json/json.h"

json_t *summary_json(const Summary *summary);
json_t *summary_wall_json(const Bottlenecks *bottlenecks);
