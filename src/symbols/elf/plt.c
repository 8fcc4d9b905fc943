#include "symbols/elf/plt.h"

#include "arch/x86_64/idioms.h"
#include "symbols/elf/elf_file.h"

/* Real files have two relocation sections and three stub sections at most. */
enum {
	MAX_SECTIONS = 8
};

static void clear_stub(void *stub)
{
	g_free(((PltStub *)stub)->target);
}

/* Adds the stubs of one section, and notes in `by_slot` the index of the one that jumps through each GOT slot. */
static void find_stubs(GArray *stubs, GHashTable *by_slot, const Elf_Data *code, uint64_t section_address)
{
	for (size_t at = 0; at < code->d_size; at += IDIOM_STUB_ALIGNMENT) {
		uint64_t start = section_address + at, slot;
		if (!idiom_stub_slot((const uint8_t *)code->d_buf + at, code->d_size - at, start, &slot))
			continue;
		if (stubs->len && range_holds(&g_array_index(stubs, PltStub, stubs->len - 1).range, start))
			g_array_index(stubs, PltStub, stubs->len - 1).range.end = start;
		PltStub stub = { .range = { start, start + MIN(IDIOM_STUB_MAX_SIZE, code->d_size - at) } };
		g_array_append_val(stubs, stub);
		g_hash_table_insert(by_slot, GSIZE_TO_POINTER(slot), GSIZE_TO_POINTER(stubs->len));
	}
}

static void name_stubs(GArray *stubs, GHashTable *by_slot, Elf *elf, Elf_Scn *section, const GElf_Shdr *header)
{
	Elf_Scn *symbol_section = elf_getscn(elf, header->sh_link);
	Elf_Data *relocations = elf_file_data(section), *symbols = elf_file_data(symbol_section);
	GElf_Shdr symbol_header = { 0 };
	gelf_getshdr(symbol_section, &symbol_header);
	GElf_Rela relocation;
	for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
		size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(by_slot, GSIZE_TO_POINTER(relocation.r_offset)));
		if (!number)
			continue;
		PltStub *stub = &g_array_index(stubs, PltStub, number - 1);
		GElf_Sym symbol;
		if (!GELF_R_SYM(relocation.r_info))
			stub->resolver = relocation.r_addend;
		else if (!stub->target && gelf_getsym(symbols, GELF_R_SYM(relocation.r_info), &symbol))
			stub->target = g_strdup(elf_strptr(elf, symbol_header.sh_link, symbol.st_name));
	}
}

GArray *plt_read(const Binary *binary)
{
	GArray *stubs = g_array_new(FALSE, FALSE, sizeof(PltStub));
	g_array_set_clear_func(stubs, clear_stub);
	g_autoptr(GHashTable) by_slot = g_hash_table_new(NULL, NULL);
	g_autoptr(Elf) elf = binary_new_elf(binary);

	static const char *const STUB_SECTIONS[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	GElf_Shdr header;
	for (size_t i = 0; i < G_N_ELEMENTS(STUB_SECTIONS); i++) {
		Elf_Scn *section = elf_file_section(elf, STUB_SECTIONS[i]);
		const Elf_Data *code = elf_file_data(section);
		if (code && gelf_getshdr(section, &header))
			find_stubs(stubs, by_slot, code, header.sh_addr);
	}
	int budget = MAX_SECTIONS;
	for (Elf_Scn *section = NULL; stubs->len && (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA && (header.sh_flags & SHF_ALLOC) &&
		    budget-- > 0)
			name_stubs(stubs, by_slot, elf, section, &header);
	if (!binary_is_intact(binary))
		g_array_set_size(stubs, 0);
	return stubs;
}
