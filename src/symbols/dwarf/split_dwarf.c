#include "symbols/dwarf/split_dwarf.h"

#include "base/cursor.h"
#include "base/error.h"
#include "symbols/ranges.h"

#include <dwarf.h>
#include <elfutils/version.h>

enum {
	RANGE_LISTS_HEADER_SIZE = 12,
	/* An older libdw ignores a package's index, so it finds the right parts of the sections for the first unit
	 * alone. */
	READS_PACKAGES = _ELFUTILS_PREREQ(0, 191),
};

static const char *const SECTIONS[] = {
	"info", "abbrev", "str", "str_offsets", "rnglists", READS_PACKAGES ? "cu_index" : NULL, "tu_index", NULL,
};

struct SplitUnit {
	uint64_t id;
	DwarfFile own_file; /* Closed if the unit is in a package. */
	Dwarf_Die root;
	Dwarf_Half version;
	Dwarf_Addr base_address;
	Cursor entries;     /* .debug_info.dwo */
	Cursor addresses;   /* The skeleton's part of .debug_addr. */
	Cursor range_lists; /* .debug_rnglists.dwo, or in version 4 the skeleton's part of .debug_ranges. */
};

static bool find_unit(SplitUnit *unit, const DwarfFile *file, size_t units_to_try)
{
	uint8_t type;
	uint64_t id;
	for (Dwarf_CU *cu = NULL;
	     units_to_try-- && dwarf_get_units(file->dwarf, cu, &cu, &unit->version, &type, &unit->root, NULL) == 0;) {
		if (type != DW_UT_split_compile || dwarf_cu_info(cu, NULL, NULL, NULL, NULL, &id, NULL, NULL) != 0 ||
		    id != unit->id)
			continue;
		Dwarf_Off lists_offset = 0;
#if _ELFUTILS_PREREQ(0, 191)
		dwarf_cu_dwp_section_info(cu, DW_SECT_RNGLISTS, &lists_offset, NULL);
#endif
		unit->entries = elf_file_bytes(file->elf, ".debug_info.dwo");
		unit->range_lists = cursor_from(elf_file_bytes(file->elf, ".debug_rnglists.dwo"), lists_offset);
		return true;
	}
	return false;
}

static bool read_unit(Binary *file, void *data)
{
	SplitUnit *unit = data;
	if (dwarf_file_open(&unit->own_file, file, SECTIONS, NULL) && find_unit(unit, &unit->own_file, SIZE_MAX))
		return true;
	dwarf_file_close(&unit->own_file);
	return false;
}

static bool find_file(SplitUnit *unit, const DebugRoot *root, Dwarf_Die *skeleton, const char *binary_path)
{
	const char *name = die_string(skeleton, DW_AT_dwo_name) ?: die_string(skeleton, DW_AT_GNU_dwo_name);
	if (!name)
		return false;
	g_autofree char *binary_folder = g_path_get_dirname(binary_path), *base_name = g_path_get_basename(name);
	const char *build_folder = g_path_is_absolute(name) ? "/" : die_string(skeleton, DW_AT_comp_dir) ?: "";
	const char *places[][2] = { { build_folder, name }, { binary_folder, name }, { binary_folder, base_name } };
	for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
		g_autofree char *path = g_build_filename(places[i][0], places[i][1], NULL);
		g_autoptr(Binary) file = debug_file_open(root, path, read_unit, unit);
		if (file)
			return true;
	}
	return false;
}

static bool read_package(Binary *file, void *package)
{
	return dwarf_file_open(&((SplitPackage *)package)->file, file, SECTIONS, NULL);
}

static bool find_in_package(SplitUnit *unit, const DebugRoot *root, const char *binary_path, SplitPackage *package,
                            GError **error)
{
	g_autofree char *path = g_strconcat(binary_path, ".dwp", NULL);
	if (!package->was_sought)
		binary_unref(debug_file_open(root, path, read_package, package));
	package->was_sought = true;
	if (!package->file.dwarf)
		return fail(error, "a .dwo file is missing, damaged or from another build, and there is no readable %s",
		            path);
	if (find_unit(unit, &package->file, READS_PACKAGES ? SIZE_MAX : 1))
		return true;
	if (READS_PACKAGES)
		return fail(error, "%s is from another build", path);
	return fail(error,
	            "this libdw reads only the first unit of %s. Keep the .dwo files, or build whyslow with elfutils "
	            "0.191 or later",
	            path);
}

