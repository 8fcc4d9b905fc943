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
	FLOW_PLAIN,
	FLOW_NOP,
	FLOW_BRANCH,       /* jcc */
	FLOW_COUNT_BRANCH, /* jrcxz and loop, which have no long form */
	FLOW_JUMP,
	FLOW_CALL,
	FLOW_INDIRECT_JUMP,
	FLOW_INDIRECT_CALL,
	FLOW_RETURN,
	FLOW_SYSCALL,
	FLOW_UNSUPPORTED,
} Flow;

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
} Instruction;

/* False if the bytes end inside the instruction. Invalid bytes give a FLOW_UNSUPPORTED of size 1. */
bool instruction_decode(const uint8_t *bytes, size_t size, uint64_t address, Instruction *instruction);

/*
 * Copies a RIP-relative instruction to `out`, with its operand changed to [register + 0]. Returns that register,
 * which the instruction does not otherwise use, or NO_REGISTER.
 */
int instruction_rebase(const Instruction *instruction, uint8_t *out);

static inline uint64_t instruction_end(const Instruction *instruction)
{
	return instruction->address + instruction->size;
}

static inline bool flow_is_straight(Flow flow)
{
	return flow == FLOW_PLAIN || flow == FLOW_NOP;
}

static inline bool flow_is_conditional(Flow flow)
{
	return flow == FLOW_BRANCH || flow == FLOW_COUNT_BRANCH;
}

static inline bool flow_is_direct(Flow flow)
{
	return flow_is_conditional(flow) || flow == FLOW_JUMP || flow == FLOW_CALL;
}
