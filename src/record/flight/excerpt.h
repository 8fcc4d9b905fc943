/* Copies a trace without the threads, objects, stacks and code that none of its events use. */
#pragma once

#include "trace/trace.h"
#include "trace/writer.h"

/* Events are flushed in pieces of `piece_ns`, so that a copy which is cut short still has its first ones. */
bool excerpt_write(Trace *trace, int64_t piece_ns, TraceWriter *writer, GError **error);
