#include "base/address_set.h"

#include <string.h>

enum {
	PAGE_ADDRESSES = 4096
};

static uint8_t *byte_of(const AddressSet *set, uint32_t page, uint64_t address)
{
	return set->bits->data + ((size_t)(page - 1) * PAGE_ADDRESSES + address % PAGE_ADDRESSES) / 8;
}

bool address_set_has(const AddressSet *set, uint64_t address)
{
	uint32_t page = id_table_find(&set->pages, 0, address / PAGE_ADDRESSES);
	return page && *byte_of(set, page, address) & 1U << address % 8;
}

bool address_set_add(AddressSet *set, uint64_t address)
{
	uint32_t fresh = set->pages.count + 1, page = id_table_intern(&set->pages, 0, address / PAGE_ADDRESSES, fresh);
	if (page == fresh) {
		set->bits = g_byte_array_set_size(set->bits ?: g_byte_array_new(), page * (PAGE_ADDRESSES / 8));
		memset(byte_of(set, page, 0), 0, PAGE_ADDRESSES / 8);
	}
	uint8_t *byte = byte_of(set, page, address), before = *byte;
	*byte |= 1U << address % 8;
	return *byte != before;
}

void address_set_clear(AddressSet *set)
{
	id_table_clear(&set->pages);
	g_clear_pointer(&set->bits, g_byte_array_unref);
	*set = (AddressSet){ 0 };
}
