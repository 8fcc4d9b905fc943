#include "symbols/elf/variables.h"

#include "symbols/elf/elf_file.h"

struct Variables {
	Range writable;
	GArray *all; /* NULL until symbols are read. */
	GStringChunk *names;
};

Variables *variables_new(const Binary *binary)
{
	Variables *variables = g_new(Variables, 1);
	*variables = (Variables){ .writable = { UINT64_MAX, 0 }, .names = g_string_chunk_new(1 << 12) };
	g_autoptr(Elf) elf = binary_new_elf(binary);
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_W) {
			variables->writable.start = MIN(variables->writable.start, segment.p_vaddr);
			variables->writable.end = MAX(variables->writable.end, segment.p_vaddr + segment.p_memsz);
		}
	}
	return variables;
}

void variables_free(Variables *variables)
{
	if (!variables)
		return;
	g_clear_pointer(&variables->all, g_array_unref);
	g_string_chunk_free(variables->names);
	g_free(variables);
}

bool variables_need_symbols(const Variables *variables, uint64_t elf_address)
{
	return !variables->all && range_holds(&variables->writable, elf_address);
}

static void add_section(Variables *variables, Elf_Data *entries, const Elf_Data *strings)
{
	GElf_Sym entry;
	for (int i = 0; entries && strings && gelf_getsym(entries, i, &entry); i++) {
		if (GELF_ST_TYPE(entry.st_info) != STT_OBJECT || entry.st_shndx == SHN_UNDEF ||
		    entry.st_name >= strings->d_size || !range_holds(&variables->writable, entry.st_value))
			continue;
		const char *name = (const char *)strings->d_buf + entry.st_name;
		gssize length = (gssize)strnlen(name, strings->d_size - entry.st_name);
		Variable variable = { { entry.st_value, entry.st_value + entry.st_size },
			              g_string_chunk_insert_len(variables->names, name, length) };
		g_array_append_val(variables->all, variable);
	}
}

/* Returns whether the file has that table. */
static bool add_table(Variables *variables, const Binary *file, GElf_Word type)
{
	g_autoptr(Elf) elf = binary_new_elf(file);
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
		if (header.sh_type == type) {
			guint before = variables->all->len;
			add_section(variables, elf_file_data(section), elf_file_data(elf_getscn(elf, header.sh_link)));
			if (!binary_is_intact(file))
				g_array_set_size(variables->all, before);
			return true;
		}
	}
	return false;
}

void variables_read_symbols(Variables *variables, const Binary *binary, const Binary *debug_file)
{
	variables->all = g_array_new(FALSE, FALSE, sizeof(Variable));
	if (!add_table(variables, binary, SHT_SYMTAB) && debug_file)
		add_table(variables, debug_file, SHT_SYMTAB);
	/* Of two aliases the later is found, and the exported one is the better known. */
	add_table(variables, binary, SHT_DYNSYM);
	ranges_sort(variables->all);
}

const Variable *variables_find(const Variables *variables, uint64_t elf_address)
{
	return variables->all ? ranges_find(variables->all, elf_address) : NULL;
}
