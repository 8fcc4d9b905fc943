/* What one address in a JVM's code cache says of the frame that stands there: its name, and its size. */
#pragma once

#include "runtime/hotspot/code_cache.h"
#include "runtime/hotspot/methods.h"
#include "runtime/runtime.h"

/* All that is known of one process. */
typedef struct {
	RuntimeBuild *build;
	Jvm jvm;
	CodeHeaps *heaps; /* NULL if the JVM cannot be read. */
	JavaMethods *methods;
	uint64_t call_stub_return; /* Where the outermost of a run of Java frames returns to. */
	int64_t time_ns;           /* Of the stack in hand. */
	uint32_t vague_samples, doubts;
} JavaProcess;

/* How to find a frame's caller. */
typedef struct {
	CpuRegister base;
	int32_t size;             /* From `base` to just above the return address. 0 if unknown. */
	int32_t frame_pointer_at; /* From there to the caller's frame pointer. 0 if that is still in its register. */
} FrameShape;

typedef struct {
	BlobKind kind;
	UnwoundFrame frame; /* Not for the interpreter. */
	FrameShape shape;   /* Likewise. */
	bool follows_call;
	bool is_safepoint; /* The compiler described this very address, as it does after each call of a method. */
	bool is_vague;     /* Another inlined method than the one named may be running. */
	bool is_unnamed;   /* Some of its methods are in doubt for this stack. */
	bool is_deoptimised;
	uint32_t original_pc_at; /* If it is: where in the frame the true address was put. */
} Site;

/* False if no code surely was at the address at the time of the stack. */
bool site_find(JavaProcess *process, uint64_t address, StopKind stop, Site *site);

UnwoundFrame site_of_method(JavaProcess *process, const JavaMethod *method, int64_t bytecode_index);
