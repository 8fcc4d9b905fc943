/* Inlined functions, files and lines from DWARF. Each unit and each function is indexed when it is first asked for. */
#pragma once

#include "symbols/debug_files.h"
#include "symbols/source.h"

typedef struct DebugInfo DebugInfo;

/*
 * Reads the binary's own DWARF or that of its debug file, or returns NULL. The first thing that cannot be read, now or
 * later, sets `fault`. All three arguments must outlive the result.
 */
DebugInfo *debug_info_read(const DebugRoot *root, Binary *binary, GError **fault);
void debug_info_free(DebugInfo *info);

/*
 * Appends to an empty array the SourceLocation of the function at the address, and of each one inlined there. The
 * first may have no name. Appends nothing outside all units.
 */
void debug_info_describe(DebugInfo *info, uint64_t elf_address, GArray *locations);

bool debug_info_has_inlined(DebugInfo *info, const char *name);
