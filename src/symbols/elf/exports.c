#include "symbols/elf/exports.h"

#include "symbols/elf/elf_file.h"

static void search(Elf_Data *entries, const Elf_Data *strings, const char *const *names, Range *found)
{
	GElf_Sym entry;
	for (int i = 0; entries && strings && gelf_getsym(entries, i, &entry); i++) {
		if (entry.st_shndx == SHN_UNDEF || entry.st_name >= strings->d_size)
			continue;
		const char *name = (const char *)strings->d_buf + entry.st_name;
		size_t room = strings->d_size - entry.st_name;
		for (size_t j = 0; names[j]; j++)
			if (strncmp(name, names[j], room) == 0 && strlen(names[j]) < room)
				found[j] = (Range){ entry.st_value, entry.st_value + entry.st_size };
	}
}

void exports_find(const Binary *binary, const char *const *names, Range *found)
{
	for (size_t i = 0; names[i]; i++)
		found[i] = (Range){ 0 };
	g_autoptr(Elf) elf = binary_new_elf(binary);
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);)
		if (header.sh_type == SHT_DYNSYM)
			search(elf_file_data(section), elf_file_data(elf_getscn(elf, header.sh_link)), names, found);
}
