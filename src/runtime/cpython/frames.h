/* Names the Python frames that the BPF programs copied, and splices them into the native stack. */
#pragma once

#include "runtime/runtime.h"

/* Frames that stand for what the interpreter does, since a stripped one has no names for it. */
#define CPYTHON_GIL_FRAME "[GIL]"
#define CPYTHON_COLLECTION_FRAME "[garbage collection]"

typedef struct CPythonFrames CPythonFrames;

/* `evaluator` is the interpreter's main function. */
CPythonFrames *cpython_frames_new(const struct cpython_layout *layout, Range evaluator);
void cpython_frames_free(void *frames);

/* As Runtime.add_frames. The build's state is a CPythonFrames. */
void cpython_add_frames(RuntimeProcess *process, RuntimeNotes notes, UnwoundStack *stack);
