/*
 * The machine code that stands for each kind of instruction. Every function appends to the cache's code, and records
 * a stop point wherever the way back to the native state changes. `segment` is the one being written.
 */
#pragma once

#include "burst/translator/internal.h"

/* Each returns the offset of a displacement for emit_link() to fill in, or 0 if it has none. */

/* Only where the flags are dead. A limited counter branches when it is full. */
uint32_t emit_flag_counter(CodeCache *cache, uint32_t segment, uint64_t address);
/* Keeps the flags. `dead` is a register that it may overwrite, or NO_REGISTER. */
uint32_t emit_register_counter(CodeCache *cache, uint32_t segment, uint64_t address, int dead);
uint32_t emit_branch(CodeCache *cache, uint32_t segment, const NativeInstruction *branch);
uint32_t emit_jump(CodeCache *cache, uint64_t target);
uint32_t emit_call(CodeCache *cache, uint32_t segment, const NativeInstruction *call);

/* False if the instruction cannot be moved. */
bool emit_plain(CodeCache *cache, uint32_t segment, const NativeInstruction *instruction);

/* With `count`, these also serve as the segment's counter. */
void emit_return(CodeCache *cache, uint32_t segment, const NativeInstruction *ret, bool count);
void emit_indirect(CodeCache *cache, uint32_t segment, const NativeInstruction *branch, bool count);

/* Takes the returns to an address, and falls through to whatever is emitted next. */
void emit_return_pad(CodeCache *cache, uint64_t address);

/* Lets indirect branches reach an address that has a translation. */
void emit_indirect_target(CodeCache *cache, const CodePiece *piece, uint64_t address);

/* Leaves the cache for an original address. `segment` is unfinished there, or 0. */
void emit_exit(CodeCache *cache, uint64_t address, unsigned cause, uint32_t segment);
void emit_syscall_exit(CodeCache *cache, uint64_t address);

void emit_link(CodeCache *cache, uint32_t displacement_offset, uint32_t destination_offset);
