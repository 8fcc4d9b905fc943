/* Turns the stacks of a batch into those of a trace. */
#pragma once

#include "capture/reading/batch.h"
#include "capture/writing/objects.h"

typedef struct StackWriter StackWriter;

StackWriter *stacks_new(FrameWriter *frames, Roster *roster, ObjectWriter *objects);
void stacks_free(StackWriter *stacks);

/* Takes the stack's own event, with the trace's ids, and gives it the stack. False if there is nothing to write yet. */
bool stacks_complete(StackWriter *stacks, Event *event, const TakenStack *taken, const Batch *batch);

void stacks_forget_thread(StackWriter *stacks, ThreadId thread);

/* See transcriber_renew(). */
void stacks_renew(StackWriter *stacks, TraceCopier *copier);
