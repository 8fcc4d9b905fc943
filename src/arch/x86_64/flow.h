/* The control flow of one function, recovered from its bytes alone. Any bytes are safe to pass. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum {
	FLOW_NEXT,
	FLOW_BRANCH, /* Conditional. */
	FLOW_JUMP,
	FLOW_INDIRECT_JUMP,
	FLOW_CALL,
	FLOW_INDIRECT_CALL,
	FLOW_RETURN,
	FLOW_TRAP,
} FlowKind;

typedef enum {
	TRAIT_LOADS = 1 << 0, /* From memory other than the stack, which is nearly always in the cache. */
	TRAIT_STORES = 1 << 1,
	TRAIT_SLOW = 1 << 2,    /* Takes many cycles even without a cache miss: a division, a fence, a syscall. */
	TRAIT_REPEATS = 1 << 3, /* Can be interrupted half-way. */
	TRAIT_FUSES = 1 << 4,   /* A processor may retire it as one with the branch that follows. */
	TRAIT_PADDING = 1 << 5, /* A no-op that nothing leads to. */
	TRAIT_NOP = 1 << 6,
	TRAIT_LEADER = 1 << 7,   /* The first of a basic block. */
	TRAIT_INDIRECT = 1 << 8, /* In a jump table, or reached by nothing else: indirect jumps may lead here. */
	TRAIT_PAUSES = 1 << 9,
	TRAIT_GLOBAL = 1 << 10, /* It loads or stores at one fixed address. */
} InstructionTraits;

typedef struct {
	uint64_t address;
	/* Of a direct branch, jump or call. For any other instruction, a constant address that it names, or 0. */
	uint64_t target;
	uint8_t size;
	uint8_t kind;    /* FlowKind */
	uint16_t traits; /* InstructionTraits */
	/* A list of the direct branches and jumps that lead here, as indices. It ends with FLOW_NONE. */
	uint32_t first_jump;
	uint32_t next_jump;
} Instruction;

#define FLOW_NONE UINT32_MAX

typedef struct {
	Instruction *instructions;
	uint32_t count; /* At least 1. */
	bool has_indirect_jump;
} Flow;

/* NULL unless the bytes are whole instructions, with every jump among them landing on one. */
Flow *flow_recover(const uint8_t *bytes, size_t size, uint64_t address);
void flow_free(Flow *flow);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Flow, flow_free)

/* Notes an entry of a jump table. An address that starts no instruction is ignored. */
void flow_add_indirect_target(Flow *flow, uint64_t address);

/* The index of the instruction that holds the address, or that starts exactly there. Otherwise FLOW_NONE. */
uint32_t flow_holding(const Flow *flow, uint64_t address);
uint32_t flow_at(const Flow *flow, uint64_t address);

/* Whether control can pass from the instruction before this index to it, perhaps by way of a call. */
bool flow_falls_into(const Flow *flow, uint32_t index);

/* The instruction that starts at `bytes`, in AT&T syntax. */
char *flow_disassemble(const uint8_t *bytes, const Instruction *instruction);

static inline bool instruction_is_call(const Instruction *instruction)
{
	return instruction->kind == FLOW_CALL || instruction->kind == FLOW_INDIRECT_CALL;
}

static inline bool instruction_jumps_directly(const Instruction *instruction)
{
	return instruction->kind == FLOW_BRANCH || instruction->kind == FLOW_JUMP;
}
