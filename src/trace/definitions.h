/* Private to trace/: fills a trace's tables from definition records. */
#pragma once

#include "base/cursor.h"
#include "trace/trace.h"

Trace *trace_new(GBytes *file);

/* Skips a type that it does not know, and any bytes after the fields that it knows. False for a malformed record. */
bool definitions_read(Trace *trace, uint64_t type, Cursor *record);
