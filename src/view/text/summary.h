/* The summary, on one screen or as JSON. */
#pragma once

#include "findings/summary.h"
#include "view/json/json.h"
#include "view/text/screen.h"

void summary_print(const Summary *summary, FILE *out);
json_t *summary_json(const Summary *summary);

/* These take the rows of "where the wall time went", as WallShare. */
void summary_print_wall(const Screen *screen, const Timeline *timeline, const GArray *wall);
json_t *summary_wall_json(const GArray *wall);

/* A context's names, outermost first, from the program's own code to its call into the system. */
void summary_print_stack(const Screen *screen, const char *lead, const ContextTree *tree, ContextId context);
