#include "symbols/elf/symbol_table.h"

#include "arch/x86_64/extent.h"
#include "base/units.h"
#include "symbols/dwarf/frame_ranges.h"
#include "symbols/elf/elf_file.h"
#include "symbols/elf/plt.h"
#include "symbols/names.h"
#include "symbols/system_code.h"

#include <string.h>

struct SymbolTable {
	GArray *symbols;
	GArray *frame_ranges;
	GPtrArray *texts;         /* Owns every string. */
	GHashTable *global_names; /* Made on first use. */
};

static void *keep(SymbolTable *table, void *text)
{
	g_ptr_array_add(table->texts, text);
	return text;
}

static bool names_code(Elf *elf, const GElf_Sym *symbol, GElf_Shdr *section)
{
	int type = GELF_ST_TYPE(symbol->st_info);
	return (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE) && symbol->st_shndx != SHN_UNDEF &&
	       gelf_getshdr(elf_getscn(elf, symbol->st_shndx), section) && (section->sh_flags & SHF_EXECINSTR) &&
	       symbol->st_value - section->sh_addr < section->sh_size;
}

/* A symbol without a size is put aside in `unsized`, reaching to its section's end for now. */
static void add_section(SymbolTable *table, GArray *unsized, Elf *elf, Elf_Scn *section, const GElf_Shdr *header)
{
	Elf_Data *entries = elf_file_data(section);
	Elf_Data *strings = elf_file_data(elf_getscn(elf, header->sh_link));
	if (!entries || !strings)
		return;
	char *names = keep(table, g_malloc0(strings->d_size + 1));
	memcpy(names, strings->d_buf, strings->d_size);

	GElf_Sym entry;
	GElf_Shdr home;
	const char *file = NULL;
	for (int i = 0; gelf_getsym(entries, i, &entry); i++) {
		if (GELF_ST_TYPE(entry.st_info) == STT_FILE)
			file = entry.st_name < strings->d_size && names[entry.st_name] ? names + entry.st_name : NULL;
		if (entry.st_name >= strings->d_size || !names[entry.st_name] || !names_code(elf, &entry, &home))
			continue;
		bool is_hidden = GELF_ST_VISIBILITY(entry.st_other) == STV_HIDDEN;
		bool is_static = GELF_ST_BIND(entry.st_info) == STB_LOCAL && !is_hidden;
		Symbol symbol = {
			.file = is_static ? file : NULL,
			.is_static = is_static,
			.is_hidden = is_hidden,
			.range = { entry.st_value,
			           entry.st_size ? entry.st_value + entry.st_size : home.sh_addr + home.sh_size },
			.symbol_name = names + entry.st_name,
			.is_exported = header->sh_type == SHT_DYNSYM,
			.is_indirect = GELF_ST_TYPE(entry.st_info) == STT_GNU_IFUNC,
			.is_label = GELF_ST_TYPE(entry.st_info) == STT_NOTYPE,
		};
		g_array_append_val(entry.st_size ? table->symbols : unsized, symbol);
	}
}

/* Returns whether the file has a full symbol table. */
static bool add_file(SymbolTable *table, GArray *unsized, const Binary *file)
{
	g_autoptr(Elf) elf = binary_new_elf(file);
	size_t sized_before = table->symbols->len, unsized_before = unsized->len;
	bool has_full = false, has_dynamic = false;
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
		bool *seen = header.sh_type == SHT_SYMTAB   ? &has_full
		             : header.sh_type == SHT_DYNSYM ? &has_dynamic
		                                            : NULL;
		if (seen && !*seen) {
			*seen = true;
			add_section(table, unsized, elf, section, &header);
		}
	}
	if (!binary_is_intact(file)) {
		g_array_set_size(table->symbols, sized_before);
		g_array_set_size(unsized, unsized_before);
	}
	return has_full;
}

static uint64_t next_start(GArray *ranges, uint64_t address)
{
	size_t rank = ranges_rank(ranges, address);
	return rank < ranges->len ? ((Range *)(ranges->data + rank * g_array_get_element_size(ranges)))->start
	                          : UINT64_MAX;
}

/*
 * A symbol without a size ends where anything else is known to begin, or where its unwind entry ends. In a stripped
 * binary, nameless functions may lie before that point, so its instructions decide.
 */
static void add_unsized(SymbolTable *table, GArray *unsized, const Binary *binary, bool is_stripped)
{
	ranges_sort(table->symbols);
	ranges_sort(unsized);
	g_autoptr(GArray) bounded = g_array_new(FALSE, FALSE, sizeof(Symbol));
	for (size_t i = 0; i < unsized->len; i++) {
		Symbol symbol = g_array_index(unsized, Symbol, i);
		uint64_t start = symbol.range.start;
		if (ranges_find(table->symbols, start))
			continue;
		const Range *frame = ranges_find(table->frame_ranges, start);
		uint64_t limits[] = { next_start(table->symbols, start), next_start(unsized, start),
			              frame ? frame->end : next_start(table->frame_ranges, start) };
		for (size_t j = 0; j < G_N_ELEMENTS(limits); j++)
			symbol.range.end = MIN(symbol.range.end, limits[j]);
		if (!frame && is_stripped)
			symbol.range.end = extent_find_end(start, symbol.range.end, binary_peek, binary);
		g_array_append_val(bounded, symbol);
	}
	g_array_append_vals(table->symbols, bounded->data, bounded->len);
	ranges_sort(table->symbols);
}

