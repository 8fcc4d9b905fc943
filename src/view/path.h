/* A critical path, as text or JSON. */
#pragma once

#include "analysis/path_overview.h"
#include "view/screen.h"

void view_path_text(const Screen *screen, const PathOverview *overview);
void view_path_json(FILE *out, const PathOverview *overview);
