/* The parsers behind request_names.h. Each appends a name, or returns false if the text is not of its kind. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define CUT_SHORT "..."

/* `text` ends at its first zero, which may cut it short anywhere. */
bool http_name(const char *text, GString *name);
bool redis_name(const char *text, GString *name);

/* In PostgreSQL's dialect. */
bool sql_name(const char *text, GString *name);
