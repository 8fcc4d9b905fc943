/* Writes bursts' counts into a trace, with the frames that name them. */
#pragma once

#include "burst/modules.h"
#include "trace/edges.h"

typedef struct EdgeLog EdgeLog;

/* Gives a module's id in the trace. It is asked once for each. */
typedef ModuleId (*ModuleNamer)(const CodeModule *module, void *data);

EdgeLog *edge_log_new(const CodeModules *modules, ModuleNamer name_module, void *data);
void edge_log_free(EdgeLog *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EdgeLog, edge_log_free)

/* The edges have the ids of CodeModules, and are changed to have the trace's. */
void edge_log_add(EdgeLog *log, TraceWriter *writer, const EdgeBatch *batch, Edge *edges, size_t count);

/* Adds the frames. This reads debug information, so it is left until the end. */
void edge_log_finish(EdgeLog *log, TraceWriter *writer);
