/*
 * The line program of one compilation unit. libdw's reader would mix the rows of functions that the linker has
 * discarded, which start at address 0, with those of real code, and needs several times the memory.
 */
#pragma once

#include "symbols/elf/elf_file.h"
#include "symbols/source.h"

typedef struct {
	Cursor programs;     /* .debug_line */
	Cursor line_strings; /* .debug_line_str */
	Cursor strings;      /* .debug_str */
} LineSections;

typedef struct LineTable LineTable;

/* Damaged input gives a table with fewer rows, or none. Paths are interned in `paths`. */
LineTable *line_table_read(const LineSections *sections, uint64_t offset, const char *build_folder,
                           GStringChunk *paths);
void line_table_free(LineTable *table);

/* Sets the file, line and discriminator, if a row covers the address. */
void line_table_find(LineTable *table, uint64_t elf_address, SourceLocation *location);

/* The path of a file by its number, as complete as the unit allows, or NULL. */
const char *line_table_file(LineTable *table, uint64_t number);
