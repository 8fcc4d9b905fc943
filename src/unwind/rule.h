/* How to get from a frame at one address to its caller. Private to unwind/. */
#pragma once

#include "arch/x86_64/registers.h"
#include "unwind/cfi.h"

#include <elfutils/libdw.h>

typedef struct {
	const Dwarf_Op *operations;
	size_t count;
} Expression;

typedef enum {
	RULE_NONE,      /* Nothing is known: only a frame pointer can help. */
	RULE_EXACT,     /* From the compiler's tables. */
	RULE_INFERRED,  /* From reading the instructions. */
	RULE_SIGNAL,    /* The next frame was interrupted, and may be on another stack. */
	RULE_CLONE,     /* Outermost in a new thread; in its parent, as RULE_INFERRED. */
	RULE_OUTERMOST, /* There is no caller. */
	RULE_DEAD_END,  /* There may be a caller, and nothing leads to it. */
} RuleKind;

typedef enum {
	SAVED_AT_OFFSET,
	SAVED_IN_REGISTER,
	SAVED_BY_EXPRESSION,
} SavedHow;

typedef struct {
	uint16_t which; /* A CpuRegister. */
	uint16_t how;
	int32_t operand; /* An offset from the CFA, a register, or an index into the rule's expressions. */
} SavedRegister;

/*
 * The canonical frame address (CFA) is the caller's stack pointer, unless that is among the saved registers. Rules are
 * compared as bytes, so they have no padding.
 */
typedef struct {
	uint8_t kind;
	bool is_plausible;    /* False for a supposed return address that no call precedes. */
	bool is_trampoline;   /* Returned to without a call, so the return address itself lies in the function. */
	uint8_t cfa_register; /* CPU_REGISTER_COUNT: the last of the expressions gives the CFA. */
	int32_t cfa_offset;
	uint32_t kept; /* The registers whose values the caller shares, unless they are saved. */
	uint32_t saved_count;
	Expression *expressions; /* NULL, or one for each register and one for the CFA. */
	SavedRegister saved[CPU_REGISTER_COUNT];
} Rule;

/* How a frame came to stand at its address. */
typedef enum {
	STOP_INTERRUPTED, /* Before the instruction at the address. */
	STOP_SYSCALL,     /* In the syscall that ends there. */
	STOP_CALL,        /* In the call that ends there. */
} StopKind;

/* Takes a lock. The rule lives as long as the Cfi. */
const Rule *cfi_rule(Cfi *cfi, uint64_t elf_address, StopKind stop);

static inline void rule_save(Rule *rule, CpuRegister which, SavedHow how, int32_t operand)
{
	rule->saved[rule->saved_count++] = (SavedRegister){ which, how, operand };
}
