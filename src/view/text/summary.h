/* The summary, on one screen. */
#pragma once

#include "findings/summary.h"
#include "view/text/screen.h"

void summary_print(const Summary *summary, FILE *out);

void summary_print_wall(const Screen *screen, const Bottlenecks *bottlenecks);

/* A context's names, outermost first, from the program's own code to its call into the system. */
void summary_print_stack(const Screen *screen, const char *lead, const ContextTree *tree, ContextId context);
