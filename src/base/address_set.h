/* A set of code addresses, as a bitmap for each page. Neighbours share a cache line, which they would not in a hash
 * table. */
#pragma once

#include "base/id_table.h"

#include <stdbool.h>

/* All zeroes is an empty set. */
typedef struct {
	IdTable pages;
	GByteArray *bits;
} AddressSet;

bool address_set_has(const AddressSet *set, uint64_t address);

/* Returns whether it is new. */
bool address_set_add(AddressSet *set, uint64_t address);

/* Leaves an empty set. */
void address_set_clear(AddressSet *set);
