#include "base/id_table.h"

enum {
	FIRST_CAPACITY = 16
};

static IdSlot *slot_for(const IdTable *table, uint32_t narrow, uint64_t wide)
{
	uint64_t hash = (wide ^ (narrow * UINT64_C(0x9e3779b97f4a7c15))) * UINT64_C(0xd6e8feb86659fd93);
	hash = (hash ^ (hash >> 32)) * UINT64_C(0xd6e8feb86659fd93);
	for (uint32_t index = hash >> 32;; index++) {
		IdSlot *slot = &table->slots[index & (table->capacity - 1)];
		if (!slot->id || (slot->wide == wide && slot->narrow == narrow))
			return slot;
	}
}

static void grow(IdTable *table)
{
	IdTable old = *table;
	table->capacity = MAX(FIRST_CAPACITY, 2 * old.capacity);
	table->slots = g_new0(IdSlot, table->capacity);
	for (uint32_t i = 0; i < old.capacity; i++)
		if (old.slots[i].id)
			*slot_for(table, old.slots[i].narrow, old.slots[i].wide) = old.slots[i];
	g_free(old.slots);
}

static IdSlot *claim_slot(IdTable *table, uint32_t narrow, uint64_t wide, uint32_t new_id)
{
	if (table->count >= table->capacity / 4 * 3)
		grow(table);
	IdSlot *slot = slot_for(table, narrow, wide);
	if (!slot->id) {
		*slot = (IdSlot){ .wide = wide, .narrow = narrow, .id = new_id };
		table->count++;
	}
	return slot;
}

uint32_t id_table_find(const IdTable *table, uint32_t narrow, uint64_t wide)
{
	return table->capacity ? slot_for(table, narrow, wide)->id : 0;
}

void id_table_set(IdTable *table, uint32_t narrow, uint64_t wide, uint32_t id)
{
	claim_slot(table, narrow, wide, id)->id = id;
}

uint32_t id_table_intern(IdTable *table, uint32_t narrow, uint64_t wide, uint32_t new_id)
{
	return claim_slot(table, narrow, wide, new_id)->id;
}

void id_table_clear(IdTable *table)
{
	g_free(table->slots);
	*table = (IdTable){ 0 };
}
