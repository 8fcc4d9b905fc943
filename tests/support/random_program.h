/* Seeded x86-64 programs that always end, for running natively and translated. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
	PROGRAM_CODE_SIZE = 64 << 10,
	PROGRAM_DATA_SIZE = 4 << 10, /* It follows the code. */
};

typedef struct {
	size_t entry;
	size_t end; /* Where its last instruction, an int3, ends. */
} RandomProgram;

/*
 * Writes a program that runs at `code`. It touches only its data and 4 KiB of stack. Some of its instructions may
 * raise SIGSEGV or SIGILL, and can then be skipped.
 */
RandomProgram random_program_write(uint8_t *code, uint32_t seed);
