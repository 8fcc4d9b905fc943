/*
 * An opened trace: its tables in memory, and its events on demand. Every id found in a table or an event is a valid
 * index, and entry 0 of each table is blank. Strings are clean UTF-8, never NULL, and equal ones share one pointer.
 */
#pragma once

#include "base/error.h"
#include "base/id_table.h"
#include "trace/object.h"

typedef struct {
	const char *path;
	const char *name; /* The last part of the path. */
	const char *build_id;
	uint64_t offset_shift; /* ELF address minus file offset. */
	ModuleKind kind;
} Module;

typedef enum {
	OWNER_UNSTATED, /* is_own_code() judges by module, file and name. */
	OWNER_SYSTEM,
	OWNER_USER,
} Owner;

typedef struct {
	const char *function;
	const char *linkage_name;
	const char *file;
	uint32_t line;
	uint32_t function_line;
	uint32_t discriminator;
	Owner owner;
	const char *function_file;
} Location;

typedef struct {
	/* An ELF address, or an offset into the kernel's text. In a caller's frame it lies inside the call. */
	uint64_t address;
	uint64_t function_start;
	uint64_t function_size; /* 0 if unknown. */
	ModuleId module;
	uint32_t first_location; /* The real function, followed by those inlined into it. */
	uint16_t location_count; /* At least 1. */
	uint16_t flags;          /* FrameFlags */
} Frame;

typedef struct {
	StackId outer; /* Always a smaller id. */
	FrameId frame;
	StackId root;
	uint32_t depth;
} Stack;

typedef struct {
	const char *name;
	int32_t pid;
	int32_t tid;
	ThreadFlags flags;
	ThreadSettings settings;
} ThreadIdentity;

typedef struct {
	uint32_t serial; /* Differs between all traces of one process, for use in cache keys. */
	uint32_t version;
	uint64_t file_size;
	int64_t origin_ns; /* The first event's time on the producer's clock. Known once events have been read. */
	char *damage;      /* NULL for a whole trace. Otherwise it says why only the first part is here. */

	GArray *strings, *modules, *frames, *locations, *stacks, *threads, *objects;
	GHashTable *properties;

	/* Private. */
	GBytes *file;
	bool file_is_mapped;
	GStringChunk *text;
	IdTable frame_ids;
	GArray *event_chunks;
	GPtrArray *attachments[RECORD_ATTACHMENT_LIMIT - RECORD_FIRST_ATTACHMENT];
} Trace;

/* Verifies every checksum. A cut or damaged trace yields the chunks before the fault, with `damage` set. */
Trace *trace_open(const char *path, GError **error);
Trace *trace_open_bytes(GBytes *file, GError **error);
void trace_free(Trace *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trace, trace_free)

/* Passes all events of known kinds, in file order and in batches. Times count from the trace's first event. */
typedef void (*EventVisitor)(const Event *events, size_t count, void *data);
bool trace_read_events(Trace *trace, EventVisitor visit, void *data, GError **error);

/* NULL, or 0, if the property is absent. */
const char *trace_property(const Trace *trace, const char *key);
int64_t trace_number(const Trace *trace, const char *key);

/* The sorted keys that start with `prefix`. The strings stay the trace's. */
GPtrArray *trace_property_keys(const Trace *trace, const char *prefix);

/* The payloads (GBytes) of one type of attachment, in file order. They are unchecked input. */
const GPtrArray *trace_attachments(const Trace *trace, RecordType type);

/* 0 if the trace has no frame at exactly this address. */
FrameId trace_find_frame(const Trace *trace, ModuleId module, uint64_t address);

static inline const Module *trace_module(const Trace *trace, ModuleId id)
{
	return &g_array_index(trace->modules, Module, id);
}

static inline const Frame *trace_frame(const Trace *trace, FrameId id)
{
	return &g_array_index(trace->frames, Frame, id);
}

static inline const Stack *trace_stack(const Trace *trace, StackId id)
{
	return &g_array_index(trace->stacks, Stack, id);
}

static inline const ThreadIdentity *trace_thread(const Trace *trace, ThreadId id)
{
	return &g_array_index(trace->threads, ThreadIdentity, id);
}

static inline const Object *trace_object(const Trace *trace, ObjectId id)
{
	return &g_array_index(trace->objects, Object, id);
}

static inline const char *trace_string(const Trace *trace, StringId id)
{
	return g_array_index(trace->strings, const char *, id);
}

static inline const Location *frame_locations(const Trace *trace, const Frame *frame)
{
	return &g_array_index(trace->locations, Location, frame->first_location);
}

static inline const Location *frame_innermost(const Trace *trace, const Frame *frame)
{
	return frame_locations(trace, frame) + frame->location_count - 1;
}

static inline const Frame *stack_leaf(const Trace *trace, StackId stack)
{
	return trace_frame(trace, trace_stack(trace, stack)->frame);
}

/* Whether the stack reaches the thread's outermost frame. */
static inline bool stack_is_whole(const Trace *trace, StackId stack)
{
	StackId root = trace_stack(trace, stack)->root;
	return root != STACK_NONE && root != STACK_TRUNCATED && root != STACK_MISSING;
}

/* The innermost stack of which both are extensions, or STACK_NONE. */
StackId stack_common_part(const Trace *trace, StackId a, StackId b);
