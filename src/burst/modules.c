#include "burst/modules.h"

#include "os/procfs.h"
#include "os/task_files.h"

#include <unistd.h>

struct BurstModules {
	GPtrArray *opened;
	GHashTable *expected; /* Build id to GArray of addresses. */
};

static void burst_module_free(gpointer data)
{
	BurstModule *module = data;
	symbolizer_free(module->symbolizer);
	binary_unref(module->binary);
	g_free(module);
}

BurstModules *burst_modules_new(void)
{
	BurstModules *modules = g_new(BurstModules, 1);
	modules->opened = g_ptr_array_new_with_free_func(burst_module_free);
	modules->expected = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
	return modules;
}

void burst_modules_free(BurstModules *modules)
{
	g_ptr_array_unref(modules->opened);
	g_hash_table_unref(modules->expected);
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

BurstModule *burst_modules_open(BurstModules *modules, pid_t tid, const MapsLine *mapping)
{
	/* Each file stays open, so its inode number cannot be used again. */
	for (guint i = 0; i < modules->opened->len; i++) {
		BurstModule *known = modules->opened->pdata[i];
		if (known->inode == mapping->inode && known->device == mapping->device)
			return known;
	}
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
		.device = mapping->device,
		.inode = mapping->inode,
		.hot_addresses = g_hash_table_lookup(modules->expected, binary_build_id(binary)),
	};
	if (root_fd >= 0)
		close(root_fd);
	g_ptr_array_add(modules->opened, module);
	return module;
}
