/* Writes bursts' counts into a trace, with the frames that name them. */
#pragma once

#include "burst/modules.h"
#include "trace/edges.h"

typedef struct EdgeLog EdgeLog;

typedef struct {
	ModuleId id; /* In the trace. */
	Symbolizer *symbolizer;
} NamedModule;

/* It is asked once for each module, during edge_log_add(). */
typedef NamedModule (*ModuleNamer)(const BurstModule *module, void *data);

EdgeLog *edge_log_new(const BurstModules *modules, ModuleNamer name_module, void *data);
void edge_log_free(EdgeLog *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EdgeLog, edge_log_free)

/* The edges have the ids of BurstModules, and are changed to have the trace's. */
void edge_log_add(EdgeLog *log, TraceWriter *writer, const EdgeBatch *batch, Edge *edges, size_t count);

/* Adds the frames. This reads debug information, so it is left until the end. */
void edge_log_finish(EdgeLog *log, TraceWriter *writer);
