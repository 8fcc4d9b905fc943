#include "symbols/elf/references.h"

#include "arch/x86_64/probe_places.h"
#include "symbols/elf/elf_file.h"

enum {
	MAX_SCANNED_SIZE = 256 << 20,
	BLOCK_SIZE = 1 << 16,
	OVERLAP = sizeof(uint64_t),
};

typedef struct {
	const Binary *binary;
	uint64_t target;
	bool is_fixed; /* Linked at a fixed address, so that instructions may hold addresses too. */
	GArray *ends;
} Search;

/* Symbol tables, relocations and pointers hold whole addresses. Some tables hold distances from their entries. */
static bool holds_address(const Search *search, const uint8_t *bytes, size_t size, uint64_t address, bool is_code)
{
	if ((search->is_fixed || !is_code) &&
	    memmem(bytes, size, &search->target, search->is_fixed ? sizeof(uint32_t) : sizeof(uint64_t)))
		return true;
	Cursor words = cursor_over(bytes, is_code ? 0 : size);
	for (; cursor_left(&words) >= sizeof(int32_t); address += sizeof(int32_t))
		if (address + (int32_t)cursor_u32(&words) == search->target)
			return true;
	return false;
}

static bool scan_section(const Search *search, const GElf_Shdr *section)
{
	bool is_code = section->sh_flags & SHF_EXECINSTR;
	uint8_t bytes[BLOCK_SIZE + OVERLAP];
	for (uint64_t at = 0; at < section->sh_size; at += BLOCK_SIZE) {
		uint64_t address = section->sh_addr + at;
		size_t size = MIN(sizeof bytes, section->sh_size - at);
		if (binary_read(search->binary, address, bytes, size) != size ||
		    holds_address(search, bytes, size, address, is_code))
			return false;
		if (is_code)
			probe_scan_distances(bytes, size, address, search->target, search->ends);
	}
	return true;
}

GArray *references_find(const Binary *binary, uint64_t elf_address)
{
	static const char *const UNWIND_TABLES[] = { ".eh_frame", ".eh_frame_hdr", ".sframe", NULL };
	g_autoptr(Elf) elf = binary_new_elf(binary);
	g_autoptr(GArray) ends = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	GElf_Ehdr file;
	if (!gelf_getehdr(elf, &file))
		return NULL;
	Search search = { binary, elf_address, file.e_type == ET_EXEC, ends };
	uint64_t budget = MAX_SCANNED_SIZE;
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = elf_file_section_name(elf, section, &header);
		if (!(header.sh_flags & SHF_ALLOC) || header.sh_type == SHT_NOBITS ||
		    g_strv_contains(UNWIND_TABLES, name))
			continue;
		if (header.sh_size > budget || !scan_section(&search, &header))
			return NULL;
		budget -= header.sh_size;
	}
	return g_steal_pointer(&ends);
}
