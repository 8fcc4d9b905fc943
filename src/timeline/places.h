/* Functions and source lines as they stand in a sentence. */
#pragma once

#include "timeline/contexts.h"

/* "compact_log (log.c:88)", or the bare name where there is no line. */
char *place_describe(const Location *location);

/* The same. A function without a symbol is followed by its nearest named caller: "libz.so.1+0x4a10 under deflate". */
char *place_describe_in(const ContextTree *tree, ContextId context, const Location *location);

/* Whether the name is of the form module+0xSTART. */
bool place_is_unnamed(const char *function);

/* The last part of a path. */
const char *place_file_name(const char *path);
