/*
 * What a module for a managed runtime provides. Any member may be NULL. The rest of whyslow goes through recording.h
 * and reading.h, and knows no runtime by name. docs/internals/runtimes.md has the methods.
 */
#pragma once

#include "runtime/reading.h"
#include "runtime/recording.h"
#include "unwind/takeover.h"

typedef struct {
	/* While recording. The calls for one RuntimeBuild never overlap. */

	const char *module_name; /* Of the frames that it names, such as "[python]". */
	/* Called once for each binary, so it must refuse quickly. An unknown version gets a caveat and no `state`. */
	bool (*recognise)(RuntimeBuild *build);
	const char *without_perf_map; /* The caveat for generated code that no perf map names. */
	/* Reads a name from its perf map. False, with no change, if the name is not of that form. */
	bool (*split_name)(const char *name, GStringChunk *strings, SourceLocation *location);
	void (*free_build)(void *state);
	void (*free_process)(void *state);
	/* Offered every frame of a process, from the innermost outwards. */
	TakeoverResult (*step)(RuntimeProcess *process, Takeover *takeover);
	/* Changes a stack that has been unwound. */
	void (*add_frames)(RuntimeProcess *process, RuntimeNotes notes, UnwoundStack *stack);

	/* While reading. These see the code of every program, so they must match only their own runtime's. */

	/* Whether the code is the runtime's plumbing, its standard library or an installed package. */
	bool (*owns)(const RuntimeCode *code);
	const RuntimeSign *signs; /* Ends with a blank one. */
	const char *const
		*housekeepers; /* Names of threads, cut to 15 bytes and matched as signs are. Ends with NULL. */
} Runtime;

/* A binary that holds a runtime. */
struct RuntimeBuild {
	const Runtime *runtime;
	const Binary *binary;
	bool is_program;
	bool is_plumbing;         /* Set it if the binary holds no code of the user's. The trace then says so. */
	void *module;             /* The handle that its native frames have. */
	void *state;              /* The runtime's own. Without it, `step` and `add_frames` are not called. */
	struct runtime_hint hint; /* For a runtime that has BPF code. */

	/* Private. */
	GMutex lock;
	char *caveat;
	struct RuntimeNames *names;
};

/* A process that has mapped such a binary, from its fork or that mapping until its exec or its end. */
struct RuntimeProcess {
	RuntimeBuild *build;
	int32_t pid;
	uint64_t bias; /* Run-time address minus ELF address, in the build's binary. */
	void *state;   /* The runtime's own. NULL at first. */
};

/* Every runtime, and then NULL. */
extern const Runtime *const runtimes[];

/*
 * The frame that stands at these locations: the real function first, then each one inlined into it. It copies them,
 * and equal ones give the same frame. Set `is_system` for code that the user did not write, or leave that to `owns`.
 */
UnwoundFrame runtime_frame(RuntimeBuild *build, const SourceLocation *locations, uint32_t count);

/* A sentence on what the trace lacks. Only a build's first is kept. */
void runtime_caveat(RuntimeBuild *build, const char *format, ...) G_GNUC_PRINTF(2, 3);
