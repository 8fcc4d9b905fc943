/* What was recorded, as JSON. */
#pragma once

#include "analysis/trust.h"
#include "view/json/json.h"

void info_print_json(const Timeline *timeline, const Trust *trust, FILE *out);
