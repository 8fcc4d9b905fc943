/* The function symbols of a binary and its debug file, with names for its PLT stubs. */
#pragma once

#include "symbols/binary.h"
#include "symbols/ranges.h"

typedef struct {
	Range range;
	const char *symbol_name;
	const char *name;      /* Filled in by symbol_table_name(). */
	const char *all_names; /* Likewise, by symbol_table_all_names(). */
	const char *file;      /* The source file of a static function, or NULL. */
	bool is_static;
	bool is_hidden; /* Shared by the binary's files, and by no others. */
	bool is_system; /* Part of a C library that was linked in. */
	bool is_exported;
	bool is_indirect;
	bool is_stub;  /* A PLT entry. `symbol_name` is that of its target. */
	bool is_label; /* It has no type: hand-written assembly. */
} Symbol;

typedef struct SymbolTable SymbolTable;

/* `debug_file` may be NULL. Neither file is used after the call. */
SymbolTable *symbol_table_read(const Binary *binary, const Binary *debug_file);
void symbol_table_free(SymbolTable *table);

/* Every Symbol, sorted by address. */
GArray *symbol_table_all(SymbolTable *table);

/* Of the symbols that cover the address, the one with the best-known name, or NULL. */
Symbol *symbol_table_find(SymbolTable *table, uint64_t elf_address);

/* The symbol's name for people. Valid for the table's life. */
const char *symbol_table_name(SymbolTable *table, Symbol *symbol);

/* The same, or "compress or verify" where the linker or compiler has folded identical functions into one. */
const char *symbol_table_all_names(SymbolTable *table, Symbol *symbol);

/* The source file that sets the function apart from others of its name, or NULL. */
const char *symbol_table_file(SymbolTable *table, const Symbol *symbol);

/* The range of the .eh_frame entry that covers the address, or NULL. */
const Range *symbol_table_frame_range(SymbolTable *table, uint64_t elf_address);
