/* What was recorded, and how far it can be trusted. */
#pragma once

#include "analysis/trust.h"

#include <stdio.h>

void info_print(const Timeline *timeline, const Trust *trust, FILE *out);
