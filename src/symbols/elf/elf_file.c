#include "symbols/elf/elf_file.h"

enum {
	MAX_SECTIONS = 4096
};

void elf_file_hide(Elf_Scn *section, GElf_Shdr header)
{
	header.sh_type = SHT_NOBITS;
	gelf_update_shdr(section, &header);
}

Elf *elf_file_begin(int fd)
{
	g_autoptr(Elf) elf = elf_begin(fd, ELF_C_READ, NULL);
	size_t count;
	if (elf_getshdrnum(elf, &count) != 0 || count > MAX_SECTIONS)
		return NULL;
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);)
		if (header.sh_size > ELF_MAX_READ_SIZE ||
		    ((header.sh_flags & SHF_COMPRESSED) && header.sh_type != SHT_PROGBITS))
			elf_file_hide(section, header);
	return g_steal_pointer(&elf);
}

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
	Elf_Data *data = elf_getdata(section, NULL);
	return data && data->d_buf ? data : NULL;
}

Cursor elf_file_bytes(Elf *elf, const char *name)
{
	Elf_Scn *section = elf_file_section(elf, name);
	if (!section) {
		g_autofree char *old_packed_name = g_strconcat(".z", name + 1, NULL);
		section = elf_file_section(elf, old_packed_name);
	}
	const Elf_Data *data = elf_file_data(section);
	return data ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}

char *build_id_text(const uint8_t *bytes, size_t size)
{
	static const char DIGITS[] = "0123456789abcdef";
	char *text = g_malloc0(2 * size + 1);
	for (size_t i = 0; i < size; i++) {
		text[2 * i] = DIGITS[bytes[i] >> 4];
		text[2 * i + 1] = DIGITS[bytes[i] & 0xf];
	}
	return text;
}
