/* From the names that compilers emit to the names that people wrote. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Stands between the names of functions that share their code. */
#define NAME_ALTERNATIVE " or "

/* Demangled, and without parameters, hashes, symbol versions or compiler suffixes. */
char *name_from_symbol(const char *symbol);

/* The parameters and qualifiers of a C++ function, such as "(int) const". NULL for any other symbol. */
char *name_parameters(const char *symbol);

bool name_is_rust(const char *symbol);

/* The length of a symbol's name before its version and compiler suffixes. */
size_t name_stem_length(const char *symbol);

bool name_is_mangled(const char *symbol);

/* Whether the symbol names a piece that the compiler split off a function. */
bool name_is_fragment(const char *symbol);

/* Orders two aliases of one function: negative if `a` is likelier to be the name in the manual. */
int name_compare_aliases(const char *a, const char *b);
