#include "timeline/namesakes.h"

#include "symbols/names.h"
#include "timeline/ownership.h"
#include "timeline/places.h"

#include <string.h>

/* What can tell two functions apart. Each is used only if those before it do not suffice. */
typedef enum {
	BY_PARAMETERS,
	BY_FILE,
	BY_FOLDER,
	BY_PATH,
	BY_LINE,
	TRAIT_COUNT,
} Trait;

/* One way in which a name occurs. A function has several if it was cloned or inlined. */
typedef struct {
	const Location *location;
	const Module *module;
	const char *name; /* Once renamed. */
} Variant;

typedef struct {
	GArray *all;
	uint32_t *by_location; /* An index plus 1, or 0 for a blank. */
} Variants;

struct Namesakes {
	GHashTable *traits; /* From a name to one bit for each Trait that it needs. */
};

Namesakes *namesakes_new(void)
{
	Namesakes *namesakes = g_new(Namesakes, 1);
	namesakes->traits = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return namesakes;
}

void namesakes_free(Namesakes *namesakes)
{
	g_hash_table_unref(namesakes->traits);
	g_free(namesakes);
}

static void variants_clear(Variants *variants)
{
	g_array_unref(variants->all);
	g_free(variants->by_location);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Variants, variants_clear)

static uint32_t extend_key(IdTable *keys, uint32_t key, uint64_t part)
{
	return id_table_intern(keys, key, part, keys->count + 1);
}

/* System code keeps its names: waits are classified by them, and nobody edits it. */
static Variants list_variants(const Trace *trace)
{
	Variants variants = { g_array_new(FALSE, FALSE, sizeof(Variant)), g_new0(uint32_t, trace->locations->len) };
	g_auto(IdTable) keys = { 0 }, ids = { 0 };
	for (FrameId id = 1; id < trace->frames->len; id++) {
		const Frame *frame = trace_frame(trace, id);
		const Module *module = trace_module(trace, frame->module);
		for (uint32_t i = 0; i < frame->location_count && module->kind != MODULE_GENERATED; i++) {
			const Location *location = frame_locations(trace, frame) + i;
			if (!is_own_code(module, location))
				continue;
			uint32_t key = extend_key(&keys, 0, (uintptr_t)location->function);
			key = extend_key(&keys, key, (uintptr_t)location->linkage_name);
			key = extend_key(&keys, key, (uintptr_t)location->function_file);
			uint32_t index =
				id_table_intern(&ids, key, (uint64_t)frame->module << 32 | location->function_line,
			                        variants.all->len + 1);
			if (index > variants.all->len)
				g_array_append_vals(variants.all, &(Variant){ .location = location, .module = module },
				                    1);
			variants.by_location[frame->first_location + i] = index;
		}
	}
	return variants;
}

static const char *with_folder(const char *path)
{
	const char *name = place_file_name(path);
	const char *slash = name > path ? memrchr(path, '/', name - 1 - path) : NULL;
	return slash ? slash + 1 : path;
}

/* The units of one program reach the same header by different paths, so its folder is no evidence. */
static bool is_header(const char *path)
{
	const char *dot = strrchr(place_file_name(path), '.');
	return !dot || dot[1] == 'h' || dot[1] == 'i' || dot[1] == 't';
}

/* NULL if unknown. */
static char *trait_of(const Variant *variant, Trait trait)
{
	const char *path = variant->location->function_file;
	uint32_t line = variant->location->function_line;
	switch (trait) {
	case BY_PARAMETERS:
		return name_parameters(variant->location->linkage_name);
	case BY_FILE:
		return g_strdup(*path ? place_file_name(path) : variant->module->name);
	case BY_FOLDER:
		return is_header(path) ? NULL : g_strdup(with_folder(path));
	case BY_PATH:
		return is_header(path) ? NULL : g_strdup(path);
	default:
		return *path && line ? g_strdup_printf("%u", line) : NULL;
	}
}

