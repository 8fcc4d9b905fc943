/* The names of functions in DWARF, spelled like those that come from symbols. */
#pragma once

#include <elfutils/libdw.h>
#include <glib.h>

typedef struct DieNames DieNames;

DieNames *die_names_new(void);
void die_names_free(DieNames *names);

typedef struct {
	const char *name; /* Qualified by its namespaces and classes. NULL if the function has none. */
	const char *linkage_name;
	uint32_t line;
	Dwarf_CU *file_unit; /* The unit whose line table lists the file of the declaration, or NULL. */
	uint64_t file_number;
} DieName;

/* For a function or an inlined copy of one. Valid for the life of `names`, and one pointer for all copies. */
const DieName *die_names_find(DieNames *names, Dwarf_Die *function);
