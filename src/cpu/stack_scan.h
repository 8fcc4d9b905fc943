/*
 * Works out the frame of code that has no unwind tables, by following its instructions to a return and keeping
 * count of what they do to the stack. This covers PLT stubs, start-up code and hand-written assembly.
 */
#pragma once

#include "cpu/registers.h"

#include <stdbool.h>
#include <stddef.h>

typedef struct {
	CpuRegister base;                     /* The stack pointer or the frame pointer. */
	int32_t cfa_offset;                   /* From `base` to the caller's stack pointer. */
	int32_t saved_at[CPU_REGISTER_COUNT]; /* From the caller's stack pointer. 0 if not saved. */
	uint32_t kept;                        /* One bit for each register that still has the caller's value. */
} FrameLayout;

/* Copies up to `size` bytes of code, and returns how many there were. */
typedef size_t (*ReadCode)(uint64_t address, uint8_t *out, size_t size, const void *data);

/* `address` is that of the next instruction to run. False if no path from it can be followed to a return. */
bool stack_scan(uint64_t address, ReadCode read, const void *data, FrameLayout *layout);