SplitUnit *split_unit_open(const DebugRoot *root, Dwarf_Die *skeleton, const char *binary_path, SplitPackage *package,
                           GError **error)
{
	SplitUnit *unit = g_new0(SplitUnit, 1);
	if (dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &unit->id, NULL, NULL) != 0 ||
	    !(find_file(unit, root, skeleton, binary_path) ||
	      find_in_package(unit, root, binary_path, package, error))) {
		split_unit_free(unit);
		return NULL;
	}
	Elf *home = dwarf_getelf(dwarf_cu_getdwarf(skeleton->cu));
	dwarf_lowpc(skeleton, &unit->base_address);
	unit->addresses =
		cursor_from(elf_file_bytes(home, ".debug_addr"),
	                    die_number(skeleton, DW_AT_addr_base) ?: die_number(skeleton, DW_AT_GNU_addr_base));
	if (unit->version < 5)
		unit->range_lists =
			cursor_from(elf_file_bytes(home, ".debug_ranges"), die_number(skeleton, DW_AT_GNU_ranges_base));
	return unit;
}

void split_unit_free(SplitUnit *unit)
{
	if (!unit)
		return;
	dwarf_file_close(&unit->own_file);
	g_free(unit);
}

Dwarf_Die split_unit_root(const SplitUnit *unit)
{
	return unit->root;
}

/* Reads an index, and returns the address that it stands for, or 0. */
static uint64_t read_indexed_address(const SplitUnit *unit, Cursor *cursor)
{
	Cursor slot = cursor_from(unit->addresses, cursor_varint(cursor) * sizeof(uint64_t));
	return cursor_u64(&slot);
}

/* Reads one entry of a version 5 list. False at its end. */
static bool read_list_entry(const SplitUnit *unit, Cursor *list, uint64_t *base, Range *range)
{
	uint8_t kind = cursor_u8(list);
	switch (kind) {
	case DW_RLE_base_addressx:
		*base = read_indexed_address(unit, list);
		return true;
	case DW_RLE_offset_pair:
		range->start = *base + cursor_varint(list);
		range->end = *base + cursor_varint(list);
		return true;
	case DW_RLE_startx_length:
	case DW_RLE_startx_endx:
		range->start = read_indexed_address(unit, list);
		range->end = kind == DW_RLE_startx_endx ? read_indexed_address(unit, list)
		                                        : range->start + cursor_varint(list);
		return true;
	default:
		return false;
	}
}

static bool read_old_list_entry(Cursor *list, uint64_t *base, Range *range)
{
	uint64_t start = cursor_u64(list), end = cursor_u64(list);
	if (start == UINT64_MAX)
		*base = end;
	else
		*range = (Range){ *base + start, *base + end };
	return start || end;
}

static Cursor attribute_bytes(const SplitUnit *unit, const Dwarf_Attribute *attribute)
{
	return cursor_from(unit->entries, (uintptr_t)attribute->valp - (uintptr_t)unit->entries.at);
}

static Cursor find_list(const SplitUnit *unit, Dwarf_Attribute *attribute)
{
	Cursor value = attribute_bytes(unit, attribute);
	if (dwarf_whatform(attribute) != DW_FORM_rnglistx)
		return cursor_from(unit->range_lists, cursor_u32(&value));
	Cursor offsets = cursor_from(unit->range_lists, RANGE_LISTS_HEADER_SIZE);
	Cursor slot = cursor_from(offsets, cursor_varint(&value) * sizeof(uint32_t));
	return cursor_from(offsets, cursor_u32(&slot));
}

void split_unit_ranges(const SplitUnit *unit, Dwarf_Die *die, GArray *ranges, size_t limit)
{
	Dwarf_Attribute attribute;
	if (dwarf_attr(die, DW_AT_low_pc, &attribute)) {
		Cursor value = attribute_bytes(unit, &attribute);
		uint64_t start = read_indexed_address(unit, &value);
		if (attribute.form == DW_FORM_addrx || attribute.form == DW_FORM_GNU_addr_index)
			g_array_append_vals(ranges, &(Range){ start, start + die_number(die, DW_AT_high_pc) }, 1);
	} else if (dwarf_attr(die, DW_AT_ranges, &attribute)) {
		Cursor list = find_list(unit, &attribute);
		uint64_t base = unit->base_address;
		while (ranges->len < limit) {
			Range range = { 0 };
			if (!(unit->version < 5 ? read_old_list_entry(&list, &base, &range)
			                        : read_list_entry(unit, &list, &base, &range)) ||
			    list.failed)
				return;
			g_array_append_val(ranges, range);
		}
	}
}
