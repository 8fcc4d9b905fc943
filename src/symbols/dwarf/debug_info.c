#include "symbols/dwarf/debug_info.h"

#include "base/error.h"
#include "symbols/dwarf/die_names.h"
#include "symbols/dwarf/dwarf_file.h"
#include "symbols/dwarf/line_table.h"
#include "symbols/dwarf/split_dwarf.h"
#include "symbols/ranges.h"

#include <dwarf.h>

enum {
	CALL_DISCRIMINATOR = 0x2136, /* DW_AT_GNU_discriminator, which dwarf.h lacks. */
	MAX_DEPTH = 256,
	MAX_RANGES_OF_ENTRY = 1 << 20,
	/* Entries can share one long list of ranges, so the size of the file does not bound their total. */
	MAX_RANGES = 1 << 24,
};

/* A stretch of the code of a unit, a function or an inlined call. */
typedef struct {
	Range range;
	void *owner;    /* The Unit, or the entry's place in memory. */
	uint32_t depth; /* Of an inlined call: 1 if it is directly in the function. */
} Stretch;

typedef struct {
	Dwarf_Die root;
	bool is_skeleton;
	SplitUnit *split;
	GArray *functions; /* Sorted. NULL until the unit is indexed. */
} Unit;

struct DebugInfo {
	const DebugRoot *root;
	const Binary *binary;
	GError **fault;
	DwarfFile main, shared;
	SplitPackage package;
	GHashTable *line_tables; /* By Dwarf_CU. */
	GPtrArray *units;
	GArray *unit_stretches;
	GHashTable *calls; /* From a function's entry to the stretches of its inlined calls, callers first. */
	DieNames *names;
	GStringChunk *paths;
	GArray *scratch_ranges;
	size_t range_count;
};

/* Only the first fault is kept. */
static GError **next_fault(const DebugInfo *info)
{
	return *info->fault ? NULL : info->fault;
}

static bool read_file(DebugInfo *info, DwarfFile *file, const Binary *binary)
{
	static const char *const SECTIONS[] = { "info", "abbrev",   "str",    "str_offsets", "addr",
		                                "line", "line_str", "ranges", "rnglists",    NULL };
	return dwarf_file_open(file, binary, SECTIONS, next_fault(info));
}

static bool has_dwarf(const Binary *binary)
{
	g_autoptr(Elf) elf = binary_new_elf(binary);
	return elf_file_section(elf, ".debug_info") || elf_file_section(elf, ".zdebug_info");
}

static GArray *stretches_new(void)
{
	return g_array_new(FALSE, FALSE, sizeof(Stretch));
}

/* Linkers move what they discard to address 0 or 1, or to the very end, where no code is. */
static void add_stretches(DebugInfo *info, const SplitUnit *split, Dwarf_Die *die, Stretch stretch, GArray *stretches)
{
	GArray *ranges = g_array_set_size(info->scratch_ranges, 0);
	if (info->range_count > MAX_RANGES)
		return;
	if (split) {
		split_unit_ranges(split, die, ranges, MAX_RANGES_OF_ENTRY);
	} else {
		Dwarf_Addr base;
		Range range;
		for (ptrdiff_t at = 0; ranges->len < MAX_RANGES_OF_ENTRY &&
		                       (at = dwarf_ranges(die, at, &base, &range.start, &range.end)) > 0;)
			g_array_append_val(ranges, range);
	}
	info->range_count += ranges->len;
	for (size_t i = 0; i < ranges->len; i++) {
		stretch.range = g_array_index(ranges, Range, i);
		uint64_t file_offset;
		if (stretch.range.start > 1 && stretch.range.start < stretch.range.end &&
		    binary_file_offset(info->binary, stretch.range.start, &file_offset))
			g_array_append_val(stretches, stretch);
	}
}

/* The units' own ranges serve in place of .debug_aranges, which clang leaves out. */
static bool list_units(DebugInfo *info)
{
	Dwarf_Die root;
	uint8_t type;
	int status;
	for (Dwarf_CU *cu = NULL;
	     (status = dwarf_get_units(info->main.dwarf, cu, &cu, NULL, &type, &root, NULL)) == 0;) {
		if (type != DW_UT_compile && type != DW_UT_skeleton)
			continue;
		Unit *unit = g_new(Unit, 1);
		*unit = (Unit){ .root = root, .is_skeleton = type == DW_UT_skeleton };
		g_ptr_array_add(info->units, unit);
		add_stretches(info, NULL, &root, (Stretch){ .owner = unit }, info->unit_stretches);
	}
	ranges_sort(info->unit_stretches);
	return status > 0 && info->units->len;
}

static void unit_free(void *data)
{
	Unit *unit = data;
	split_unit_free(unit->split);
	if (unit->functions)
		g_array_unref(unit->functions);
	g_free(unit);
}

