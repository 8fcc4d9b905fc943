/* Values and conditions that a probe reads from the registers of x86-64. The BPF programs include this too. */
#pragma once

#include "arch/x86_64/kernel_words.h"

#include <stdbool.h>
#include <stdint.h>

typedef enum {
	OPERAND_NONE,
	OPERAND_VALUE,  /* base + (index << scale_shift) + displacement */
	OPERAND_MEMORY, /* What lies at that address. */
} OperandKind;

/* Any other register is a KernelWord. */
enum {
	OPERAND_NO_REGISTER = KERNEL_WORD_COUNT
};

typedef struct {
	int64_t displacement;
	uint8_t kind;
	uint8_t base;
	uint8_t index;
	uint8_t scale_shift;
	uint8_t size; /* In bytes. */
	bool is_signed;
} Operand;

/* Finds a symbol's distance from the probe. */
typedef bool (*OperandSymbols)(const char *name, int64_t *distance, void *data);

/* Parses a USDT argument, such as "-4@8(%rbp)". What it cannot follow is OPERAND_NONE. */
Operand operand_parse(const char *text, OperandSymbols find_symbol, void *data);

typedef enum {
	CONVENTION_C,
	CONVENTION_GO,
	CONVENTION_SYSCALL,
} Convention;

enum {
	REGISTER_ARGUMENTS = 6
};

/* An integer argument, counted from 0, as a call begins. */
Operand operand_of_argument(Convention convention, unsigned index);

/* A condition is the low four bits of a conditional jump's opcode, whose lowest bit negates it, or this. */
enum {
	CONDITION_ALWAYS = 16
};

static inline bool condition_holds(uint8_t condition, uint64_t flags)
{
	uint32_t carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1, sign = flags >> 7 & 1,
		 overflow = flags >> 11 & 1, less = sign ^ overflow;
	uint32_t truths = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 | parity << 5 |
	                  less << 6 | (less | zero) << 7 | 1 << 8;
	return (truths >> (condition >> 1 & 15) ^ condition) & 1;
}
