#pragma once

#include "base/error.h"

#include <stdio.h>

/* Prints the summary of a whole trace, as `whyslow report PATH` would. */
bool report_print(const char *path, FILE *out, GError **error);
