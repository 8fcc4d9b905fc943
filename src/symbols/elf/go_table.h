/* The table of functions that the Go runtime keeps for its tracebacks (pclntab), in the formats of Go 1.18 on. */
#pragma once

#include "symbols/binary.h"
#include "symbols/ranges.h"

typedef struct GoTable GoTable;

/* NULL if the binary has none, or if it does not say where the code it describes begins. */
GoTable *go_table_read(const Binary *binary);
void go_table_free(GoTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GoTable, go_table_free)

typedef struct {
	Range range;
	const char *name;
	const char *file; /* NULL in inlined code, whose lines belong to another function. */
	uint32_t line;
	int32_t frame_size; /* Bytes between the stack pointer and the return address. */
	uint8_t kind;       /* The runtime's funcID, whose numbers change between versions. */
	bool is_top_frame;
	bool switches_stack;
} GoFunction;

/* Describes the function at an address. `table` may be NULL. */
bool go_table_find(const GoTable *table, uint64_t elf_address, GoFunction *function);

/* The kind of the functions that the compiler writes, which only call another. */
uint8_t go_table_wrapper_kind(const GoTable *table);

/* The code of the function with this name, and not that of its wrapper for calls from assembly. */
bool go_table_look_up(const GoTable *table, const char *name, Range *code);
