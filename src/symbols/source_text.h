/* The text of source files as they are on disk now. Their paths come from a trace, so they may name anything. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct SourceText SourceText;

/* `recorded_unix_ns` is when the recording began, or 0. */
SourceText *source_text_new(int64_t recorded_unix_ns);
void source_text_free(SourceText *text);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SourceText, source_text_free)

/* One line, with tabs expanded and control characters spelled out. NULL if the file or the line is not there. */
char *source_text_line(SourceText *text, const char *path, uint32_t line);

/* NULL, or a few words on why the file's text is absent or in doubt. */
const char *source_text_problem(SourceText *text, const char *path);
