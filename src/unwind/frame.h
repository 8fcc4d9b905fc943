/* The registers of one frame, and reads from the copied stack. For unwind/ and runtime/. */
#pragma once

#include "unwind/rule.h"
#include "unwind/unwinder.h"

#include <string.h>

typedef struct {
	Registers registers;
	uint32_t known; /* One bit for each register. */
} Frame;

static inline bool frame_get(const Frame *frame, uint64_t which, uint64_t *value)
{
	if (which >= CPU_REGISTER_COUNT || !(frame->known >> which & 1))
		return false;
	*value = frame->registers.values[which];
	return true;
}

static inline bool stack_copy_has_page(const StackCopy *copy, uint64_t address)
{
	uint64_t page = address / UNWIND_PAGE_SIZE - copy->address / UNWIND_PAGE_SIZE;
	return page >= 64 || !(copy->missing_pages >> page & 1);
}

static inline bool stack_copy_read(const StackCopy *copy, uint64_t address, uint64_t *value)
{
	uint64_t offset = address - copy->address;
	if (offset >= copy->size || copy->size - offset < sizeof *value)
		return false;
	if (copy->missing_pages &&
	    !(stack_copy_has_page(copy, address) && stack_copy_has_page(copy, address + sizeof *value - 1)))
		return false;
	memcpy(value, copy->bytes + offset, sizeof *value);
	return true;
}

static inline bool stack_read(const UnwindInput *input, uint64_t address, uint64_t *value)
{
	return stack_copy_read(&input->stacks[0], address, value) || stack_copy_read(&input->stacks[1], address, value);
}
