/* libdw handles on untrusted files, and checked reads of their attributes. A handle belongs to one thread at a time. */
#pragma once

#include "symbols/elf/elf_file.h"

#include <elfutils/libdw.h>

/* All zeroes when closed. */
typedef struct {
	Elf *elf;
	Dwarf *dwarf;
	GPtrArray *inflated; /* The sections that we unpacked for libdw. */
} DwarfFile;

/*
 * Reads the DWARF sections whose names, less ".debug_" and ".dwo", are in the NULL-terminated `wanted`. The binary is
 * not used afterwards.
 */
bool dwarf_file_open(DwarfFile *file, const Binary *binary, const char *const *wanted, GError **error);
void dwarf_file_close(DwarfFile *file);

/* NULL if `attribute` is NULL, or no whole string. */
const char *attribute_string(Dwarf_Attribute *attribute);

/* An attribute of the entry itself. NULL or 0 if it has none. */
const char *die_string(Dwarf_Die *die, unsigned name);
uint64_t die_number(Dwarf_Die *die, unsigned name);
