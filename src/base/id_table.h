/*
 * A hash table from a pair of integers to a non-zero 32-bit id. Interning frames, stacks and contexts is the
 * hottest work in the program, and GHashTable would need an allocation for each such key.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
	uint64_t wide;
	uint32_t narrow;
	uint32_t id;
} IdSlot;

/* All zeroes is an empty table. */
typedef struct {
	IdSlot *slots;
	uint32_t capacity;
	uint32_t count;
} IdTable;

/* Returns 0 for an unknown key. */
uint32_t id_table_find(const IdTable *table, uint32_t narrow, uint64_t wide);

/* Sets the key's id, which must not be 0. */
void id_table_set(IdTable *table, uint32_t narrow, uint64_t wide, uint32_t id);

/* Returns the key's id. An unknown key gets `new_id`, which must not be 0. */
uint32_t id_table_intern(IdTable *table, uint32_t narrow, uint64_t wide, uint32_t new_id);

void id_table_clear(IdTable *table);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(IdTable, id_table_clear)
