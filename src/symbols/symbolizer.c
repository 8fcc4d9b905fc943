#include "symbols/symbolizer.h"

#include "symbols/debug_files.h"
#include "symbols/dwarf/debug_info.h"
#include "symbols/elf/go_table.h"
#include "symbols/elf/mini_debug_info.h"
#include "symbols/elf/symbol_table.h"
#include "symbols/elf/variables.h"
#include "symbols/names.h"
#include "symbols/system_code.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
	MAX_ALIASES = 64
};

struct Symbolizer {
	Binary *binary;
	DebugRoot *root;
	SymbolTable *symbols;
	Variables *variables;
	GoTable *go;
	bool is_system_library;
	bool has_read_debug_info;
	GError *fault;
	DebugInfo *debug_info;
	GArray *functions;
	GArray *locations; /* Of the last answer, like the next. */
	char made_name[NAME_MAX + sizeof "+0x" + 2 * sizeof(uint64_t)];
};

Symbolizer *symbolizer_new(Binary *binary, int root_fd)
{
	Symbolizer *symbolizer = g_new0(Symbolizer, 1);
	symbolizer->binary = binary_ref(binary);
	symbolizer->root = debug_root_acquire(root_fd);
	g_autofree char *name = g_path_get_basename(binary_path(binary));
	symbolizer->is_system_library = system_is_library(name);
	symbolizer->locations = g_array_new(FALSE, TRUE, sizeof(SourceLocation));
	return symbolizer;
}

void symbolizer_free(Symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	debug_info_free(symbolizer->debug_info);
	g_clear_error(&symbolizer->fault);
	variables_free(symbolizer->variables);
	go_table_free(symbolizer->go);
	symbol_table_free(symbolizer->symbols);
	if (symbolizer->functions)
		g_array_unref(symbolizer->functions);
	g_array_unref(symbolizer->locations);
	debug_root_release(symbolizer->root);
	binary_unref(symbolizer->binary);
	g_free(symbolizer);
}

static SymbolTable *symbols_of(Symbolizer *symbolizer)
{
	if (!symbolizer->symbols) {
		g_autoptr(Binary) debug_file = debug_file_find(symbolizer->root, symbolizer->binary, NULL)
		                                       ?: mini_debug_info_open(symbolizer->binary);
		symbolizer->symbols = symbol_table_read(symbolizer->binary, debug_file);
		symbolizer->go = go_table_read(symbolizer->binary);
	}
	return symbolizer->symbols;
}

static DebugInfo *debug_info_of(Symbolizer *symbolizer)
{
	if (!symbolizer->has_read_debug_info) {
		symbolizer->has_read_debug_info = true;
		symbolizer->debug_info = debug_info_read(symbolizer->root, symbolizer->binary, &symbolizer->fault);
	}
	return symbolizer->debug_info;
}

/* `symbol` is the one at the address, or NULL. */
static bool find_bounds(Symbolizer *symbolizer, const Symbol *symbol, uint64_t elf_address, uint64_t *start,
                        uint64_t *size)
{
	const Range *range = symbol ? &symbol->range : symbol_table_frame_range(symbolizer->symbols, elf_address);
	GoFunction go;
	if (!range && go_table_find(symbolizer->go, elf_address, &go))
		range = &go.range;
	if (!range)
		return false;
	*start = range->start;
	*size = range->end - range->start;
	return true;
}

bool symbolizer_bounds(Symbolizer *symbolizer, uint64_t elf_address, uint64_t *start, uint64_t *size)
{
	return find_bounds(symbolizer, symbol_table_find(symbols_of(symbolizer), elf_address), elf_address, start,
	                   size);
}

static const char *name_by_address(Symbolizer *symbolizer, uint64_t elf_address)
{
	const char *path = binary_path(symbolizer->binary), *slash = strrchr(path, '/');
	snprintf(symbolizer->made_name, sizeof symbolizer->made_name, "%.*s+0x%" PRIx64, NAME_MAX,
	         slash ? slash + 1 : path, elf_address);
	return symbolizer->made_name;
}

