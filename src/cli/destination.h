/* The file into which a command writes what it made from its input. */
#pragma once

#include "base/output_file.h"

/* Like output_file_open(), but refuses to replace the input itself. */
OutputFile *destination_open(const char *path, const char *input_path, GError **error);
