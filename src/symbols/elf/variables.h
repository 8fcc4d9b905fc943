/* The global variables of a binary and its debug file, those without initial values included. */
#pragma once

#include "symbols/binary.h"
#include "symbols/ranges.h"

typedef struct {
	Range range;
	const char *symbol_name;
} Variable;

typedef struct Variables Variables;

/* Cheap: it reads only where the writable segments lie. */
Variables *variables_new(const Binary *binary);
void variables_free(Variables *variables);

/* Whether the address is in those segments, and no symbols have been read yet. */
bool variables_need_symbols(const Variables *variables, uint64_t elf_address);

/* `debug_file` may be NULL. */
void variables_read_symbols(Variables *variables, const Binary *binary, const Binary *debug_file);

/* NULL if none holds the address. */
const Variable *variables_find(const Variables *variables, uint64_t elf_address);
