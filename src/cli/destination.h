/* The file into which a command writes what it made from its input. */
#pragma once

#include "os/output_file.h"

/* Like output_file_open(), but refuses to replace the input itself, and leaves nothing behind at a signal. */
OutputFile *destination_open(const char *path, OutputKind kind, const char *input_path, GError **error);

/* Removes the file if it is unpublished, before a sudden exit. It is safe in a signal handler. */
void destination_abandon(void);
