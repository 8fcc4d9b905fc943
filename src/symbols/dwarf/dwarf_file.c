#include "symbols/dwarf/dwarf_file.h"

#include "base/error.h"

#include <dwarf.h>
#include <zstd.h>

enum {
	COMPRESSED_BY_ZSTD = 2 /* ELFCOMPRESS_ZSTD, which is newer than Debian's elf.h. */
};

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

/* libelf knows zstd only from 0.189 on. So the section is unpacked here, and takes the place of the packed one. */
static bool inflate_zstd(DwarfFile *file, Elf_Scn *section, GElf_Shdr header, uint64_t size)
{
	Elf_Data *data = elf_file_data(section), *raw = elf_rawdata(section, NULL);
	void *bytes = g_try_malloc(size + 1);
	g_ptr_array_add(file->inflated, bytes);
	if (!data || !raw || !bytes || data->d_size < sizeof(Elf64_Chdr) ||
	    ZSTD_decompress(bytes, size, (char *)data->d_buf + sizeof(Elf64_Chdr), data->d_size - sizeof(Elf64_Chdr)) !=
	            size)
		return false;
	/* Some versions of libdw read the one, and some the other. */
	data->d_buf = raw->d_buf = bytes;
	data->d_size = raw->d_size = header.sh_size = size;
	data->d_type = raw->d_type = ELF_T_BYTE;
	header.sh_flags &= ~SHF_COMPRESSED;
	return gelf_update_shdr(section, &header);
}

/* libdw would pass over a section that it cannot unpack, without a word. */
static bool inflate_section(DwarfFile *file, Elf_Scn *section, const GElf_Shdr *header)
{
	GElf_Chdr packing;
	if (!(header->sh_flags & SHF_COMPRESSED))
		return true;
	if (!gelf_getchdr(section, &packing))
		return false;
	return packing.ch_type == COMPRESSED_BY_ZSTD ? inflate_zstd(file, section, *header, packing.ch_size)
	                                             : elf_compress(section, 0, 0) >= 0;
}

/* Left to itself, libdw inflates every DWARF section it knows, and opens the file named in .gnu_debugaltlink. */
static bool read_sections(DwarfFile *file, const char *const *wanted, GError **error)
{
	uint64_t budget = ELF_MAX_READ_SIZE;
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		const char *name = elf_file_section_name(file->elf, section, &header);
		if (is_wanted(name, wanted) && header.sh_type == SHT_PROGBITS) {
			uint64_t size = unpacked_size(section, &header, name);
			if (size > budget)
				return fail(error, "its DWARF passes the limit of %d GiB",
				            (int)(ELF_MAX_READ_SIZE >> 30));
			budget -= size;
			if (!inflate_section(file, section, &header))
				return fail(error, "its section %s does not unpack", name);
		} else if (strstr(name, "debug")) {
			/* libdw tells the kind of file by the names of its sections, even of empty ones. */
			header.sh_name = 0;
			elf_file_hide(section, header);
		}
	}
	file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	return file->dwarf || fail(error, "libdw reports \"%s\"", dwarf_errmsg(-1));
}

bool dwarf_file_open(DwarfFile *file, const Binary *binary, const char *const *wanted, GError **error)
{
	*file = (DwarfFile){ .elf = binary_new_elf(binary), .inflated = g_ptr_array_new_with_free_func(g_free) };
	if (read_sections(file, wanted, error) && (binary_is_intact(binary) || fail(error, "it has changed"))) {
		elf_cntl(file->elf, ELF_C_FDDONE);
		return true;
	}
	g_prefix_error(error, "%s cannot be read: ", binary_path(binary));
	dwarf_file_close(file);
	return false;
}

void dwarf_file_close(DwarfFile *file)
{
	dwarf_end(g_steal_pointer(&file->dwarf));
	elf_end(g_steal_pointer(&file->elf));
	g_clear_pointer(&file->inflated, g_ptr_array_unref);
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
