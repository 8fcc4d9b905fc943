#include "record/markers/search.h"

#include "record/markers/callers.h"
#include "symbols/elf/plt.h"
#include "symbols/elf/usdt.h"
#include "symbols/names.h"

#include <string.h>

enum {
	GO_ALIGNMENT = 16,
	MAX_LISTED_NAMES = 5,
};

/* A Go program's own table survives stripping, and names its functions as its stacks do. */
static GArray *all_functions(CallFinder *finder)
{
	GArray *functions = g_array_new(FALSE, FALSE, sizeof(FunctionSymbol));
	size_t count = 0;
	const FunctionSymbol *symbols = symbolizer_functions(finder->symbolizer, &count);
	GoFunction go;
	for (size_t i = 0; i < count; i++)
		if (!go_table_find(finder->go, symbols[i].elf_address, &go))
			g_array_append_val(functions, symbols[i]);
	for (uint64_t at = finder->text.start; finder->go && at < finder->text.end;) {
		if (!go_table_find(finder->go, at, &go)) {
			at += GO_ALIGNMENT;
			continue;
		}
		FunctionSymbol function = { .elf_address = go.range.start, .name = go.name, .symbol_name = go.name };
		g_array_append_val(functions, function);
		at = go.range.end;
	}
	return functions;
}

static char *list_names(GPtrArray *names)
{
	GString *list = g_string_new(NULL);
	for (guint i = 0; i < MIN(names->len, MAX_LISTED_NAMES); i++)
		g_string_append_printf(list, "%s%s", i ? ", " : "", (const char *)names->pdata[i]);
	return g_string_free(g_string_append(list, names->len > MAX_LISTED_NAMES ? " and more" : ""), FALSE);
}

/* GCC drops and splits the arguments of these copies. LLVM leaves no such sign. */
static bool has_changed_arguments(const char *symbol_name)
{
	return strstr(symbol_name, ".isra.") || strstr(symbol_name, ".constprop.") || strstr(symbol_name, ".part.");
}

static void set_keys(GArray *sites, guint first, unsigned argument)
{
	for (guint i = first; i < sites->len; i++) {
		struct marker_site *site = &g_array_index(sites, MarkerSite, i).action;
		if (site->role == SITE_ENTRY)
			site->key = operand_of_argument(site->traits & SITE_GOROUTINE ? CONVENTION_GO : CONVENTION_C,
			                                argument);
	}
}

static PointFinding search_function(CallFinder *finder, const MarkerPoint *point, uint8_t index, NameMatch least,
                                    GArray *sites)
{
	g_autoptr(GArray) functions = all_functions(finder);
	g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	g_autoptr(GArray) fragments = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	PointFinding finding = { MATCH_NONE };
	for (guint i = 0; i < functions->len; i++) {
		const FunctionSymbol *function = &g_array_index(functions, FunctionSymbol, i);
		NameMatch match = marker_point_match(point, function->name, function->symbol_name);
		if (match < MAX(least, finding.match))
			continue;
		if (match > finding.match) {
			finding = (PointFinding){ .match = match };
			entries->len = fragments->len = names->len = 0;
		}
		if (names->len <= MAX_LISTED_NAMES &&
		    !g_ptr_array_find_with_equal_func(names, function->name, g_str_equal, NULL))
			g_ptr_array_add(names, (void *)function->name);
		finding.doubts_key |= point->is_keyed && has_changed_arguments(function->symbol_name);
		/* Callers that inlined a function's first test call its .part piece directly, so that is an entry. */
		if (function->is_indirect)
			calls_resolve_indirect(finder, function->elf_address, entries);
		else if (strstr(function->symbol_name, ".part.") && !strstr(function->symbol_name, ".cold"))
			g_array_append_val(entries, function->elf_address);
		else
			g_array_append_val(function->is_fragment ? fragments : entries, function->elf_address);
	}
	if (!finding.match)
		return finding;
	guint first = sites->len;
	finder->reads_arguments = point->is_keyed;
	finding.shape = calls_add_functions(finder, entries, fragments, index, sites);
	finder->reads_arguments = false;
	if (point->is_keyed)
		set_keys(sites, first, point->key_argument);
	finding.shape.undecoded |= !entries->len;
	finding.full_name = g_strdup(names->pdata[0]);
	finding.other_names = names->len > 1 && finding.match == MATCH_LAST_PART ? list_names(names) : NULL;
	return finding;
}

