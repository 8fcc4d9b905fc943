/* The symbols that a binary exports, which survive stripping. */
#pragma once

#include "symbols/binary.h"

/* For each name of a NULL-terminated list, its ELF addresses. They start at 0 if the binary does not define it. */
void exports_find(const Binary *binary, const char *const *names, Range *found);
