/* Turns the kernel side's keys into a trace's objects, and defines each once. */
#pragma once

#include "capture/code/frames.h"
#include "capture/writing/roster.h"

/* Past this, a new object is 0 and the trace has a caveat. So a flood of connections leaves room for locks. */
enum {
	MAX_OBJECTS_OF_A_KIND = 100000
};

typedef struct ObjectWriter ObjectWriter;

ObjectWriter *objects_new(TraceWriter *writer, FrameWriter *frames, Roster *roster);
void objects_free(ObjectWriter *objects);

void objects_describe(ObjectWriter *objects, const struct raw_object *description);

/* 0 for the key 0, and for one that is unknown. */
ObjectId objects_find(ObjectWriter *objects, uint64_t key);

ObjectFlags objects_flags(const ObjectWriter *objects, ObjectId id);

/* While attaching, a thread may be seen to await the end of another that is met only later. */
void objects_revisit(ObjectWriter *objects, ThreadId waiter, uint64_t key);

/* See transcriber_renew(). The newcomers are those added since, and only they count towards the limit. */
void objects_renew(ObjectWriter *objects, TraceCopier *copier);
uint32_t objects_newcomers(const ObjectWriter *objects);

/* `module` is the one that may hold the address as `elf_address`, or NULL. */
ObjectId objects_memory(ObjectWriter *objects, int32_t pid, uint64_t address, const CodeModule *module,
                        uint64_t elf_address);
