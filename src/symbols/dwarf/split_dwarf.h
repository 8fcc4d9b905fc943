/*
 * The .dwo file or .dwp package of a unit compiled with -gsplit-dwarf. libdw can find these itself, but it then opens
 * and maps whatever path the binary names. So we open the file, and resolve its references to the skeleton unit.
 */
#pragma once

#include "symbols/debug_files.h"
#include "symbols/dwarf/dwarf_file.h"

typedef struct SplitUnit SplitUnit;

/* The package beside a binary, which all its units share. It starts as all zeroes, and must outlive them. */
typedef struct {
	bool was_sought;
	DwarfFile file;
} SplitPackage;

/* NULL if no file with the skeleton's id is found. `binary_path` is that of the file that holds the skeleton. */
SplitUnit *split_unit_open(const DebugRoot *root, Dwarf_Die *skeleton, const char *binary_path, SplitPackage *package,
                           GError **error);
void split_unit_free(SplitUnit *unit);

Dwarf_Die split_unit_root(const SplitUnit *unit);

/* Appends a Range for each stretch of the entry's code, up to `limit` in the array. */
void split_unit_ranges(const SplitUnit *unit, Dwarf_Die *die, GArray *ranges, size_t limit);
