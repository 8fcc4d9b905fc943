#include "symbols/kernel_symbols.h"

#include "symbols/names.h"
#include "symbols/ranges.h"

#include <stdio.h>
#include <string.h>

/* The file gives no sizes. Past this distance an address belongs to something unlisted, such as a trampoline. */
enum {
	MAX_FUNCTION_SIZE = 128 * 1024
};

typedef struct {
	Range range;
	const char *name; /* NULL for a mark that only ends the function before it. */
} KernelSymbol;

struct KernelSymbols {
	GArray *symbols;
	GStringChunk *names;
	uint64_t base;
};

static bool is_function(char type, const char *name)
{
	return strchr("tTwW", type) && !g_str_equal(name, "_etext") && !g_str_equal(name, "_einittext");
}

/* strtoull() would take a quarter of the time that the whole file does. */
static uint64_t parse_address(const char *digit, const char *end)
{
	uint64_t address = 0;
	for (; digit < end; digit++)
		address = address << 4 | ((*digit & 0xf) + 9 * (*digit >> 6 & 1));
	return address;
}

/* A line reads "ffffffff81000000 T name", and may end with a tab and "[module]". */
static void add_line(KernelSymbols *symbols, char *line)
{
	char *rest = strchr(line, ' ');
	if (!rest || !rest[1] || rest[2] != ' ' || g_str_has_prefix(rest + 3, "__pfx_"))
		return;
	char *name = rest + 3;
	uint64_t address = parse_address(line, rest);
	if (!address)
		return;
	name[strcspn(name + (*name == '.'), ".\t\n") + (*name == '.')] = '\0';
	KernelSymbol symbol = { .range = { address, address + MIN(MAX_FUNCTION_SIZE, UINT64_MAX - address) } };
	if (is_function(rest[1], name))
		symbol.name = g_string_chunk_insert(symbols->names, name);
	if (g_str_equal(name, "_stext"))
		symbols->base = address;

	GArray *all = symbols->symbols;
	KernelSymbol *last = all->len ? &g_array_index(all, KernelSymbol, all->len - 1) : NULL;
	if (!last || last->range.start != address)
		g_array_append_val(all, symbol);
	else if (symbol.name && (!last->name || name_compare_aliases(symbol.name, last->name) < 0))
		last->name = symbol.name;
}

KernelSymbols *kernel_symbols_load(const char *path)
{
	KernelSymbols *symbols = g_new0(KernelSymbols, 1);
	symbols->symbols = g_array_new(FALSE, FALSE, sizeof(KernelSymbol));
	symbols->names = g_string_chunk_new(1 << 16);
	FILE *file = fopen(path, "re");
	if (!file)
		return symbols;
	char buffer[1 << 16], line[1024];
	setvbuf(file, buffer, _IOFBF, sizeof buffer);
	while (fgets_unlocked(line, sizeof line, file))
		add_line(symbols, line);
	fclose(file);

	ranges_sort(symbols->symbols);
	for (size_t i = 0; i < symbols->symbols->len && !symbols->base; i++)
		if (g_array_index(symbols->symbols, KernelSymbol, i).name)
			symbols->base = g_array_index(symbols->symbols, KernelSymbol, i).range.start;
	return symbols;
}

void kernel_symbols_free(KernelSymbols *symbols)
{
	if (!symbols)
		return;
	g_array_unref(symbols->symbols);
	g_string_chunk_free(symbols->names);
	g_free(symbols);
}

uint64_t kernel_symbols_base(const KernelSymbols *symbols)
{
	return symbols->base;
}

const char *kernel_symbols_find(const KernelSymbols *symbols, uint64_t address, uint64_t *start)
{
	const KernelSymbol *symbol = ranges_find(symbols->symbols, address);
	if (!symbol || !symbol->name)
		return NULL;
	*start = symbol->range.start;
	return symbol->name;
}
