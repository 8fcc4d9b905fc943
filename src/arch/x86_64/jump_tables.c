#include "arch/x86_64/jump_tables.h"

#include "base/cursor.h"
#include "base/units.h"

enum {
	MAX_TABLE_ENTRIES = 1024,
	MAX_TABLES = 256,
};

bool jump_tables_may_be_used(const uint8_t *bytes, size_t size)
{
	/* jmp *%register, or jmp *(indexed memory) */
	for (size_t i = 1; i < size; i++)
		if (bytes[i - 1] == 0xff && ((bytes[i] & 0xf8) == 0xe0 || bytes[i] == 0x24))
			return true;
	return false;
}

/* A table holds addresses, or in position-independent code 32-bit distances from its own start. */
static void read_table(const Flow *flow, Cursor table, uint64_t table_address, bool relative, GArray *targets)
{
	for (int i = 0; i < MAX_TABLE_ENTRIES; i++) {
		uint64_t target = relative ? table_address + (int32_t)cursor_u32(&table) : cursor_u64(&table);
		if (table.failed || flow_at(flow, target) == FLOW_NONE)
			return;
		g_array_append_val(targets, target);
	}
}

static int compare_addresses(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void sort_distinct(GArray *array)
{
	g_array_sort(array, compare_addresses);
	uint64_t *addresses = (uint64_t *)array->data;
	guint kept = 0;
	for (guint i = 0; i < array->len; i++)
		if (!kept || addresses[i] != addresses[kept - 1])
			addresses[kept++] = addresses[i];
	g_array_set_size(array, kept);
}

GArray *jump_tables_read(const Flow *flow, CodeReader read, const void *source)
{
	GArray *targets = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	g_autoptr(GArray) tables = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	for (const Instruction *at = flow->instructions; at < flow->instructions + flow->count; at++)
		if (flow->has_indirect_jump && at->target && (at->kind == FLOW_NEXT || at->kind == FLOW_INDIRECT_JUMP))
			g_array_append_val(tables, at->target);
	sort_distinct(tables);

	for (guint i = 0; i < MIN(tables->len, MAX_TABLES); i++) {
		const uint64_t *table = &g_array_index(tables, uint64_t, i);
		uint8_t bytes[MAX_TABLE_ENTRIES * sizeof(uint32_t)];
		size_t room = i + 1 < tables->len ? MIN(table[1] - table[0], sizeof bytes) : sizeof bytes;
		Cursor entries = cursor_over(bytes, read(source, *table, bytes, room));
		read_table(flow, entries, *table, true, targets);
		read_table(flow, entries, *table, false, targets);
	}
	sort_distinct(targets);
	return targets;
}
