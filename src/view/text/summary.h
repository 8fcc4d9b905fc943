/* The summary, on one screen. */
#pragma once

#include "findings/summary.h"
#include "view/text/screen.h"

void summary_print(const Summary *summary, FILE *out);

void summary_print_wall(const Screen *screen, const Bottlenecks *bottlenecks);