SourceInfo symbolizer_describe(Symbolizer *symbolizer, uint64_t elf_address)
{
	SourceInfo info = { .function_start = elf_address };
	Symbol *symbol = symbol_table_find(symbols_of(symbolizer), elf_address);
	find_bounds(symbolizer, symbol, elf_address, &info.function_start, &info.function_size);

	GArray *locations = g_array_set_size(symbolizer->locations, 0);
	if (debug_info_of(symbolizer))
		debug_info_describe(symbolizer->debug_info, elf_address, locations);
	if (locations->len == 0)
		g_array_set_size(locations, 1);

	SourceLocation *outer = &g_array_index(locations, SourceLocation, 0);
	GoFunction go;
	if (go_table_find(symbolizer->go, elf_address, &go)) {
		outer->function = outer->linkage_name = go.name;
		/* Go's names are unique, and its wrappers claim files of their own. */
		for (guint i = 0; i < locations->len; i++)
			outer[i].function_file = NULL;
		if (!outer->file) {
			outer->file = go.file;
			outer->line = go.line;
		}
	} else if (symbol) {
		outer->function = symbolizer->is_system_library ? symbol_table_name(symbolizer->symbols, symbol)
		                                                : symbol_table_all_names(symbolizer->symbols, symbol);
		if (!symbol->is_stub)
			outer->linkage_name = symbol->symbol_name;
		outer->function_file = outer->function_file ?: symbol_table_file(symbolizer->symbols, symbol);
		for (guint i = 0; i < locations->len; i++)
			outer[i].is_system = symbol->is_system;
	} else if (!outer->function) {
		outer->function = name_by_address(symbolizer, info.function_start);
	}
	info.locations = outer;
	info.location_count = locations->len;
	return info;
}

const char *symbolizer_fault(const Symbolizer *symbolizer)
{
	return symbolizer->fault ? symbolizer->fault->message : NULL;
}

/* An exported function is in both .symtab and .dynsym. */
static bool is_listed(const GArray *functions, const Symbol *symbol)
{
	for (size_t back = 1; back <= MIN(functions->len, MAX_ALIASES); back++) {
		const FunctionSymbol *earlier = &g_array_index(functions, FunctionSymbol, functions->len - back);
		if (earlier->elf_address != symbol->range.start)
			break;
		if (g_str_equal(earlier->symbol_name, symbol->symbol_name))
			return true;
	}
	return false;
}

const FunctionSymbol *symbolizer_functions(Symbolizer *symbolizer, size_t *count)
{
	if (!symbolizer->functions) {
		symbolizer->functions = g_array_new(FALSE, FALSE, sizeof(FunctionSymbol));
		GArray *symbols = symbol_table_all(symbols_of(symbolizer));
		for (size_t i = 0; i < symbols->len; i++) {
			Symbol *symbol = &g_array_index(symbols, Symbol, i);
			if (symbol->is_stub || symbol->is_label || is_listed(symbolizer->functions, symbol))
				continue;
			FunctionSymbol function = {
				.elf_address = symbol->range.start,
				.size = symbol->range.end - symbol->range.start,
				.name = symbol_table_name(symbolizer->symbols, symbol),
				.symbol_name = symbol->symbol_name,
				.is_fragment = name_is_fragment(symbol->symbol_name),
				.is_indirect = symbol->is_indirect,
			};
			g_array_append_val(symbolizer->functions, function);
		}
	}
	*count = symbolizer->functions->len;
	return (const FunctionSymbol *)symbolizer->functions->data;
}

char *symbolizer_variable(Symbolizer *symbolizer, uint64_t elf_address, uint64_t *offset, uint64_t *size)
{
	if (!symbolizer->variables)
		symbolizer->variables = variables_new(symbolizer->binary);
	if (variables_need_symbols(symbolizer->variables, elf_address)) {
		g_autoptr(Binary) debug_file = debug_file_find(symbolizer->root, symbolizer->binary, NULL);
		variables_read_symbols(symbolizer->variables, symbolizer->binary, debug_file);
	}
	const Variable *variable = variables_find(symbolizer->variables, elf_address);
	if (!variable)
		return NULL;
	*offset = elf_address - variable->range.start;
	*size = variable->range.end - variable->range.start;
	return name_from_symbol(variable->symbol_name);
}

bool symbolizer_has_inlined_copies(Symbolizer *symbolizer, const char *name)
{
	return debug_info_of(symbolizer) && debug_info_has_inlined(symbolizer->debug_info, name);
}
