#include "symbols/elf/usdt.h"

#include "arch/x86_64/idioms.h"
#include "symbols/elf/elf_file.h"

enum {
	NOTE_TYPE = 3
};

static void clear_probe(void *data)
{
	UsdtProbe *probe = data;
	g_free(probe->name);
	g_free(probe->arguments);
}

/* The kernel adds to the word at this offset, so it must lie in writable data. */
static uint64_t semaphore_offset(Elf *elf, uint64_t elf_address)
{
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_W &&
		    elf_address - segment.p_vaddr < segment.p_filesz)
			return elf_address - segment.p_vaddr + segment.p_offset;
	return 0;
}

static void add_probe(GArray *probes, const Binary *binary, Elf *elf, Cursor note, uint64_t real_base)
{
	uint64_t address = cursor_u64(&note), noted_base = cursor_u64(&note), semaphore = cursor_u64(&note);
	const char *provider = cursor_string(&note), *name = cursor_string(&note), *arguments = cursor_string(&note);
	/* Tools that move a linked file's sections leave its notes alone. */
	uint64_t shift = real_base && noted_base ? real_base - noted_base : 0;
	if (note.failed || !idiom_is_at_nop(address + shift, binary_peek, binary))
		return;
	UsdtProbe probe = { g_strconcat(provider, ":", name, NULL), g_strdup(arguments), address + shift,
		            semaphore ? semaphore_offset(elf, semaphore + shift) : 0 };
	g_array_append_val(probes, probe);
}

GArray *usdt_read(const Binary *binary)
{
	GArray *probes = g_array_new(FALSE, FALSE, sizeof(UsdtProbe));
	g_array_set_clear_func(probes, clear_probe);
	g_autoptr(Elf) elf = binary_new_elf(binary);
	Elf_Data *notes = elf_file_data(elf_file_section(elf, ".note.stapsdt"));
	GElf_Shdr base = { 0 };
	gelf_getshdr(elf_file_section(elf, ".stapsdt.base"), &base);

	GElf_Nhdr note;
	size_t owner_at = 0, body_at = 0;
	for (size_t at = 0; notes && (at = gelf_getnote(notes, at, &note, &owner_at, &body_at));)
		if (note.n_type == NOTE_TYPE)
			add_probe(probes, binary, elf, cursor_over((const char *)notes->d_buf + body_at, note.n_descsz),
			          base.sh_addr);
	return probes;
}

typedef struct {
	const Binary *binary;
	uint64_t probe_address;
} Origin;

/* Static variables of several files may share a name, and then nothing says which is meant. */
static bool find_variable(const char *name, int64_t *distance, void *data)
{
	const Origin *origin = data;
	g_autoptr(Elf) elf = binary_new_elf(origin->binary);
	Elf_Scn *section = elf_file_section(elf, ".symtab") ?: elf_file_section(elf, ".dynsym");
	Elf_Data *symbols = elf_file_data(section);
	GElf_Shdr header = { 0 };
	gelf_getshdr(section, &header);
	GElf_Sym symbol;
	int matches = 0;
	for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
		if (symbol.st_value && !g_strcmp0(elf_strptr(elf, header.sh_link, symbol.st_name), name)) {
			*distance = (int64_t)(symbol.st_value - origin->probe_address);
			matches++;
		}
	}
	return matches == 1;
}

Operand usdt_argument(const Binary *binary, const UsdtProbe *probe, unsigned index)
{
	g_auto(GStrv) arguments = g_strsplit(probe->arguments, " ", (int)index + 2);
	if (index >= g_strv_length(arguments))
		return (Operand){ .kind = OPERAND_NONE };
	return operand_parse(arguments[index], find_variable, &(Origin){ binary, probe->elf_address });
}