static void add_stubs(SymbolTable *table, const Binary *binary)
{
	g_autoptr(GArray) stubs = plt_read(binary);
	g_autoptr(GArray) named = g_array_new(FALSE, FALSE, sizeof(Symbol));
	for (size_t i = 0; i < stubs->len; i++) {
		PltStub *stub = &g_array_index(stubs, PltStub, i);
		const Symbol *resolver = stub->target ? NULL : symbol_table_find(table, stub->resolver);
		Symbol symbol = { .range = stub->range, .is_stub = true };
		if (stub->target)
			symbol.symbol_name = keep(table, g_steal_pointer(&stub->target));
		else if (resolver && resolver->range.start == stub->resolver)
			symbol.symbol_name = resolver->symbol_name;
		if (symbol.symbol_name)
			g_array_append_val(named, symbol);
	}
	g_array_append_vals(table->symbols, named->data, named->len);
	ranges_sort(table->symbols);
}

SymbolTable *symbol_table_read(const Binary *binary, const Binary *debug_file)
{
	SymbolTable *table = g_new0(SymbolTable, 1);
	table->symbols = g_array_new(FALSE, FALSE, sizeof(Symbol));
	table->frame_ranges = frame_ranges_read(binary);
	table->texts = g_ptr_array_new_with_free_func(g_free);

	g_autoptr(GArray) unsized = g_array_new(FALSE, FALSE, sizeof(Symbol));
	bool has_all = add_file(table, unsized, binary) || (debug_file && add_file(table, unsized, debug_file));
	add_unsized(table, unsized, binary, !has_all);
	system_mark_symbols(table->symbols, binary_entry_point(binary));
	add_stubs(table, binary);
	return table;
}

void symbol_table_free(SymbolTable *table)
{
	if (!table)
		return;
	g_array_unref(table->symbols);
	g_array_unref(table->frame_ranges);
	g_ptr_array_unref(table->texts);
	g_clear_pointer(&table->global_names, g_hash_table_unref);
	g_free(table);
}

GArray *symbol_table_all(SymbolTable *table)
{
	return table->symbols;
}

static int compare_aliases(const Symbol *a, const Symbol *b)
{
	return COMPARE(b->is_stub, a->is_stub) ?: COMPARE(a->is_label, b->is_label) ?: COMPARE(b->is_exported, a->is_exported) ?:
	       COMPARE(b->is_indirect, a->is_indirect) ?: name_compare_aliases(a->symbol_name, b->symbol_name);
}

Symbol *symbol_table_find(SymbolTable *table, uint64_t elf_address)
{
	Symbol *last = ranges_find(table->symbols, elf_address), *best = last;
	if (!last)
		return NULL;
	for (Symbol *alias = last; alias > (Symbol *)table->symbols->data && alias[-1].range.start == last->range.start;
	     alias--)
		if (compare_aliases(alias - 1, best) < 0)
			best = alias - 1;
	return best;
}

const char *symbol_table_name(SymbolTable *table, Symbol *symbol)
{
	if (!symbol->name) {
		g_autofree char *name = name_from_symbol(symbol->symbol_name);
		symbol->name = keep(table, g_strconcat(name, symbol->is_stub ? "@plt" : "", NULL));
	}
	return symbol->name;
}

/* Another name for the same function, such as __read for read, rather than another function. */
static bool is_mere_alias(const Symbol *symbol)
{
	return symbol->is_label || symbol->is_stub || symbol->is_indirect ||
	       (*symbol->symbol_name == '_' && !name_is_mangled(symbol->symbol_name));
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static const char *join_names(SymbolTable *table, Symbol *best)
{
	enum {
		MAX_LISTED = 8
	};
	/* An allocator that stands in for malloc has aliases too, and must keep the name that all know. */
	if (best->is_system || is_mere_alias(best) || system_owns_symbol(best->symbol_name))
		return symbol_table_name(table, best);
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	for (size_t rank = ranges_rank(table->symbols, best->range.start); rank--;) {
		Symbol *other = &g_array_index(table->symbols, Symbol, rank);
		if (other->range.start != best->range.start)
			break;
		char *name = is_mere_alias(other) ? NULL : (char *)symbol_table_name(table, other);
		if (name && g_hash_table_add(seen, name))
			g_ptr_array_add(names, name);
	}
	g_ptr_array_sort(names, compare_names);
	GString *all = g_string_new(NULL);
	for (guint i = 0; i < MIN(names->len, MAX_LISTED); i++)
		g_string_append_printf(all, "%s%s", i ? NAME_ALTERNATIVE : "", (const char *)names->pdata[i]);
	if (names->len > MAX_LISTED)
		g_string_append_printf(all, NAME_ALTERNATIVE "%u more", names->len - MAX_LISTED);
	return keep(table, g_string_free(all, FALSE));
}

const char *symbol_table_all_names(SymbolTable *table, Symbol *symbol)
{
	if (!symbol->all_names)
		symbol->all_names = join_names(table, symbol);
	return symbol->all_names;
}

/* The clones and cold parts of a global function are static, and yet the same function. */
const char *symbol_table_file(SymbolTable *table, const Symbol *symbol)
{
	size_t stem_length = name_stem_length(symbol->symbol_name);
	if (!symbol->file || !symbol->symbol_name[stem_length])
		return symbol->file;
	if (!table->global_names) {
		table->global_names = g_hash_table_new(g_str_hash, g_str_equal);
		for (guint i = 0; i < table->symbols->len; i++)
			if (!g_array_index(table->symbols, Symbol, i).file)
				g_hash_table_add(table->global_names,
				                 (char *)g_array_index(table->symbols, Symbol, i).symbol_name);
	}
	g_autofree char *stem = g_strndup(symbol->symbol_name, stem_length);
	return g_hash_table_contains(table->global_names, stem) ? NULL : symbol->file;
}

const Range *symbol_table_frame_range(SymbolTable *table, uint64_t elf_address)
{
	return ranges_find(table->frame_ranges, elf_address);
}
