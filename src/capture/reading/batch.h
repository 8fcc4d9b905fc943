/* What a few CPUs produced in one round: raw events, and stacks that have been unwound but not yet named. */
#pragma once

#include "capture/bpf/shared.h"
#include "capture/code/address_space.h"

/* The memory that a sampled locked instruction seems to have used. */
typedef struct {
	uint64_t address; /* 0 if there is none. */
	const CodeModule *module;
	uint64_t elf_address;
	int32_t pid;
	int32_t distance; /* As atomic_guess_target() gives it. */
} SampledMemory;

typedef struct {
	struct raw_event event;
	SampledMemory memory;
	UnwoundFrame precise_leaf; /* Without a module if the first frame is the one. */
	uint64_t callers_print;    /* A hash of the root and all frames but the first. 0 if their names may change. */
	StackId root;
	uint32_t first_frame;
	uint32_t first_kernel_frame;
	uint16_t frame_count;
	uint16_t kernel_frame_count;
} TakenStack;

typedef struct {
	GByteArray *events;    /* Records that begin with a struct raw_event, in order of time. */
	GArray *stacks;        /* TakenStack */
	GArray *frames;        /* UnwoundFrame */
	GArray *kernel_frames; /* uint64_t */
	bool has_32_bit_stack;
	GArray *unmapped_pids; /* int32_t: processes that were executing where we know of no mapping. */
} Batch;

Batch *batch_new(void);
void batch_free(Batch *batch);
size_t batch_size(const Batch *batch);

/* Innermost first. NULL if it has none. */
static inline const UnwoundFrame *batch_frames(const Batch *batch, const TakenStack *stack)
{
	return stack->frame_count ? &g_array_index(batch->frames, UnwoundFrame, stack->first_frame) : NULL;
}

void batch_add_event(Batch *batch, struct raw_event event);
void batch_add_identity(Batch *batch, struct raw_event event, const char *name);

/* Return false to drop a sample that was taken at this user address. Called on any thread. */
typedef bool (*SampleFilter)(int32_t pid, uint64_t address, void *data);

/* What one thread needs in order to unwind. */
typedef struct {
	Unwinder *unwinder;
	const AddressSpaces *spaces;
	SampleFilter keep_sample;
	void *data;
	RuntimeNotes notes; /* Of the stack in hand. */
	UnwoundStack scratch;
} Walker;

Walker *walker_new(const AddressSpaces *spaces, SampleFilter keep_sample, void *data);
void walker_free(Walker *walker);

/* Notes in a description of a futex which module it lies in, while the mappings are known. */
void walker_locate_futex(const Walker *walker, struct raw_object *futex);

/* Unwinds the stack, and returns its entry. Returns NULL if it was dropped. `input` needs no FindRegion. */
TakenStack *batch_add_stack(Batch *batch, Walker *walker, const struct raw_event *event, int32_t pid,
                            UnwindInput *input);

/* The same for a record from the kernel side. */
void batch_add_raw_stack(Batch *batch, Walker *walker, const struct raw_stack *record);