static char *qualified_name(const Variant *variant, unsigned traits)
{
	GString *name = g_string_new(variant->location->function);
	g_autofree char *parameters = traits & 1U << BY_PARAMETERS ? trait_of(variant, BY_PARAMETERS) : NULL;
	g_string_append(name, parameters ?: "");
	if (traits >> BY_FILE) {
		g_autofree char *file = NULL, *line = traits & 1U << BY_LINE ? trait_of(variant, BY_LINE) : NULL;
		for (Trait trait = BY_PATH; !file; trait--)
			file = trait == BY_FILE || traits & 1U << trait ? trait_of(variant, trait) : NULL;
		g_string_append_printf(name, "[%s%s%s]", file, line ? ":" : "", line ?: "");
	}
	return g_string_free(name, FALSE);
}

/* Takes over `key`. True if it was seen with another value. */
static bool contradicts(GHashTable *values, char *key, const char *value, bool is_kept)
{
	const char *known = g_hash_table_lookup(values, key);
	if (!known && is_kept)
		g_hash_table_insert(values, key, g_strdup(value));
	else
		g_free(key);
	return known && !g_str_equal(known, value);
}

/*
 * Whether the trait parts variants that `traits` leaves with one name. Two programs never share a stack, so each may
 * have its main. Libraries must come first.
 */
static bool trait_parts(const GPtrArray *group, Trait trait, unsigned traits)
{
	g_autoptr(GHashTable) values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	for (guint i = 0; i < group->len; i++) {
		const Variant *variant = group->pdata[i];
		g_autofree char *value = trait_of(variant, trait), *name = qualified_name(variant, traits);
		bool in_program = variant->module->kind == MODULE_PROGRAM;
		if (value && (contradicts(values, g_strdup(name), value, !in_program) ||
		              contradicts(values, g_strdup_printf("%p %s", variant->module, name), value, in_program)))
			return true;
	}
	return false;
}

static int compare_libraries_first(const void *left, const void *right)
{
	const Variant *a = *(Variant *const *)left, *b = *(Variant *const *)right;
	return (a->module->kind == MODULE_PROGRAM) - (b->module->kind == MODULE_PROGRAM);
}

void namesakes_learn(Namesakes *namesakes, const Trace *trace)
{
	g_auto(Variants) variants = list_variants(trace);
	g_autoptr(GHashTable) groups = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
	for (guint i = 0; i < variants.all->len; i++) {
		Variant *variant = &g_array_index(variants.all, Variant, i);
		GPtrArray *group = g_hash_table_lookup(groups, variant->location->function);
		if (!group)
			g_hash_table_insert(groups, (char *)variant->location->function, group = g_ptr_array_new());
		g_ptr_array_add(group, variant);
	}

	GHashTableIter iterator;
	void *name = NULL, *value = NULL;
	for (g_hash_table_iter_init(&iterator, groups); g_hash_table_iter_next(&iterator, &name, &value);) {
		GPtrArray *group = value;
		if (group->len == 1)
			continue;
		g_ptr_array_sort(group, compare_libraries_first);
		unsigned traits = GPOINTER_TO_UINT(g_hash_table_lookup(namesakes->traits, name));
		for (Trait trait = 0; trait < TRAIT_COUNT; trait++)
			traits |= (unsigned)trait_parts(group, trait, traits) << trait;
		if (traits)
			g_hash_table_insert(namesakes->traits, g_strdup(name), GUINT_TO_POINTER(traits));
	}
}

void namesakes_rename(const Namesakes *namesakes, Trace *trace)
{
	if (!g_hash_table_size(namesakes->traits))
		return;
	g_auto(Variants) variants = list_variants(trace);
	for (guint i = 0; i < variants.all->len; i++) {
		Variant *variant = &g_array_index(variants.all, Variant, i);
		unsigned traits = GPOINTER_TO_UINT(g_hash_table_lookup(namesakes->traits, variant->location->function));
		g_autofree char *name = qualified_name(variant, traits);
		variant->name = g_string_chunk_insert_const(trace->text, name);
	}
	for (guint i = 0; i < trace->locations->len; i++) {
		Location *location = &g_array_index(trace->locations, Location, i);
		if (variants.by_location[i])
			location->function = g_array_index(variants.all, Variant, variants.by_location[i] - 1).name;
	}
}
