/*
 * Where in x86-64 code a uprobe is safe and cheap. The kernel emulates pushes, no-ops and direct jumps and calls, and
 * single-steps everything else, at several times the cost. So a probe moves to such a neighbour where nothing that
 * takes time lies between.
 */
#pragma once

#include "arch/x86_64/flow.h"

typedef struct {
	uint64_t address;
	int32_t pushed;    /* How far the stack pointer there lies below that at the wanted instruction. */
	uint8_t condition; /* Of cpu/operand.h: whether this pass is one of the wanted instruction. */
	bool is_stepped;
} ProbePlace;

/* A function's decoded code, with its bytes. */
typedef struct {
	const Flow *flow;
	const uint8_t *bytes;
} ProbedCode;

/* A place that is passed once, right after control reaches this instruction. False if there is no safe one. */
bool probe_place_after(ProbedCode code, uint32_t index, ProbePlace *place);

/* The same for a function's entry, at a place where its arguments are still in their registers. */
bool probe_place_with_arguments(ProbedCode code, uint32_t index, ProbePlace *place);

/* A place that is passed right before this return. */
ProbePlace probe_place_of_return(ProbedCode code, uint32_t index);

/* The place at which a direct jump or call is about to be taken. False if there is no safe one. */
bool probe_place_of_jump(ProbedCode code, uint32_t index, ProbePlace *place);

enum {
	GO_STACK_CHECK_SIZE = 14
};

/* The offset of the jump that ends the stack check at the start of a Go function, or 0 if there is none. */
uint32_t probe_go_stack_check(const uint8_t start[GO_STACK_CHECK_SIZE]);

/* The constant addresses (uint64_t) that the code puts in registers: for an IFUNC resolver, its choices. */
GArray *probe_loaded_addresses(ProbedCode code);

/* What may be a direct call or jump. Only decoding can confirm it. */
typedef struct {
	int32_t end;
	int32_t target;
} Transfer;

/* Appends the Transfers in a stretch of code, as offsets from its start. The PLT may lie outside it. */
void probe_scan_transfers(const uint8_t *bytes, uint32_t size, GArray *transfers);

/* Appends the ends (uint64_t) of what may be short jumps to `target`, or 32-bit distances to it in any instruction. */
void probe_scan_distances(const uint8_t *bytes, size_t size, uint64_t address, uint64_t target, GArray *ends);
