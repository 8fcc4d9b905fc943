#include "symbols/system_code.h"

#include "symbols/names.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <string.h>

bool system_is_library(const char *file_name)
{
	static const char *const STEMS[] = {
		"ld",        "libasan", "libatomic",   "libc",    "libc++",   "libc++abi", "libdl",
		"libgcc_s",  "libgomp", "libgfortran", "libm",    "libmvec",  "libomp",    "libpthread",
		"libresolv", "librt",   "libstdc++",   "libtsan", "libubsan", "libunwind",
	};
	static const char *const PREFIXES[] = { "ld-linux", "ld-musl-", "libc.musl-", "libnss_", "libstd-" };
	if (*file_name != 'l' || !strstr(file_name, ".so"))
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(PREFIXES); i++)
		if (g_str_has_prefix(file_name, PREFIXES[i]))
			return true;
	/* A version or a hash may follow the stem: libc-2.28.so, libgomp-a34b3233.so.1. */
	size_t length = strcspn(file_name, ".-");
	const char *rest = file_name + length;
	size_t tag = *rest == '-' ? strspn(rest, "-0123456789abcdef") : 0;
	for (size_t i = 0; i < G_N_ELEMENTS(STEMS); i++)
		if (strncmp(file_name, STEMS[i], length) == 0 && !STEMS[i][length])
			return rest[tag] == '.';
	return false;
}

/* Our own C library serves as the list of names. A look-up in libm also searches libc. */
bool system_owns_symbol(const char *symbol_name)
{
	static void *library;
	if (*symbol_name == '_')
		return !name_is_mangled(symbol_name);
	if (g_once_init_enter(&library))
		g_once_init_leave(&library, dlopen(LIBM_SO, RTLD_LAZY));
	return dlsym(library, symbol_name) != NULL;
}

static const Symbol *find_named(const GArray *symbols, const char *name)
{
	for (guint i = 0; i < symbols->len; i++)
		if (strcmp(g_array_index(symbols, Symbol, i).symbol_name, name) == 0)
			return &g_array_index(symbols, Symbol, i);
	return NULL;
}

/* 1 for evidence that the symbol is the C library's, -1 against, and 0 for a private name, which may be anyone's. */
static int vote(const Symbol *symbol)
{
	if (symbol->is_static)
		return 0;
	return system_owns_symbol(symbol->symbol_name) ? 1 : -!symbol->is_hidden;
}

/*
 * Linkers place the start-up files first, then the program's objects, and the C library last. So that library is the
 * tail of the code in which its public names outnumber the others by most.
 */
void system_mark_symbols(GArray *symbols, uint64_t entry_point)
{
	if (!find_named(symbols, "__libc_start_main"))
		return;
	const Symbol *last_of_start_up = find_named(symbols, "frame_dummy");
	uint64_t earliest = MAX(entry_point, last_of_start_up ? last_of_start_up->range.start : 0), start = UINT64_MAX;
	int64_t score = 0, best = 0;
	for (guint i = symbols->len; i-- && g_array_index(symbols, Symbol, i).range.start > earliest;) {
		score += vote(&g_array_index(symbols, Symbol, i));
		if (score > best) {
			best = score;
			start = g_array_index(symbols, Symbol, i).range.start;
		}
	}
	for (guint i = 0; i < symbols->len; i++) {
		Symbol *symbol = &g_array_index(symbols, Symbol, i);
		/* Cold code, such as exit and abort, is moved ahead of the start-up files. */
		if (symbol->range.start >= start)
			symbol->is_system = vote(symbol) >= 0;
		else if (symbol->range.start <= earliest)
			symbol->is_system = vote(symbol) > 0;
	}
}
