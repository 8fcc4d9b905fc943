/* Finds, in the bytes of a file, all that may lead to one of its functions. */
#pragma once

#include "symbols/binary.h"

/*
 * The ends (uint64_t) of what may be instructions that call the address, jump to it or load it. Only decoding can
 * confirm them. NULL if the file exports the address or holds it as data, or is too large to tell.
 */
GArray *references_find(const Binary *binary, uint64_t elf_address);
