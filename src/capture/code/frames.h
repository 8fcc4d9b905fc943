/* Turns addresses into a trace's frames and stacks, naming each address once. One thread at a time. */
#pragma once

#include "capture/code/modules.h"
#include "symbols/kernel_symbols.h"
#include "symbols/symbolizer.h"
#include "trace/copier.h"
#include "unwind/unwinder.h"

typedef struct FrameWriter FrameWriter;

FrameWriter *frames_new(TraceWriter *writer);
void frames_free(FrameWriter *frames);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FrameWriter, frames_free)

/* Takes over the symbols. Without any, kernel frames collapse into one named [kernel]. */
void frames_set_kernel_symbols(FrameWriter *frames, KernelSymbols *symbols);

/* Notes that JIT compilers may have named more code since their map files were last read. */
void frames_expire_generated(FrameWriter *frames);

ModuleId frames_module(FrameWriter *frames, const CodeModule *module);

/* NULL for a module without a binary. */
Symbolizer *frames_symbolizer(FrameWriter *frames, const CodeModule *module);

FrameId frames_intern(FrameWriter *frames, const CodeModule *module, uint64_t address);

/* atomic_distance() at a frame that has been added. */
int frames_atomic_distance(FrameWriter *frames, const UnwoundFrame *frame);

/* These extend `outer` by frames that are given innermost first. Each `module` is a CodeModule. */
StackId frames_add_user(FrameWriter *frames, StackId outer, const UnwoundFrame *unwound, uint32_t count);
StackId frames_add_kernel(FrameWriter *frames, StackId outer, const uint64_t *addresses, uint32_t count,
                          bool leaf_is_exact);

/* For each sample of user code, so that its function's machine code can earn a place in the trace. */
void frames_note_sample(FrameWriter *frames, const UnwoundFrame *unwound, uint32_t count);

/* Stores the rest of the machine code that is worth keeping. The modules must still be alive. */
void frames_finish(FrameWriter *frames);

/* For a writer that has been restarted. Each address is named again when it is next met. */
void frames_renew(FrameWriter *frames, TraceCopier *copier);