DebugInfo *debug_info_read(const DebugRoot *root, Binary *binary, GError **fault)
{
	g_autoptr(Binary) file = has_dwarf(binary) ? binary_ref(binary) : debug_file_find(root, binary, fault);
	if (!file)
		return NULL;
	if (!has_dwarf(file)) {
		fail(fault, "%s is damaged or holds no DWARF", binary_path(file));
		return NULL;
	}
	DebugInfo *info = g_new(DebugInfo, 1);
	*info = (DebugInfo){
		.root = root,
		.binary = binary,
		.fault = fault,
		.units = g_ptr_array_new_with_free_func(unit_free),
		.unit_stretches = stretches_new(),
		.calls = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
		.line_tables = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)line_table_free),
		.names = die_names_new(),
		.paths = g_string_chunk_new(1 << 12),
		.scratch_ranges = g_array_new(FALSE, FALSE, sizeof(Range)),
	};
	if (!read_file(info, &info->main, file)) {
		debug_info_free(info);
		return NULL;
	}
	g_autoptr(Binary) shared = debug_file_find_shared(root, file, next_fault(info));
	if (shared && read_file(info, &info->shared, shared))
		dwarf_setalt(info->main.dwarf, info->shared.dwarf);
	if (!list_units(info))
		fail(next_fault(info), "the DWARF in %s is damaged, or of an unknown version", binary_path(file));
	return info;
}

void debug_info_free(DebugInfo *info)
{
	if (!info)
		return;
	g_ptr_array_unref(info->units);
	g_array_unref(info->unit_stretches);
	g_hash_table_unref(info->calls);
	g_hash_table_unref(info->line_tables);
	die_names_free(info->names);
	g_string_chunk_free(info->paths);
	g_array_unref(info->scratch_ranges);
	dwarf_file_close(&info->package.file);
	dwarf_file_close(&info->main);
	dwarf_file_close(&info->shared);
	g_free(info);
}

static bool may_hold_functions(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_subprogram ||
	       tag == DW_TAG_lexical_block || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
	       tag == DW_TAG_union_type;
}

static void list_functions(DebugInfo *info, Unit *unit, Dwarf_Die *parent, int nesting)
{
	Dwarf_Die die;
	for (int end = dwarf_child(parent, &die); !end; end = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);
		if (tag == DW_TAG_subprogram &&
		    (dwarf_hasattr(&die, DW_AT_low_pc) || dwarf_hasattr(&die, DW_AT_ranges)))
			add_stretches(info, unit->split, &die, (Stretch){ .owner = die.addr }, unit->functions);
		if (may_hold_functions(tag) && nesting < MAX_DEPTH)
			list_functions(info, unit, &die, nesting + 1);
	}
}

static Dwarf_Die tree_of(const Unit *unit)
{
	return unit->split ? split_unit_root(unit->split) : unit->root;
}

static void index_unit(DebugInfo *info, Unit *unit)
{
	if (unit->functions)
		return;
	if (unit->is_skeleton)
		unit->split = split_unit_open(info->root, &unit->root, binary_path(info->binary), &info->package,
		                              next_fault(info));
	unit->functions = stretches_new();
	Dwarf_Die tree = tree_of(unit);
	list_functions(info, unit, &tree, 0);
	ranges_sort(unit->functions);
}

static Dwarf_Die entry_of(const Unit *unit, const Stretch *stretch)
{
	Dwarf_Die die = { 0 };
	dwarf_die_addr_die(dwarf_cu_getdwarf(tree_of(unit).cu), stretch->owner, &die);
	return die;
}

static void list_calls(DebugInfo *info, const Unit *unit, Dwarf_Die *parent, uint32_t depth, int nesting, GArray *calls)
{
	Dwarf_Die die;
	for (int end = dwarf_child(parent, &die); !end; end = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);
		bool is_call = tag == DW_TAG_inlined_subroutine;
		if (is_call)
			add_stretches(info, unit->split, &die, (Stretch){ .owner = die.addr, .depth = depth }, calls);
		if ((is_call || tag == DW_TAG_lexical_block) && nesting < MAX_DEPTH)
			list_calls(info, unit, &die, depth + is_call, nesting + 1, calls);
	}
}

static GArray *calls_in(DebugInfo *info, const Unit *unit, Dwarf_Die *function)
{
	GArray *calls = g_hash_table_lookup(info->calls, function->addr);
	if (!calls) {
		calls = stretches_new();
		list_calls(info, unit, function, 1, 0, calls);
		g_hash_table_insert(info->calls, function->addr, calls);
	}
	return calls;
}

/* GCC splits a function and may inline the part back, which shows as a call from the function's own heading. */
static bool is_own_part(const DieName *caller, const DieName *callee, Dwarf_Die *call)
{
	return callee == caller && die_number(call, DW_AT_call_line) == callee->line;
}

