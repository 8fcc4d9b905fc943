#include "symbols/elf_file.h"

const char *elf_file_section_name(Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
	size_t names;
	*header = (GElf_Shdr){ 0 };
	if (!gelf_getshdr(section, header) || elf_getshdrstrndx(elf, &names) != 0)
		return "";
	return elf_strptr(elf, names, header->sh_name) ?: "";
}

Elf_Scn *elf_file_section(Elf *elf, const char *name)
{
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (g_str_equal(elf_file_section_name(elf, section, &header), name) && header.sh_type != SHT_NOBITS)
			return section;
	return NULL;
}

Elf_Data *elf_file_data(Elf_Scn *section)
{
	GElf_Shdr header;
	if (!gelf_getshdr(section, &header) || header.sh_size > ELF_MAX_READ_SIZE)
		return NULL;
	Elf_Data *data = elf_getdata(section, NULL);
	return data && data->d_buf ? data : NULL;
}

Cursor elf_file_bytes(Elf *elf, const char *name)
{
	g_autofree char *old_packed_name = g_strconcat(".z", name + 1, NULL);
	const Elf_Data *data = elf_file_data(elf_file_section(elf, name) ?: elf_file_section(elf, old_packed_name));
	return data ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}

static uint64_t unpacked_size(Elf_Scn *section, const GElf_Shdr *header, const char *name)
{
	if (header->sh_size > ELF_MAX_READ_SIZE)
		return header->sh_size;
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

/* libdw 0.188 hands out the last string of a table even if it has no end. */
static void terminate_strings(Elf *elf)
{
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = elf_file_section_name(elf, section, &header);
		Elf_Data *data = is_wanted(name, (const char *const[]){ "str", "line_str", NULL })
		                         ? elf_file_data(section)
		                         : NULL;
		if (data && data->d_size)
			((char *)data->d_buf)[data->d_size - 1] = '\0';
	}
}

/*
 * libdw reads and inflates every DWARF section it knows, and itself opens the file named in .gnu_debugaltlink. It
 * passes over sections without contents, so the unwanted ones are marked as such in our copy of the headers.
 */
Dwarf *elf_file_read_dwarf(Elf *elf, const char *const *wanted)
{
	uint64_t budget = ELF_MAX_READ_SIZE;
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = elf_file_section_name(elf, section, &header);
		if (is_wanted(name, wanted)) {
			uint64_t size = unpacked_size(section, &header, name);
			if (size > budget)
				return NULL;
			budget -= size;
		} else if (strstr(name, "debug")) {
			header.sh_type = SHT_NOBITS;
			gelf_update_shdr(section, &header);
		}
	}
	Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	if (dwarf)
		terminate_strings(elf);
	return dwarf;
}

const char *die_string(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

uint64_t die_number(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;
	return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : 0;
}

char *build_id_text(const uint8_t *bytes, size_t size)
{
	GString *text = g_string_new("");
	for (size_t i = 0; i < size; i++)
		g_string_append_printf(text, "%02x", bytes[i]);
	return g_string_free(text, FALSE);
}
