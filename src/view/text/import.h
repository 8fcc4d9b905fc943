/* What an import found, and what it lacks. */
#pragma once

#include "import/import.h"

#include <stdio.h>

/* `output` is the name of the trace that was written. */
void import_print(const Import *import, const char *output, FILE *out);
