/* Functions and source lines as they stand in a sentence. */
#pragma once

#include "timeline/contexts.h"

/* A long name without its template arguments, as "std::vector<...>::at". The result is not to be freed. */
const char *place_short_name(const char *function);

/* "compact_log (log.c:88)", or the bare name where there is no line. */
char *place_describe(const Location *location);

/* The same. A function without a symbol is followed by its nearest named caller: "libz.so.1+0x4a10 under deflate". */
char *place_describe_in(const ContextTree *tree, ContextId context, const Location *location);

/* Whether a frame's name is that of the function, with or without its parameters or template arguments. */
bool place_name_matches(const char *name, const char *function);

/* Whether the name is of the form module+0xSTART. */
bool place_is_unnamed(const char *function);

/* The last part of a path. */
const char *place_file_name(const char *path);
