#include "burst/modules.h"

#include "os/open_regular.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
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
	g_autofree char *link =
		g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, mapping->start, mapping->end);
	int fd = open_regular_file(-1, link);
	if (fd < 0)
		return NULL;
	/* Another thread may have replaced the mapping by now. */
	struct stat file;
	if (fstat(fd, &file) == 0 && file.st_ino == mapping->inode)
		return binary_open_fd(fd, mapping->path, NULL);
	close(fd);
	return NULL;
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

	g_autofree char *program_link = g_strdup_printf("/proc/%d/exe", tid);
	g_autofree char *program = g_file_read_link(program_link, NULL);
	g_autofree char *root = g_strdup_printf("/proc/%d/root", tid);
	int root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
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
