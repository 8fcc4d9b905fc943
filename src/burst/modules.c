#include "burst/modules.h"

#include "base/id_table.h"
#include "os/procfs.h"
#include "os/task_files.h"

#include <unistd.h>

struct BurstModules {
	GPtrArray *opened;
	IdTable ids; /* Of each file's latest module. Files stay open, so their inode numbers cannot be used again. */
	unsigned revision;
	GHashTable *expected; /* Build id to GArray of addresses. */
};

static void burst_module_free(gpointer data)
{
	BurstModule *module = data;
	symbolizer_free(module->symbolizer);
	binary_unref(module->binary);
	g_array_unref(module->excluded);
	g_free(module);
}

BurstModules *burst_modules_new(void)
{
	BurstModules *modules = g_new0(BurstModules, 1);
	modules->opened = g_ptr_array_new_with_free_func(burst_module_free);
	modules->expected = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
	return modules;
}

void burst_modules_free(BurstModules *modules)
{
	g_ptr_array_unref(modules->opened);
	g_hash_table_unref(modules->expected);
	id_table_clear(&modules->ids);
	g_free(modules);
}

void burst_modules_expect(BurstModules *modules, const char *build_id, uint64_t elf_address)
{
	if (!*build_id)
		return;
	GArray *addresses = g_hash_table_lookup(modules->expected, build_id);
	if (!addresses) {
		addresses = g_array_new(false, false, sizeof(uint64_t));
		g_hash_table_insert(modules->expected, g_strdup(build_id), addresses);
	}
	g_array_append_val(addresses, elf_address);
}

BurstModule *burst_modules_get(const BurstModules *modules, uint32_t id)
{
	return modules->opened->pdata[id - 1];
}

static Binary *open_mapped_file(pid_t tid, const MapsLine *mapping)
{
	if (mapping->inode == 0)
		return binary_open_vdso(NULL);
	int fd = task_open_mapped_file(tid, mapping);
	return fd < 0 ? NULL : binary_open_fd(fd, mapping->path, NULL);
}

/* The kernel's own form, with 20 bits for the minor number. */
static uint32_t short_device(const MapsLine *mapping)
{
	return mapping->device >> 32 << 20 | (uint32_t)mapping->device;
}

BurstModule *burst_modules_find(const BurstModules *modules, const MapsLine *mapping)
{
	uint32_t id = id_table_find(&modules->ids, short_device(mapping), mapping->inode);
	return id && binary_is_intact(burst_modules_get(modules, id)->binary) ? burst_modules_get(modules, id) : NULL;
}

BurstModule *burst_modules_open(BurstModules *modules, pid_t tid, const MapsLine *mapping)
{
	Binary *binary = open_mapped_file(tid, mapping);
	if (!binary)
		return NULL;

	g_autofree char *program = task_program_path(tid);
	int root_fd = procfs_open_root(tid);
	BurstModule *module = g_new(BurstModule, 1);
	*module = (BurstModule){
		.id = modules->opened->len + 1,
		.is_program = g_strcmp0(program, mapping->path) == 0,
		.binary = binary,
		.symbolizer = symbolizer_new(binary, root_fd),
		.excluded = g_array_new(false, false, sizeof(AddressRange)),
		.inode = mapping->inode,
		.hot_addresses = g_hash_table_lookup(modules->expected, binary_build_id(binary)),
	};
	if (root_fd >= 0)
		close(root_fd);
	g_ptr_array_add(modules->opened, module);
	id_table_set(&modules->ids, short_device(mapping), mapping->inode, module->id);
	return module;
}

bool burst_module_exclude(BurstModule *module, AddressRange range)
{
	for (guint i = module->excluded->len; i-- > 0;) {
		AddressRange old = g_array_index(module->excluded, AddressRange, i);
		if (old.start <= range.start && range.end <= old.end)
			return false;
		if (old.start <= range.end && range.start <= old.end) {
			range = (AddressRange){ MIN(range.start, old.start), MAX(range.end, old.end) };
			g_array_remove_index_fast(module->excluded, i);
		}
	}
	g_array_append_val(module->excluded, range);
	return true;
}

bool burst_module_clip(const BurstModule *module, uint64_t address, AddressRange *range)
{
	range->start = MAX(range->start, module->code.start);
	range->end = MIN(range->end, module->code.end);
	for (guint i = 0; i < module->excluded->len; i++) {
		const AddressRange *excluded = &g_array_index(module->excluded, AddressRange, i);
		if (excluded->end <= address)
			range->start = MAX(range->start, excluded->end);
		else if (excluded->start > address)
			range->end = MIN(range->end, excluded->start);
		else
			return false;
	}
	return address >= module->code.start && address < module->code.end;
}

void burst_modules_revise(BurstModules *modules)
{
	modules->revision++;
}

unsigned burst_modules_revision(const BurstModules *modules)
{
	return modules->revision;
}
