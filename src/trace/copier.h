/* Copies definitions from an opened trace to a writer, each when it is first asked for, and gives their new ids. */
#pragma once

#include "trace/trace.h"
#include "trace/writer.h"

typedef struct TraceCopier TraceCopier;

/* Takes over the trace, and copies its properties at once. An empty one counts as withdrawn. */
TraceCopier *copier_new(Trace *trace, TraceWriter *writer);
void copier_free(TraceCopier *copier);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TraceCopier, copier_free)

Trace *copier_trace(const TraceCopier *copier);

/*
 * For two traces that are copied into one. `carried` began the later trace from the earlier. What it copied is then one
 * thing in both, and gets its later description.
 */
void copier_join(TraceCopier *earlier, const TraceCopier *carried, TraceCopier *later);

/* 0 stays 0. */
ModuleId copier_module(TraceCopier *copier, ModuleId id);
StackId copier_stack(TraceCopier *copier, StackId id);
ThreadId copier_thread(TraceCopier *copier, ThreadId id);
ObjectId copier_object(TraceCopier *copier, ObjectId id);

/* These copy nothing, and give 0 for what has not been copied. */
ThreadId copier_find_thread(const TraceCopier *copier, ThreadId id);
ObjectId copier_find_object(const TraceCopier *copier, ObjectId id);

/* Copies all that the event names, and changes its ids. */
void copier_renumber(TraceCopier *copier, Event *event);

/* Copies the machine code of the functions that the copied stacks pass, and the lines of all their instructions. */
void copier_add_code(TraceCopier *copier);
