/* The executions of a recording, as text. */
#pragma once

#include "analysis/executions/executions.h"
#include "analysis/path/path.h"
#include "view/text/screen.h"

/* `arguments` repeat the file and the flags in suggested commands. */
void executions_print(const Screen *screen, const Executions *executions, const Spread *spread, unsigned top,
                      const char *arguments);