static LineTable *lines_of(DebugInfo *info, Dwarf_CU *cu)
{
	LineTable *lines = g_hash_table_lookup(info->line_tables, cu);
	if (lines)
		return lines;
	Dwarf_Die root = { 0 };
	dwarf_cu_die(cu, &root, NULL, NULL, NULL, NULL, NULL, NULL);
	Elf *elf = dwarf_getelf(dwarf_cu_getdwarf(cu));
	LineSections sections = {
		.programs = elf_file_bytes(elf, ".debug_line"),
		.line_strings = elf_file_bytes(elf, ".debug_line_str"),
		.strings = elf_file_bytes(elf, ".debug_str"),
	};
	uint64_t offset = dwarf_hasattr(&root, DW_AT_stmt_list) ? die_number(&root, DW_AT_stmt_list) : UINT64_MAX;
	lines = line_table_read(&sections, offset, die_string(&root, DW_AT_comp_dir), info->paths);
	g_hash_table_insert(info->line_tables, cu, lines);
	return lines;
}

/* After link-time optimisation or dwz, a function is declared in another unit. A split unit uses its skeleton's files.
 */
static SourceLocation location_in(DebugInfo *info, const Unit *unit, const DieName *function)
{
	Dwarf_CU *home = function->file_unit && unit->split ? unit->root.cu : function->file_unit;
	return (SourceLocation){ .function = function->name,
		                 .function_file =
		                         home ? line_table_file(lines_of(info, home), function->file_number) : NULL,
		                 .linkage_name = function->linkage_name,
		                 .function_line = function->line };
}

/* Appends a location for each caller, and returns that of the innermost function, still without its line. */
static SourceLocation add_callers(DebugInfo *info, const Unit *unit, Dwarf_Die function, uint64_t elf_address,
                                  GArray *locations)
{
	const DieName *caller = die_names_find(info->names, &function);
	const GArray *calls = calls_in(info, unit, &function);
	uint32_t depth = 0;
	for (size_t i = 0; i < calls->len; i++) {
		const Stretch *stretch = &g_array_index(calls, Stretch, i);
		if (stretch->depth != depth + 1 || !range_holds(&stretch->range, elf_address))
			continue;
		depth++;
		Dwarf_Die call = entry_of(unit, stretch);
		const DieName *callee = die_names_find(info->names, &call);
		if (!callee->name || is_own_part(caller, callee, &call))
			continue;
		SourceLocation location = location_in(info, unit, caller);
		location.file = line_table_file(lines_of(info, unit->root.cu), die_number(&call, DW_AT_call_file));
		location.line = die_number(&call, DW_AT_call_line);
		location.discriminator = die_number(&call, CALL_DISCRIMINATOR);
		g_array_append_val(locations, location);
		caller = callee;
	}
	return location_in(info, unit, caller);
}

void debug_info_describe(DebugInfo *info, uint64_t elf_address, GArray *locations)
{
	const Stretch *stretch = ranges_find(info->unit_stretches, elf_address);
	if (!stretch)
		return;
	Unit *unit = stretch->owner;
	index_unit(info, unit);
	const Stretch *function = ranges_find(unit->functions, elf_address);
	SourceLocation innermost = { 0 };
	if (function)
		innermost = add_callers(info, unit, entry_of(unit, function), elf_address, locations);
	line_table_find(lines_of(info, unit->root.cu), elf_address, &innermost);
	g_array_append_val(locations, innermost);
}

static bool function_inlines(DebugInfo *info, const Unit *unit, Dwarf_Die function, const char *name)
{
	g_autoptr(GArray) calls = stretches_new();
	list_calls(info, unit, &function, 1, 0, calls);
	for (size_t i = 0; i < calls->len; i++) {
		Dwarf_Die call = entry_of(unit, &g_array_index(calls, Stretch, i));
		const DieName *callee = die_names_find(info->names, &call);
		if ((g_strcmp0(callee->name, name) == 0 || g_strcmp0(callee->linkage_name, name) == 0) &&
		    !is_own_part(die_names_find(info->names, &function), callee, &call))
			return true;
	}
	return false;
}

bool debug_info_has_inlined(DebugInfo *info, const char *name)
{
	for (size_t i = 0; i < info->units->len; i++) {
		Unit *unit = info->units->pdata[i];
		index_unit(info, unit);
		size_t range_count = info->range_count;
		bool found = false;
		for (size_t j = 0; j < unit->functions->len && !found; j++)
			found = function_inlines(info, unit,
			                         entry_of(unit, &g_array_index(unit->functions, Stretch, j)), name);
		/* These stretches were not kept. */
		info->range_count = range_count;
		if (found)
			return true;
	}
	return false;
}
