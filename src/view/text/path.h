/* A critical path, as text or JSON. */
#pragma once

#include "analysis/path/path.h"
#include "view/text/screen.h"

void path_print(const Screen *screen, const PathOverview *overview);
void path_print_json(FILE *out, const PathOverview *overview);
