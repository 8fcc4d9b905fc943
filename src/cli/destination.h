/* The file into which a command writes what it made from a trace. */
#pragma once

#include "base/output_file.h"

/* Like output_file_open(), but refuses to replace the trace itself. */
OutputFile *destination_open(const char *path, const char *trace_path, GError **error);
