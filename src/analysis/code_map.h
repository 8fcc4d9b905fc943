/* The machine code in a trace, decoded, with every instruction numbered and tied to its source position. */
#pragma once

#include "arch/x86_64/flow.h"
#include "trace/code.h"

/* Counts from 1, in order of module and address. 0 means none. */
typedef uint32_t InstructionId;

/* A contiguous piece of code: a function, its cold part or a stub. */
typedef struct {
	CodeRecord code;
	Flow *flow; /* NULL if the bytes do not decode. The routine then has no instructions. */
	InstructionId first;
} Routine;

typedef struct {
	const Routine *routine;
	const Instruction *instruction;
	FrameId frame; /* Has this instruction's source position, though perhaps an earlier address. */
} MappedInstruction;

typedef struct {
	const Trace *trace;
	Routine *routines;
	uint32_t routine_count;
	MappedInstruction *instructions; /* By id. */
	uint32_t instruction_limit;
	InstructionId *by_frame; /* The instruction that holds each frame's address. */
} CodeMap;

/* One record's instructions, with the targets of its jump tables. NULL if the bytes do not decode. */
Flow *code_map_decode(const CodeRecord *code);

CodeMap *code_map_new(const Trace *trace);
void code_map_free(CodeMap *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CodeMap, code_map_free)

/* The routine that holds an address, or NULL. */
const Routine *code_map_routine(const CodeMap *map, ModuleId module, uint64_t elf_address);

/* The instruction that starts at the frame's address, or 0. */
InstructionId code_map_at_frame(const CodeMap *map, FrameId frame);

/* Where a direct branch, jump or call leads, or 0 if the trace lacks that code. */
InstructionId code_map_target(const CodeMap *map, InstructionId id);

char *code_map_disassemble(const CodeMap *map, InstructionId id);

static inline const Instruction *code_map_instruction(const CodeMap *map, InstructionId id)
{
	return map->instructions[id].instruction;
}

static inline InstructionId routine_end(const Routine *routine)
{
	return routine->first + (routine->flow ? routine->flow->count : 0);
}
