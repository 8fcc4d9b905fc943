/* A critical path, as text. */
#pragma once

#include "analysis/path/path.h"
#include "view/text/screen.h"

void path_print(const Screen *screen, const PathOverview *overview);
