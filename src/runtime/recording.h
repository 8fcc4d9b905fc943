/* Finds managed runtimes in the target, and has them add their frames to its stacks. Threads may share all of it. */
#pragma once

#include "runtime/hint.h"
#include "symbols/binary.h"
#include "symbols/source.h"
#include "unwind/unwinder.h"

typedef struct RuntimeBuild RuntimeBuild;
typedef struct RuntimeProcess RuntimeProcess;

/* What a runtime's BPF code copied beside a stack. */
typedef struct {
	const uint8_t *bytes;
	uint32_t size;
} RuntimeNotes;

/* A frame that a runtime has named. Its UnwoundFrame holds a pointer to this, in place of an ELF address. */
typedef struct {
	uint64_t address; /* Made up, like the start of its function. */
	SourceInfo source;
} ManagedFrame;

/* Gives the handle for the frames that a runtime names. */
typedef void *(*AddManagedModule)(const char *name, void *data);

/* NULL if the binary holds no runtime. It must outlive the result. `module` is the handle of its native frames. */
RuntimeBuild *runtime_build_new(const Binary *binary, bool is_program, void *module, AddManagedModule add, void *data);
void runtime_build_free(RuntimeBuild *build);

/* A sentence on what the trace lacks, or NULL. One may come at any time. */
const char *runtime_build_caveat(const RuntimeBuild *build, bool lacks_perf_map);

/* Whether all of the binary is system code. */
bool runtime_build_is_plumbing(const RuntimeBuild *build);

/* What to tell the BPF programs, but for the bias. NULL if they have nothing to do. */
const struct runtime_hint *runtime_build_hint(const RuntimeBuild *build);

/* NULL for a version that is not known. */
RuntimeProcess *runtime_process_new(RuntimeBuild *build, int32_t pid, uint64_t bias);
void runtime_process_free(RuntimeProcess *process);

/* As unwinder_walk(), with the runtime's help. `process` may be NULL. */
void runtime_unwind(RuntimeProcess *process, Unwinder *unwinder, UnwindInput *input, RuntimeNotes notes,
                    UnwoundStack *stack);

/* What a name from a perf map says. Its parts are kept in `strings`. */
SourceLocation runtimes_split_name(const char *name, GStringChunk *strings);

/* For a frame whose module came from an AddManagedModule. It lives as long as its build. */
static inline const ManagedFrame *managed_frame(uint64_t elf_address)
{
	return GSIZE_TO_POINTER(elf_address);
}
