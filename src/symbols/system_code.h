/* Knows the C library and the runtimes of languages, as files of their own and inside a static program. */
#pragma once

#include "symbols/elf/symbol_table.h"

/* By the last part of its path. */
bool system_is_library(const char *file_name);

/* Whether the C library defines this name, or has the right to. */
bool system_owns_symbol(const char *symbol_name);

/* Sets `is_system` in the sorted symbols of a binary that has the C library linked into it. */
void system_mark_symbols(GArray *symbols, uint64_t entry_point);
