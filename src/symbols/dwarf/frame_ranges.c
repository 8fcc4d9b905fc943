#include "symbols/dwarf/frame_ranges.h"

#include "base/cursor.h"
#include "symbols/dwarf/dwarf_file.h"
#include "symbols/ranges.h"

#include <dwarf.h>

enum {
	FORMAT_BITS = 0x0f,
	BASE_BITS = 0x70,
};

static uint64_t read_encoded(Cursor *cursor, uint8_t encoding)
{
	switch (encoding & FORMAT_BITS) {
	case DW_EH_PE_sdata4:
		return (int32_t)cursor_u32(cursor);
	case DW_EH_PE_udata4:
		return cursor_u32(cursor);
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(cursor);
	default:
		cursor_fail(cursor);
		return 0;
	}
}

/* How the entries that refer to this CIE encode their addresses. */
static uint8_t address_encoding(const Dwarf_CIE *cie)
{
	if (cie->augmentation[0] != 'z')
		return DW_EH_PE_absptr;
	Cursor cursor = cursor_over(cie->augmentation_data, cie->augmentation_data_size);
	for (const char *letter = cie->augmentation + 1; *letter; letter++) {
		if (*letter == 'R')
			return cursor_u8(&cursor);
		if (*letter == 'P')
			read_encoded(&cursor, cursor_u8(&cursor));
		else if (*letter == 'L')
			cursor_u8(&cursor);
	}
	return DW_EH_PE_absptr;
}

static void add_entries(GArray *ranges, const uint8_t *ident, Elf_Data *data, uint64_t section_address)
{
	g_autoptr(GHashTable) encodings = g_hash_table_new(NULL, NULL);
	Dwarf_CFI_Entry entry;
	for (Dwarf_Off offset = 0, next; dwarf_next_cfi(ident, data, true, offset, &next, &entry) == 0; offset = next) {
		if (dwarf_cfi_cie_p(&entry)) {
			g_hash_table_insert(encodings, GSIZE_TO_POINTER(offset),
			                    GSIZE_TO_POINTER(address_encoding(&entry.cie)));
			continue;
		}
		uint8_t encoding =
			GPOINTER_TO_SIZE(g_hash_table_lookup(encodings, GSIZE_TO_POINTER(entry.fde.CIE_pointer)));
		Cursor cursor = cursor_over(entry.fde.start, MAX(entry.fde.end - entry.fde.start, 0));
		Range range = { .start = read_encoded(&cursor, encoding) };
		if ((encoding & BASE_BITS) == DW_EH_PE_pcrel)
			range.start += section_address + (entry.fde.start - (const uint8_t *)data->d_buf);
		range.end = range.start + read_encoded(&cursor, encoding);
		if (!cursor.failed && range.start && range.end > range.start)
			g_array_append_val(ranges, range);
	}
}

GArray *frame_ranges_read(const Binary *binary)
{
	GArray *ranges = g_array_new(FALSE, FALSE, sizeof(Range));
	g_autoptr(Elf) elf = binary_new_elf(binary);
	Elf_Scn *section = elf_file_section(elf, ".eh_frame");
	Elf_Data *data = elf_file_data(section);
	GElf_Shdr header;
	if (data && gelf_getshdr(section, &header) && binary_is_intact(binary))
		add_entries(ranges, (const uint8_t *)elf_getident(elf, NULL), data, header.sh_addr);
	ranges_sort(ranges);
	return ranges;
}
