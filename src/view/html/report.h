/* The report as one HTML file that needs nothing else. */
#pragma once

#include "findings/summary.h"

#include <stdio.h>

/* Reads the source files of the hottest functions, to embed their lines. The caller checks `out` for write errors. */
bool html_write_report(const Summary *summary, FILE *out, GError **error);
