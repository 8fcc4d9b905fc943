/*
 * Works out the frame of code that has no unwind tables, by following its instructions to a return and keeping
 * count of what they do to the stack. This covers PLT stubs, start-up code and hand-written assembly.
 */
#pragma once

#include "arch/x86_64/code_reader.h"
#include "arch/x86_64/registers.h"

#include <stdbool.h>

typedef struct {
	CpuRegister base;                     /* The stack pointer or the frame pointer. */
	int32_t cfa_offset;                   /* From `base` to the caller's stack pointer. */
	int32_t saved_at[CPU_REGISTER_COUNT]; /* From the caller's stack pointer. 0 if not saved. */
	uint32_t kept;                        /* One bit for each register that still has the caller's value. */
} FrameLayout;

/* `address` is that of the next instruction to run. False if no path from it can be followed to a return. */
bool stack_scan(uint64_t address, CodeReader read, const void *source, FrameLayout *layout);

/*
 * For a return address in a function that never returns: follows the instructions from the function's start instead.
 * False if no nearby start leads to the address with the stack aligned for a call.
 */
bool stack_scan_from_start(uint64_t address, CodeReader read, const void *source, FrameLayout *layout);

/* Whether the frame leaves the stack aligned as the ABI demands at a call. */
static inline bool frame_layout_suits_call(const FrameLayout *layout)
{
	return layout->cfa_offset % CPU_STACK_ALIGNMENT == 0;
}
