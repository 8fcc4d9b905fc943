/*
 * Writes a trace. Definitions always reach the file before the events that use them. After a write error the writer
 * goes on accepting input and drops it; trace_writer_flush() and trace_writer_finish() report that error.
 * One thread at a time.
 */
#pragma once

#include "base/error.h"
#include "symbols/source.h"
#include "trace/chunks.h"
#include "trace/object.h"

typedef struct TraceWriter TraceWriter;

/* Writes to `fd`, which stays the caller's. */
TraceWriter *trace_writer_new(int fd);

/* Hands each chunk to `sink`, with no file header. */
typedef bool (*ChunkSink)(const Chunk *chunk, void *data, GError **error);
TraceWriter *trace_writer_new_for_sink(ChunkSink sink, void *data);

void trace_writer_free(TraceWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TraceWriter, trace_writer_free)

/* The last value of a key wins. */
void trace_writer_set_property(TraceWriter *writer, const char *key, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* NULL and "" are 0. */
StringId trace_writer_string(TraceWriter *writer, const char *text);

/* `offset_shift` is the ELF address minus the file offset in the module's code, where that is known. */
ModuleId trace_writer_add_module(TraceWriter *writer, ModuleKind kind, const char *path, const char *build_id,
                                 uint64_t offset_shift);

/* Frames are keyed by module and address. Look one up before paying for its symbols; 0 means not yet added. */
FrameId trace_writer_find_frame(const TraceWriter *writer, ModuleId module, uint64_t address);
FrameId trace_writer_add_frame(TraceWriter *writer, ModuleId module, uint64_t address, const SourceInfo *source,
                               FrameFlags flags);
uint32_t trace_writer_frame_count(const TraceWriter *writer);

/* The stack that is `outer` calling `frame`. Past the format's limits, STACK_TRUNCATED replaces its outer part. */
StackId trace_writer_stack(TraceWriter *writer, StackId outer, FrameId frame);

/* A stack of one frame that is no code. Each call adds another. */
StackId trace_writer_label(TraceWriter *writer, const char *text);

ThreadId trace_writer_add_thread(TraceWriter *writer, int32_t pid, int32_t tid, const char *name, ThreadFlags flags);
/* A thread is known by its last ids and name. */
void trace_writer_update_thread(TraceWriter *writer, ThreadId thread, int32_t pid, int32_t tid, const char *name,
                                ThreadFlags flags);

void trace_writer_set_thread_settings(TraceWriter *writer, ThreadId thread, const ThreadSettings *settings);

ObjectId trace_writer_add_object(TraceWriter *writer, const Object *object);
/* An object is known by its last description. Its `thread` and `peer` must have been added before. */
void trace_writer_update_object(TraceWriter *writer, ObjectId id, const Object *object);

/* Times may have any origin. */
void trace_writer_add_event(TraceWriter *writer, const Event *event);

/* `size` is at most TRACE_MAX_RECORD_SIZE. */
void trace_writer_attach(TraceWriter *writer, RecordType type, const void *bytes, size_t size);

/* Writes out all that was added so far. */
bool trace_writer_flush(TraceWriter *writer, GError **error);

/* Straight after a flush: forgets all definitions, so that what follows is a new trace. */
void trace_writer_restart(TraceWriter *writer);

/* Flushes, and marks the trace as whole. */
bool trace_writer_finish(TraceWriter *writer, GError **error);