/* A provider's definition file writes `query__start` for the probe that its manual calls `query-start`. */
static bool is_same_probe(const char *wanted, const char *name)
{
	g_autoptr(GString) spelled = g_string_new(wanted);
	g_string_replace(spelled, "-", "__", 0);
	return g_str_equal(wanted, name) || g_str_equal(spelled->str, name);
}

static PointFinding search_usdt(const Binary *binary, const MarkerPoint *point, uint8_t index, GArray *sites)
{
	g_autoptr(GArray) probes = usdt_read(binary);
	PointFinding finding = { MATCH_NONE };
	for (guint i = 0; i < probes->len && sites->len <= MAX_MARKER_SITES; i++) {
		const UsdtProbe *probe = &g_array_index(probes, UsdtProbe, i);
		if (!is_same_probe(point->name, probe->name))
			continue;
		MarkerSite site = { { .key = usdt_argument(binary, probe, point->key_argument),
			              .role = SITE_STATIC,
			              .point = index,
			              .condition = CONDITION_ALWAYS },
			            probe->elf_address,
			            probe->semaphore_offset };
		g_array_append_val(sites, site);
		finding.match = MATCH_WHOLE;
		finding.doubts_key |= point->is_keyed && site.action.key.kind == OPERAND_NONE;
	}
	return finding;
}

PointFinding marker_search(CallFinder *finder, const MarkerPoint *point, uint8_t index, NameMatch least, GArray *sites)
{
	return point->kind == POINT_USDT ? search_usdt(finder->binary, point, index, sites)
	                                 : search_function(finder, point, index, least, sites);
}

/* The frame that catches calls one of these first. */
static bool begins_catch(const char *name)
{
	static const char *const ROUTINES[] = { "__cxa_begin_catch", "std::panicking::try::cleanup",
		                                "std::panicking::catch_unwind::cleanup", NULL };
	return name && g_strv_contains(ROUTINES, name);
}

void marker_search_catches(CallFinder *finder, uint8_t index, bool through_stubs, GArray *sites)
{
	size_t count = 0;
	const FunctionSymbol *functions = symbolizer_functions(finder->symbolizer, &count);
	for (size_t i = 0; i < count; i++)
		if (!functions[i].is_fragment && begins_catch(functions[i].name))
			calls_add_catch(finder, functions[i].elf_address, index, sites);
	for (guint i = 0; through_stubs && i < finder->stubs->len; i++) {
		const PltStub *stub = &g_array_index(finder->stubs, PltStub, i);
		if (begins_catch(stub->target))
			calls_add_catch(finder, stub->range.start, index, sites);
	}
}

void marker_search_importers(CallFinder *finder, const MarkerPoint *point, uint8_t index, GArray *sites)
{
	g_autoptr(GArray) stubs = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	for (guint i = 0; i < finder->stubs->len; i++) {
		const PltStub *stub = &g_array_index(finder->stubs, PltStub, i);
		g_autofree char *name = stub->target ? name_from_symbol(stub->target) : NULL;
		if (name && marker_point_match(point, name, stub->target))
			g_array_append_val(stubs, stub->range.start);
	}
	callers_add_returns(finder, stubs, index, sites);
}

void marker_search_names(CallFinder *finder, PointKind kind, GPtrArray *names)
{
	g_autoptr(GArray) all = kind == POINT_USDT ? usdt_read(finder->binary) : all_functions(finder);
	for (guint i = 0; i < all->len; i++)
		g_ptr_array_add(names, g_strdup(kind == POINT_USDT ? g_array_index(all, UsdtProbe, i).name
		                                                   : g_array_index(all, FunctionSymbol, i).name));
}
