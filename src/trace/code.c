#include "trace/code.h"

#include "base/units.h"

void code_write(TraceWriter *writer, ModuleId module, uint64_t elf_address, const uint8_t *bytes, uint32_t size,
                const GArray *table_targets, CodeFlags flags)
{
	g_assert(size <= CODE_MAX_FUNCTION_SIZE);
	g_autoptr(GByteArray) offsets = g_byte_array_new();
	for (guint i = 0; table_targets && i < table_targets->len; i++)
		varint_append(offsets, g_array_index(table_targets, uint64_t, i) - elf_address);

	g_autoptr(GByteArray) record = g_byte_array_new();
	varint_append(record, flags);
	varint_append(record, module);
	varint_append(record, elf_address);
	varint_append(record, size);
	g_byte_array_append(record, bytes, size);
	varint_append(record, offsets->len);
	g_byte_array_append(record, offsets->data, offsets->len);
	trace_writer_attach(writer, RECORD_CODE, record->data, record->len);
}

static bool parse_record(const Trace *trace, GBytes *payload, CodeRecord *record)
{
	Cursor in = cursor_over(g_bytes_get_data(payload, NULL), g_bytes_get_size(payload));
	record->flags = cursor_varint(&in);
	record->module = cursor_index(&in, trace->modules->len);
	record->elf_address = cursor_varint(&in);
	record->size = cursor_index(&in, CODE_MAX_FUNCTION_SIZE + 1);
	record->bytes = cursor_take(&in, record->size).at;
	record->table_offsets = cursor_take(&in, cursor_varint(&in));
	return !in.failed && record->module && record->elf_address + record->size > record->elf_address;
}

/* Of two copies of a function, the one with frames is kept. */
static int compare_records(const void *left, const void *right)
{
	const CodeRecord *a = left, *b = right;
	return COMPARE(a->module, b->module) ?: COMPARE(a->elf_address, b->elf_address) ?: COMPARE(b->flags, a->flags);
}

GArray *code_read(const Trace *trace)
{
	GArray *records = g_array_new(FALSE, FALSE, sizeof(CodeRecord));
	const GPtrArray *payloads = trace_attachments(trace, RECORD_CODE);
	CodeRecord record;
	for (guint i = 0; i < payloads->len; i++)
		if (parse_record(trace, payloads->pdata[i], &record))
			g_array_append_val(records, record);
	g_array_sort(records, compare_records);

	CodeRecord *all = (CodeRecord *)records->data;
	guint kept = 0;
	for (guint i = 0; i < records->len; i++)
		if (!kept || all[i].module != all[kept - 1].module ||
		    all[i].elf_address - all[kept - 1].elf_address >= all[kept - 1].size)
			all[kept++] = all[i];
	return g_array_set_size(records, kept);
}
