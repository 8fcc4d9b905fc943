/* Names and source lines of one binary, from its symbols, DWARF and separate debug files. One thread at a time. */
#pragma once

#include "symbols/binary.h"
#include "symbols/source.h"

typedef struct Symbolizer Symbolizer;

/*
 * Cheap: tables are read on first use. Debug files are sought under `root_fd`, the root directory of the process
 * that maps the binary (duplicated; may be -1), and then under our own root.
 */
Symbolizer *symbolizer_new(Binary *binary, int root_fd);
void symbolizer_free(Symbolizer *symbolizer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Symbolizer, symbolizer_free)

/*
 * Always answers, at worst with the name "module+0xADDRESS". For a caller's frame, pass the return address minus 1.
 * The result is valid until the next call.
 */
SourceInfo symbolizer_describe(Symbolizer *symbolizer, uint64_t elf_address);

/* Why some debug information that the answers so far called for could not be read, or NULL. */
const char *symbolizer_fault(const Symbolizer *symbolizer);

typedef struct {
	uint64_t elf_address;
	uint64_t size;
	const char *name;        /* As SourceLocation.function. */
	const char *symbol_name; /* Exactly as in the symbol table. */
	bool is_fragment;        /* A .cold or .part piece: not where a call of the function begins. */
	bool is_indirect;        /* An IFUNC resolver. */
} FunctionSymbol;

/* Every function symbol, aliases included, sorted by address. Valid for the symbolizer's life. */
const FunctionSymbol *symbolizer_functions(Symbolizer *symbolizer, size_t *count);

/* The bounds of the code around an address, from symbols or .eh_frame, without reading DWARF. */
bool symbolizer_bounds(Symbolizer *symbolizer, uint64_t elf_address, uint64_t *start, uint64_t *size);

/* The name of the global variable that holds the address, for the caller to free, or NULL. */
char *symbolizer_variable(Symbolizer *symbolizer, uint64_t elf_address, uint64_t *offset, uint64_t *size);

/* Whether DWARF shows that the named function was inlined somewhere. */
bool symbolizer_has_inlined_copies(Symbolizer *symbolizer, const char *name);
