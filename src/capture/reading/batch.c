#include "capture/reading/batch.h"

#include "arch/x86_64/atomics.h"

#include <linux/perf_event.h>
#include <string.h>

Batch *batch_new(void)
{
	Batch *batch = g_new0(Batch, 1);
	batch->events = g_byte_array_new();
	batch->stacks = g_array_new(FALSE, FALSE, sizeof(TakenStack));
	batch->frames = g_array_new(FALSE, FALSE, sizeof(UnwoundFrame));
	batch->kernel_frames = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	batch->unmapped_pids = g_array_new(FALSE, FALSE, sizeof(int32_t));
	return batch;
}

void batch_free(Batch *batch)
{
	g_byte_array_unref(batch->events);
	g_array_unref(batch->stacks);
	g_array_unref(batch->frames);
	g_array_unref(batch->kernel_frames);
	g_array_unref(batch->unmapped_pids);
	g_free(batch);
}

size_t batch_size(const Batch *batch)
{
	return batch->events->len + batch->stacks->len * sizeof(TakenStack) +
	       batch->frames->len * sizeof(UnwoundFrame) + batch->kernel_frames->len * sizeof(uint64_t);
}

void batch_add_event(Batch *batch, struct raw_event event)
{
	event.words = sizeof event / 8;
	g_byte_array_append(batch->events, (const guint8 *)&event, sizeof event);
}

void batch_add_identity(Batch *batch, struct raw_event event, const char *name)
{
	struct raw_identity identity = { .event = event };
	identity.event.kind = RAW_IDENTITY;
	identity.event.words = sizeof identity / 8;
	g_strlcpy(identity.name, name, sizeof identity.name);
	g_byte_array_append(batch->events, (const guint8 *)&identity, sizeof identity);
}

Walker *walker_new(const AddressSpaces *spaces, SampleFilter keep_sample, void *data)
{
	Walker *walker = g_new0(Walker, 1);
	walker->unwinder = unwinder_new();
	walker->spaces = spaces;
	walker->keep_sample = keep_sample;
	walker->data = data;
	return walker;
}

void walker_free(Walker *walker)
{
	unwinder_free(walker->unwinder);
	g_free(walker);
}

void walker_locate_futex(const Walker *walker, struct raw_object *futex)
{
	AddressView view =
		address_spaces_view(walker->spaces, (int32_t)futex->event.other, (int64_t)futex->event.time_ns);
	futex->module = futex->event.other ? address_view_find_data(&view, futex->id, &futex->offset) : NULL;
}

static TakenStack *add_entry(Batch *batch, const struct raw_event *event, StackId root)
{
	TakenStack stack = { .event = *event, .root = root, .first_frame = batch->frames->len };
	g_array_append_val(batch->stacks, stack);
	return &g_array_index(batch->stacks, TakenStack, batch->stacks->len - 1);
}

static SampledMemory sampled_memory(const AddressView *view, int32_t pid, const UnwoundFrame *leaf,
                                    const Registers *registers)
{
	const Binary *binary = ((const CodeModule *)leaf->module)->binary;
	SampledMemory memory = { .pid = pid, .distance = ATOMIC_NONE };
	if (binary)
		memory.distance =
			atomic_guess_target(leaf->elf_address, binary_peek, binary, registers, &memory.address);
	if (memory.address)
		memory.module = address_view_find_data(view, memory.address, &memory.elf_address);
	return memory;
}

static uint64_t stir(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * UINT64_C(0xd6e8feb86659fd93);
	return hash ^ hash >> 32;
}

static uint64_t print_callers(const UnwoundStack *unwound)
{
	uint64_t print = 1 + unwound->whole;
	for (uint32_t i = 1; i < unwound->count; i++) {
		const CodeModule *module = unwound->frames[i].module;
		if (module->kind == MODULE_GENERATED)
			return 0;
		print = stir(stir(print, (uintptr_t)module), unwound->frames[i].elf_address);
	}
	return print;
}

TakenStack *batch_add_stack(Batch *batch, Walker *walker, const struct raw_event *event, int32_t pid,
                            UnwindInput *input)
{
	uint64_t address = input->registers.values[CPU_INSTRUCTION_POINTER];
	if (event->kind == EVENT_SAMPLE && walker->keep_sample && !walker->keep_sample(pid, address, walker->data))
		return NULL;

	AddressView view = address_spaces_view(walker->spaces, pid, (int64_t)event->time_ns);
	input->find_region = address_view_find;
	input->data = &view;
	input->time_ns = view.time_ns;
	UnwoundStack *unwound = &walker->scratch;
	runtime_unwind(address_view_runtime(&view), walker->unwinder, input, walker->notes, unwound);
	if (!unwound->count)
		g_array_append_val(batch->unmapped_pids, pid);

	TakenStack *stack = add_entry(batch, event, unwound->whole ? STACK_NONE : STACK_TRUNCATED);
	stack->frame_count = unwound->count;
	stack->callers_print = print_callers(unwound);
	g_array_append_vals(batch->frames, unwound->frames, unwound->count);
	if (event->kind == EVENT_SAMPLE && unwound->count && !input->in_syscall)
		stack->memory = sampled_memory(&view, pid, unwound->frames, &input->registers);
	return stack;
}

static TakenStack *add_user_half(Batch *batch, Walker *walker, const struct raw_stack *record)
{
	/* io_uring's workers have no user side. */
	if (record->root || record->event.kind == RAW_WAIT_KERNEL_STACK || !record->registers[WORD_IP])
		return add_entry(batch, &record->event, record->root);
	if ((uint16_t)record->registers[WORD_CS] == USER_32_BIT_CS) {
		batch->has_32_bit_stack = true;
		return add_entry(batch, &record->event, STACK_TRUNCATED);
	}

	UnwindInput input = {
		.registers = registers_from_kernel(record->registers),
		.stack_top = record->stack_top,
		.suspended = { record->suspended_ip, record->suspended_sp },
		.in_syscall = (int64_t)record->registers[WORD_ORIG_AX] >= 0,
	};
	for (size_t i = 0; i < G_N_ELEMENTS(record->copies); i++) {
		const struct raw_copy *copy = &record->copies[i];
		input.stacks[i] =
			(StackCopy){ copy->address, record->bytes + copy->offset, copy->size, copy->missing_pages };
	}
	walker->notes = (RuntimeNotes){ record->bytes + record->notes_offset, record->notes_size };
	return batch_add_stack(batch, walker, &record->event, (int32_t)record->pid, &input);
}

void batch_add_raw_stack(Batch *batch, Walker *walker, const struct raw_stack *record)
{
	TakenStack *stack = record->event.kind != RAW_VOID ? add_user_half(batch, walker, record) : NULL;
	if (!stack)
		return;
	stack->first_kernel_frame = batch->kernel_frames->len;
	/* The chain of a precise event has perf's markers among its addresses. */
	for (uint32_t i = 0; i < MIN(record->kernel_depth, RAW_KERNEL_DEPTH); i++)
		if (record->kernel_frames[i] < PERF_CONTEXT_MAX)
			g_array_append_val(batch->kernel_frames, record->kernel_frames[i]);
	stack->kernel_frame_count = batch->kernel_frames->len - stack->first_kernel_frame;

	if (record->precise_ip) {
		AddressView view =
			address_spaces_view(walker->spaces, (int32_t)record->pid, (int64_t)record->event.time_ns);
		const CodeRegion *region = address_view_find(record->precise_ip, &view);
		if (region)
			stack->precise_leaf = (UnwoundFrame){ region->module, record->precise_ip - region->bias };
	}
}
