/* Private to trace/: fills a trace's tables from definition records. */
#pragma once

#include "base/cursor.h"
#include "trace/trace.h"

Trace *trace_new(GBytes *file);

/* Skips a type that it does not know, and any bytes after the fields that it knows. Fails for one that is malformed or
 * past a limit. */
bool definitions_read(Trace *trace, uint64_t type, Cursor *record, GError **error);

/* Call when all are read. Fails if the built-in stacks are missing, or the others pass a limit. */
bool definitions_check_stacks(const Trace *trace, GError **error);
