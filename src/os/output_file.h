/*
 * A file that replaces its predecessor only when told to, so that a failed run destroys nothing. It has mode 0600,
 * belongs to the user behind sudo, and is never reached through a symbolic link. Devices and pipes are written in
 * place.
 */
#pragma once

#include "base/error.h"

#include <stdio.h>

typedef struct {
	char *path;
	char *temporary_path; /* NULL once published. */
	int fd;
	FILE *stream;
} OutputFile;

typedef enum {
	OUTPUT_TRACE,   /* May replace an earlier trace. */
	OUTPUT_DERIVED, /* A page or an export, which can be made again. */
} OutputKind;

/* Refuses to replace a program, or a recording of another kind. */
OutputFile *output_file_open(const char *path, OutputKind kind, GError **error);

/* Whether both paths lead to one existing file. */
bool output_file_is_same(const char *path, const char *other_path);

/* For writers that prefer stdio to `fd`. */
FILE *output_file_stream(OutputFile *file);

/* Flushes the stream and gives the file its name. Writing may go on afterwards. */
bool output_file_publish(OutputFile *file, GError **error);

/* Removes a file that was never published. */
void output_file_free(OutputFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OutputFile, output_file_free)
