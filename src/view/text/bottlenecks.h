/* The result of the bottleneck analysis, as text. */
#pragma once

#include "analysis/bottlenecks/bottlenecks.h"

#include <stdio.h>

void bottlenecks_print(const Bottlenecks *bottlenecks, FILE *out);
