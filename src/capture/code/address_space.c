#include "capture/code/address_space.h"

#include "base/units.h"
#include "capture/code/copies.h"
#include "os/mapped_code.h"

#include <errno.h>
#include <signal.h>

#define MAX_COPYING_NS (5 * NS_PER_S)

enum {
	ANCESTORS_TRIED = 4
};

typedef struct {
	CodeRegion region;
	int64_t from_ns;
	int64_t until_ns;
	CodeRegion covered; /* The file that this memory took the place of, and may yet become a copy of. */
	bool awaits_copy;
} Mapping;

struct AddressSpace {
	int32_t pid;
	int32_t parent;
	GArray *current;  /* Sorted and disjoint. */
	GArray *replaced; /* In order of replacement. */
	CodeModule *generated;
	RuntimeProcess *runtime;
	RuntimeProcess *former_runtime; /* Before the last exec, for the stacks that are still in a ring. */
	int64_t former_until_ns;
	bool has_program;
	bool seen_gone;
};

struct AddressSpaces {
	Modules *modules;
	GHashTable *by_pid;
	MappingWatcher watcher;
	void *watcher_data;
	int64_t swept_ns;
};

static void space_free(void *data)
{
	AddressSpace *space = data;
	g_array_unref(space->current);
	g_array_unref(space->replaced);
	g_clear_pointer(&space->runtime, runtime_process_free);
	g_clear_pointer(&space->former_runtime, runtime_process_free);
	g_free(space);
}

AddressSpaces *address_spaces_new(Modules *modules)
{
	AddressSpaces *spaces = g_new0(AddressSpaces, 1);
	spaces->modules = modules;
	spaces->by_pid = g_hash_table_new_full(NULL, NULL, NULL, space_free);
	return spaces;
}

void address_spaces_free(AddressSpaces *spaces)
{
	g_hash_table_unref(spaces->by_pid);
	g_free(spaces);
}

void address_spaces_watch(AddressSpaces *spaces, MappingWatcher watcher, void *data)
{
	spaces->watcher = watcher;
	spaces->watcher_data = data;
}

static AddressSpace *find_space(const AddressSpaces *spaces, int32_t pid)
{
	return g_hash_table_lookup(spaces->by_pid, GINT_TO_POINTER(pid));
}

static AddressSpace *ensure_space(AddressSpaces *spaces, int32_t pid)
{
	AddressSpace *space = find_space(spaces, pid);
	if (!space) {
		space = g_new0(AddressSpace, 1);
		space->pid = pid;
		space->current = g_array_new(FALSE, FALSE, sizeof(Mapping));
		space->replaced = g_array_new(FALSE, FALSE, sizeof(Mapping));
		g_hash_table_insert(spaces->by_pid, GINT_TO_POINTER(pid), space);
	}
	space->seen_gone = false;
	return space;
}

static Mapping *current_mapping(const AddressSpace *space, guint index)
{
	return &g_array_index(space->current, Mapping, index);
}

