#include "symbols/dwarf/die_names.h"

#include "symbols/dwarf/dwarf_file.h"
#include "symbols/names.h"

#include <dwarf.h>

enum {
	MAX_NESTING = 32,
	MAX_REFERENCES = 8,
	MAX_NAME_LENGTH = 4096,
};

struct DieNames {
	GHashTable *functions; /* From an entry's place in memory to its DieName. */
	GHashTable *children;  /* From an entry's place in memory to an array of those of its children. */
	GStringChunk *texts;
};

DieNames *die_names_new(void)
{
	DieNames *names = g_new(DieNames, 1);
	names->functions = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	names->children = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
	names->texts = g_string_chunk_new(1 << 12);
	return names;
}

void die_names_free(DieNames *names)
{
	g_hash_table_unref(names->functions);
	g_hash_table_unref(names->children);
	g_string_chunk_free(names->texts);
	g_free(names);
}

static Dwarf_Die follow(Dwarf_Die die, unsigned reference)
{
	Dwarf_Attribute attribute;
	Dwarf_Die target;
	for (int i = 0; i < MAX_REFERENCES && dwarf_formref_die(dwarf_attr(&die, reference, &attribute), &target); i++)
		die = target;
	return die;
}

static const char *inherited_string(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	return attribute_string(dwarf_attr_integrate(die, name, &attribute));
}

static GPtrArray *children_of(DieNames *names, Dwarf_Die *parent)
{
	GPtrArray *children = g_hash_table_lookup(names->children, parent->addr);
	if (children)
		return children;
	children = g_ptr_array_new();
	g_hash_table_insert(names->children, parent->addr, children);
	Dwarf_Die child;
	for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child))
		g_ptr_array_add(children, child.addr);
	return children;
}

/* Entries do not point to their parents, but each lies between its parent and that one's next sibling. */
static bool step_towards(DieNames *names, Dwarf_Die *ancestor, const Dwarf_Die *die)
{
	GPtrArray *children = children_of(names, ancestor);
	size_t low = 0, high = children->len;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (children->pdata[middle] <= die->addr)
			low = middle + 1;
		else
			high = middle;
	}
	return low && children->pdata[low - 1] != die->addr &&
	       dwarf_die_addr_die(dwarf_cu_getdwarf(die->cu), children->pdata[low - 1], ancestor);
}

static const DieName *find_nested(DieNames *names, Dwarf_Die *function, int nesting);

static void append_scope(DieNames *names, GString *name, Dwarf_Die *scope, const DieName *function, bool is_call,
                         int nesting)
{
	const char *own = inherited_string(scope, DW_AT_name);
	switch (dwarf_tag(scope)) {
	case DW_TAG_subprogram:
		g_string_assign(name, find_nested(names, scope, nesting + 1)->name ?: "");
		break;
	case DW_TAG_namespace:
		g_string_append(name, own ?: "(anonymous namespace)");
		break;
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
		if (own) {
			g_string_append(name, own);
		} else if (is_call) {
			/* DWARF does not record the number that a lambda has in symbols. */
			uint32_t line = die_number(scope, DW_AT_decl_line) ?: function->line;
			g_string_append_printf(name, line ? "{lambda:%u}" : "{lambda}", line);
		} else {
			g_string_append(name, "{unnamed type}");
		}
		break;
	default:
		return;
	}
	g_string_append(name, "::");
}

static char *qualified_name(DieNames *names, Dwarf_Die *origin, const DieName *function, int nesting)
{
	const char *own = inherited_string(origin, DW_AT_name);
	if (!own)
		return NULL;
	GString *name = g_string_new("");
	Dwarf_Die declaration = follow(*origin, DW_AT_specification), scope;
	if (nesting < MAX_NESTING && dwarf_diecu(&declaration, &scope, NULL, NULL))
		for (int depth = 0;
		     depth < MAX_NESTING && name->len < MAX_NAME_LENGTH && step_towards(names, &scope, &declaration);
		     depth++)
			append_scope(names, name, &scope, function, g_str_has_prefix(own, "operator()"), nesting);
	g_string_append(name, own);
	return g_string_free(g_string_truncate(name, MAX_NAME_LENGTH), FALSE);
}

static const DieName *find_nested(DieNames *names, Dwarf_Die *function, int nesting)
{
	Dwarf_Die origin = follow(*function, DW_AT_abstract_origin);
	DieName *found = g_hash_table_lookup(names->functions, origin.addr);
	if (found)
		return found;
	found = g_new0(DieName, 1);
	g_hash_table_insert(names->functions, origin.addr, found);

	Dwarf_Attribute attribute;
	Dwarf_Word line;
	if (dwarf_formudata(dwarf_attr_integrate(&origin, DW_AT_decl_line, &attribute), &line) == 0)
		found->line = line;
	if (dwarf_formudata(dwarf_attr_integrate(&origin, DW_AT_decl_file, &attribute), &found->file_number) == 0)
		found->file_unit = attribute.cu;
	found->linkage_name =
		inherited_string(&origin, DW_AT_linkage_name) ?: inherited_string(&origin, DW_AT_MIPS_linkage_name);
	g_autofree char *name = found->linkage_name && name_is_mangled(found->linkage_name)
	                                ? name_from_symbol(found->linkage_name)
	                                : qualified_name(names, &origin, found, nesting);
	if (name)
		found->name = g_string_chunk_insert_const(names->texts, name);
	return found;
}

const DieName *die_names_find(DieNames *names, Dwarf_Die *function)
{
	return find_nested(names, function, 0);
}
