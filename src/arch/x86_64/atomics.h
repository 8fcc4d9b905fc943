/* Locked instructions, and the memory that they use. A timer's sample usually falls just after the slow instruction. */
#pragma once

#include "arch/x86_64/code_reader.h"
#include "arch/x86_64/registers.h"

#include <stdbool.h>

enum {
	ATOMIC_NONE = -1
};

/* How many bytes before the address one begins: its size if it ends there, or else 0 if it begins there. */
int atomic_distance(uint64_t address, uint64_t function_start, CodeReader read, const void *source);

/*
 * The same from the nearby bytes alone, which can mislead. It also gives the run-time address of the memory, from the
 * registers of a sample at `address`, and is ATOMIC_NONE if they no longer show that.
 */
int atomic_guess_target(uint64_t address, CodeReader read, const void *source, const Registers *registers,
                        uint64_t *target);
