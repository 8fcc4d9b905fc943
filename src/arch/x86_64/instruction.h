/* What the translator needs to know of one x86-64 instruction. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	INSTRUCTION_MAX_SIZE = 15,
	NO_REGISTER = -1
};

typedef enum {
	NATIVE_PLAIN,
	NATIVE_NOP,
	NATIVE_BRANCH,       /* jcc */
	NATIVE_COUNT_BRANCH, /* jrcxz and loop, which have no long form */
	NATIVE_JUMP,
	NATIVE_CALL,
	NATIVE_INDIRECT_JUMP,
	NATIVE_INDIRECT_CALL,
	NATIVE_RETURN,
	NATIVE_SYSCALL,
	NATIVE_UNSUPPORTED,
} NativeFlow;

typedef struct {
	const uint8_t *bytes;
	uint64_t address;
	uint64_t target; /* Of a direct branch, or of a RIP-relative operand. */
	uint8_t size;
	uint8_t flow;
	uint8_t opcode;
	uint8_t modrm_offset;
	uint8_t rex;            /* The low four bits of the REX prefix. */
	uint8_t segment_prefix; /* That of fs or gs, or 0. */
	int8_t overwritten;     /* A register that it sets whole without reading it, or NO_REGISTER. */
	bool is_rip_relative;
	bool reads_flags;
	bool overwrites_flags; /* All the arithmetic ones, without reading any. */
	bool is_label;         /* Left to the translator, like the next. */
	bool is_indirect_target;
} NativeInstruction;

/* False if the bytes end inside the instruction. Invalid bytes give a NATIVE_UNSUPPORTED of size 1. */
bool instruction_decode(const uint8_t *bytes, size_t size, uint64_t address, NativeInstruction *instruction);

/*
 * Copies a RIP-relative instruction to `out`, with its operand changed to [register + 0]. Returns that register,
 * which the instruction does not otherwise use, or NO_REGISTER.
 */
int instruction_rebase(const NativeInstruction *instruction, uint8_t *out);

static inline uint64_t instruction_end(const NativeInstruction *instruction)
{
	return instruction->address + instruction->size;
}

static inline bool native_is_straight(NativeFlow flow)
{
	return flow == NATIVE_PLAIN || flow == NATIVE_NOP;
}

static inline bool native_is_conditional(NativeFlow flow)
{
	return flow == NATIVE_BRANCH || flow == NATIVE_COUNT_BRANCH;
}

static inline bool native_is_direct(NativeFlow flow)
{
	return native_is_conditional(flow) || flow == NATIVE_JUMP || flow == NATIVE_CALL;
}
