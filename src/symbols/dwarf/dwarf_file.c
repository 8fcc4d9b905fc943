#include "symbols/dwarf/dwarf_file.h"

#include <dwarf.h>

static uint64_t unpacked_size(Elf_Scn *section, const GElf_Shdr *header, const char *name)
{
	GElf_Chdr packing;
	if ((header->sh_flags & SHF_COMPRESSED) && gelf_getchdr(section, &packing))
		return packing.ch_size;
	Elf_Data *data = g_str_has_prefix(name, ".zdebug") ? elf_file_data(section) : NULL;
	if (!data)
		return header->sh_size;
	Cursor cursor = cursor_over(data->d_buf, data->d_size);
	cursor_take(&cursor, strlen("ZLIB"));
	uint64_t size = cursor_u64(&cursor);
	return GUINT64_SWAP_LE_BE(size);
}

static bool is_wanted(const char *name, const char *const *wanted)
{
	if (!g_str_has_prefix(name, ".debug_") && !g_str_has_prefix(name, ".zdebug_"))
		return false;
	const char *topic = strchr(name, '_') + 1;
	g_autofree char *stem = g_strndup(topic, strlen(topic) - (g_str_has_suffix(topic, ".dwo") ? 4 : 0));
	return g_strv_contains(wanted, stem);
}

/* Left to itself, libdw inflates every DWARF section it knows, and opens the file named in .gnu_debugaltlink. */
Dwarf *dwarf_file_read(Elf *elf, const char *const *wanted)
{
	uint64_t budget = ELF_MAX_READ_SIZE;
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = elf_file_section_name(elf, section, &header);
		if (is_wanted(name, wanted) && header.sh_type == SHT_PROGBITS) {
			uint64_t size = unpacked_size(section, &header, name);
			if (size > budget)
				return NULL;
			budget -= size;
		} else if (strstr(name, "debug")) {
			elf_file_hide(section, header);
		}
	}
	return dwarf_begin_elf(elf, DWARF_C_READ, NULL);
}

static const char *string_within(Dwarf *dwarf, const char *text)
{
	static const char *const HOMES[] = { ".debug_str", ".debug_info", ".debug_line_str", ".debug_str.dwo",
		                             ".debug_info.dwo" };
	for (size_t i = 0; dwarf && i < G_N_ELEMENTS(HOMES); i++) {
		Cursor section = elf_file_bytes(dwarf_getelf(dwarf), HOMES[i]);
		Cursor rest = cursor_from(section, (uintptr_t)text - (uintptr_t)section.at);
		if (cursor_left(&rest))
			return cursor_string(&rest);
	}
	return NULL;
}

/* libdw 0.188 hands out strings that run past the end of their section, or that begin there. */
const char *attribute_string(Dwarf_Attribute *attribute)
{
	const char *text = dwarf_formstring(attribute);
	if (!text)
		return NULL;
	Dwarf *dwarf = dwarf_cu_getdwarf(attribute->cu);
	bool is_shared = attribute->form == DW_FORM_GNU_strp_alt || attribute->form == DW_FORM_strp_sup;
	return string_within(is_shared ? dwarf_getalt(dwarf) : dwarf, text);
}

const char *die_string(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	return attribute_string(dwarf_attr(die, name, &attribute));
}

uint64_t die_number(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;
	return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : 0;
}