static guint first_ending_after(const AddressSpace *space, uint64_t address)
{
	guint low = 0, high = space->current->len;
	while (low < high) {
		guint middle = (low + high) / 2;
		if (current_mapping(space, middle)->region.end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Returns the index at which the cleared range belongs. */
static guint unmap(AddressSpace *space, uint64_t start, uint64_t end, int64_t time_ns)
{
	guint index = first_ending_after(space, start), after = index;
	for (; after < space->current->len && current_mapping(space, after)->region.start < end; after++) {
		Mapping old = *current_mapping(space, after);
		old.until_ns = time_ns;
		g_array_append_val(space->replaced, old);
	}
	if (after == index)
		return index;

	Mapping left = *current_mapping(space, index), right = *current_mapping(space, after - 1);
	g_array_remove_range(space->current, index, after - index);
	left.region.end = start;
	right.region.start = end;
	if (right.region.end > end)
		g_array_insert_val(space->current, index, right);
	if (left.region.start < start)
		g_array_insert_val(space->current, index++, left);
	return index;
}

static Mapping *insert(AddressSpace *space, CodeRegion region, int64_t time_ns)
{
	Mapping mapping = { .region = region, .from_ns = time_ns, .until_ns = INT64_MAX };
	guint index = unmap(space, region.start, region.end, time_ns);
	g_array_insert_val(space->current, index, mapping);
	return current_mapping(space, index);
}

/* The file that lies in this range, or lay there until it was covered. Its `module` is NULL if there is none. */
static CodeRegion file_under(const AddressSpace *space, uint64_t start, uint64_t end)
{
	for (guint i = first_ending_after(space, start);
	     i < space->current->len && current_mapping(space, i)->region.start < end; i++) {
		const Mapping *mapping = current_mapping(space, i);
		CodeRegion file = mapping->region.cfi ? mapping->region : mapping->covered;
		if (file.cfi)
			return (CodeRegion){ start, end, file.bias, file.cfi, file.module };
	}
	return (CodeRegion){ 0 };
}

/* The watcher does not hear of copies, since no file backs them. */
static bool adopt_copy(AddressSpace *space, const Mapping *mapping, int64_t time_ns)
{
	CodeRegion copy = mapping->covered;
	copy.start = mapping->region.start;
	copy.end = mapping->region.end;
	return copies_verify(space->pid, &copy) && insert(space, copy, time_ns);
}

static void add_region(AddressSpaces *spaces, AddressSpace *space, CodeRegion region, int64_t time_ns)
{
	bool may_be_copy = !region.cfi && modules_are_live(spaces->modules);
	CodeRegion covered = may_be_copy ? file_under(space, region.start, region.end) : (CodeRegion){ 0 };
	Mapping *mapping = insert(space, region, time_ns);
	mapping->covered = covered;
	if (covered.cfi && !adopt_copy(space, mapping, time_ns))
		mapping->awaits_copy = true;
	const CodeModule *module = region.module;
	if (module->runtime && !space->runtime)
		space->runtime = runtime_process_new(module->runtime, space->pid, region.bias);
	if (spaces->watcher)
		spaces->watcher(space->pid, &region, spaces->watcher_data);
}

static CodeModule *open_module(AddressSpaces *spaces, AddressSpace *space, const MappedFile *file, bool is_program)
{
	if (mapped_code_is_anonymous(file)) {
		if (!space->generated)
			space->generated = modules_add_generated(spaces->modules, space->pid);
		return space->generated;
	}
	space->has_program |= is_program;
	int32_t pids[ANCESTORS_TRIED + 1] = { 0 };
	const AddressSpace *ancestor = space;
	for (int i = 0; i < ANCESTORS_TRIED && ancestor; i++, ancestor = find_space(spaces, ancestor->parent))
		pids[i] = ancestor->pid;
	return modules_open(spaces->modules, file, is_program ? MODULE_PROGRAM : MODULE_LIBRARY, pids);
}

static void map_file(AddressSpaces *spaces, AddressSpace *space, const MappedFile *file, bool is_program,
                     int64_t time_ns)
{
	if (file->end <= file->start || g_str_equal(file->path, "[vsyscall]") || g_str_equal(file->path, "[stack]"))
		return;
	CodeModule *module = open_module(spaces, space, file, is_program);
	CodeRegion region = { file->start, file->end, .cfi = module->cfi, .module = module };
	uint64_t shift = module->offset_shift;
	if (module->binary)
		binary_mapping_shift(module->binary, file->file_offset, file->end - file->start, &shift);
	if (module->kind != MODULE_GENERATED)
		region.bias = file->start - file->file_offset - shift;
	add_region(spaces, space, region, time_ns);
}

void address_spaces_map(AddressSpaces *spaces, int32_t pid, const MappedFile *file, int64_t time_ns)
{
	AddressSpace *space = ensure_space(spaces, pid);
	map_file(spaces, space, file, !space->has_program && file->path[0] == '/', time_ns);
}

void address_spaces_exec(AddressSpaces *spaces, int32_t pid, int64_t time_ns)
{
	AddressSpace *space = ensure_space(spaces, pid);
	unmap(space, 0, UINT64_MAX, time_ns);
	if (space->runtime) {
		g_clear_pointer(&space->former_runtime, runtime_process_free);
		space->former_runtime = g_steal_pointer(&space->runtime);
		space->former_until_ns = time_ns;
	}
	space->generated = NULL;
	space->has_program = false;
}

void address_spaces_fork(AddressSpaces *spaces, int32_t parent, int32_t child, int64_t time_ns)
{
	if (parent == child)
		return;
	address_spaces_exec(spaces, child, time_ns);
	AddressSpace *from = ensure_space(spaces, parent), *to = find_space(spaces, child);
	to->parent = parent;
	to->has_program = from->has_program;
	for (guint i = 0; i < from->current->len; i++)
		add_region(spaces, to, current_mapping(from, i)->region, time_ns);
}

typedef struct {
	AddressSpaces *spaces;
	AddressSpace *space;
	int64_t time_ns;
	GArray *nameless; /* MappedFile, without paths: the new mappings that have no binary. */
} LiveReading;

static void map_if_unknown(const MappedFile *file, bool is_program, void *data)
{
	LiveReading *reading = data;
	AddressView view = { reading->space, INT64_MAX - 1 };
	if (address_view_find(file->start, &view) && address_view_find(file->end - 1, &view))
		return;
	map_file(reading->spaces, reading->space, file, is_program, reading->time_ns);
	const CodeRegion *region = address_view_find(file->start, &view);
	if (region && !region->cfi)
		g_array_append_vals(reading->nameless, &(MappedFile){ .start = file->start, .end = file->end }, 1);
}

static void adopt_copies_beside(const MappedFile *file, bool is_program, void *data)
{
	LiveReading *reading = data;
	for (guint i = reading->nameless->len; i--;) {
		CodeRegion copy;
		if (copies_find_beside(reading->spaces->modules, reading->space->pid,
		                       &g_array_index(reading->nameless, MappedFile, i), file,
		                       is_program ? MODULE_PROGRAM : MODULE_LIBRARY, &copy)) {
			insert(reading->space, copy, reading->time_ns);
			reading->space->has_program |= is_program;
			g_array_remove_index_fast(reading->nameless, i);
		}
	}
}

bool address_spaces_read_live(AddressSpaces *spaces, int32_t pid, int64_t time_ns)
{
	g_autoptr(GArray) nameless = g_array_new(FALSE, FALSE, sizeof(MappedFile));
	LiveReading reading = { spaces, ensure_space(spaces, pid), time_ns, nameless };
	bool is_readable = procfs_executable_mappings(pid, map_if_unknown, &reading);
	if (nameless->len)
		procfs_all_mappings(pid, adopt_copies_beside, &reading);
	return is_readable;
}

/* Memory that is executable from the start may have been filled after we first looked, and no event says so. */
static void adopt_late_copies(AddressSpace *space, int64_t now_ns)
{
	for (guint i = 0; i < space->current->len; i++) {
		Mapping *mapping = current_mapping(space, i);
		if (mapping->awaits_copy) {
			mapping->awaits_copy = now_ns - mapping->from_ns < MAX_COPYING_NS;
			adopt_copy(space, mapping, mapping->from_ns);
		}
	}
}

/* A child has its parent's as well as its own. */
static void list_generated(const AddressSpace *space, GHashTable *generated)
{
	g_hash_table_add(generated, space->generated);
	for (guint i = 0; i < space->current->len; i++) {
		CodeModule *module = current_mapping(space, i)->region.module;
		if (module->kind == MODULE_GENERATED)
			g_hash_table_add(generated, module);
	}
}

void address_spaces_forget(AddressSpaces *spaces, int64_t now_ns)
{
	if (now_ns - spaces->swept_ns < NS_PER_S)
		return;
	spaces->swept_ns = now_ns;

	g_autoptr(GHashTable) generated = g_hash_table_new(NULL, NULL);
	GHashTableIter iterator;
	void *value = NULL;
	for (g_hash_table_iter_init(&iterator, spaces->by_pid); g_hash_table_iter_next(&iterator, NULL, &value);) {
		AddressSpace *space = value;
		adopt_late_copies(space, now_ns);
		list_generated(space, generated);
		g_array_set_size(space->replaced, 0);
		/* Its last stacks may still be in a ring, so a process goes one sweep after it is first missed. */
		if (space->seen_gone)
			g_hash_table_iter_remove(&iterator);
		else
			space->seen_gone = kill(space->pid, 0) != 0 && errno == ESRCH;
	}
	modules_recycle_generated(spaces->modules, generated, now_ns);
}

GArray *address_spaces_pids(const AddressSpaces *spaces)
{
	GArray *pids = g_array_new(FALSE, FALSE, sizeof(int32_t));
	GHashTableIter iterator;
	void *space = NULL;
	for (g_hash_table_iter_init(&iterator, spaces->by_pid); g_hash_table_iter_next(&iterator, NULL, &space);)
		g_array_append_val(pids, ((AddressSpace *)space)->pid);
	return pids;
}

AddressView address_spaces_view(const AddressSpaces *spaces, int32_t pid, int64_t time_ns)
{
	return (AddressView){ find_space(spaces, pid), time_ns };
}

RuntimeProcess *address_view_runtime(const AddressView *view)
{
	const AddressSpace *space = view->space;
	return !space ? NULL : view->time_ns < space->former_until_ns ? space->former_runtime : space->runtime;
}

static bool covers(const Mapping *mapping, uint64_t address, int64_t time_ns)
{
	return address >= mapping->region.start && address < mapping->region.end && time_ns >= mapping->from_ns &&
	       time_ns < mapping->until_ns;
}

const CodeRegion *address_view_find(uint64_t address, void *view)
{
	const AddressSpace *space = ((const AddressView *)view)->space;
	int64_t time_ns = ((const AddressView *)view)->time_ns;
	if (!space)
		return NULL;
	guint index = first_ending_after(space, address);
	if (index < space->current->len && covers(current_mapping(space, index), address, time_ns))
		return &current_mapping(space, index)->region;

	for (guint i = space->replaced->len; i; i--) {
		const Mapping *mapping = &g_array_index(space->replaced, Mapping, i - 1);
		if (mapping->until_ns <= time_ns)
			break;
		if (covers(mapping, address, time_ns))
			return &mapping->region;
	}
	return NULL;
}

static bool is_nearer_below(const Mapping *mapping, const Mapping *nearest, uint64_t address, int64_t time_ns)
{
	return mapping->region.start <= address && covers(mapping, mapping->region.start, time_ns) &&
	       (!nearest || mapping->region.start > nearest->region.start);
}

const CodeModule *address_view_find_data(const AddressView *view, uint64_t address, uint64_t *elf_address)
{
	const AddressSpace *space = view->space;
	if (!space)
		return NULL;
	guint index = first_ending_after(space, address);
	const Mapping *nearest = NULL;
	if (index && is_nearer_below(current_mapping(space, index - 1), NULL, address, view->time_ns))
		nearest = current_mapping(space, index - 1);
	for (guint i = space->replaced->len; i; i--) {
		const Mapping *mapping = &g_array_index(space->replaced, Mapping, i - 1);
		if (mapping->until_ns <= view->time_ns)
			break;
		nearest = is_nearer_below(mapping, nearest, address, view->time_ns) ? mapping : nearest;
	}
	if (!nearest)
		return NULL;
	*elf_address = address - nearest->region.bias;
	return nearest->region.module;
}
