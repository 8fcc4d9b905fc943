#include "capture/code/modules.h"

#include "base/units.h"
#include "os/mapped_code.h"
#include "os/open_regular.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

/* Far longer than the stacks of a process that has gone take to be written. */
#define RECYCLING_NS (10 * NS_PER_S)

struct Modules {
	bool live;
	GMutex lock;
	GPtrArray *all;
	GHashTable *by_identity;
	GHashTable *generated; /* For each such module, when it was first missed, or 0. */
	GQueue spare;
};

static void module_free(void *data)
{
	CodeModule *module = data;
	g_clear_pointer(&module->runtime, runtime_build_free);
	g_clear_pointer(&module->cfi, cfi_free);
	g_clear_pointer(&module->binary, binary_unref);
	if (module->root_fd >= 0)
		close(module->root_fd);
	g_free(module->path);
	g_free(module->build_id);
	g_free(module);
}

Modules *modules_new(bool live)
{
	Modules *modules = g_new0(Modules, 1);
	modules->live = live;
	g_mutex_init(&modules->lock);
	modules->all = g_ptr_array_new_with_free_func(module_free);
	modules->by_identity = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	modules->generated = g_hash_table_new(NULL, NULL);
	return modules;
}

void modules_free(Modules *modules)
{
	g_hash_table_unref(modules->by_identity);
	g_hash_table_unref(modules->generated);
	g_queue_clear(&modules->spare);
	g_ptr_array_unref(modules->all);
	g_mutex_clear(&modules->lock);
	g_free(modules);
}

static CodeModule *add_module(Modules *modules, ModuleKind kind, const char *path, const char *build_id)
{
	CodeModule *module = g_new(CodeModule, 1);
	*module = (CodeModule){ .index = modules->all->len + 1,
		                .kind = kind,
		                .path = g_strdup(path),
		                .build_id = g_strdup(build_id ? build_id : ""),
		                .root_fd = -1 };
	g_ptr_array_add(modules->all, module);
	return module;
}

static char *identity_of(const char *path, const char *build_id, uint64_t inode)
{
	return build_id && *build_id ? g_strconcat(build_id, " ", path, NULL)
	                             : g_strdup_printf("#%" PRIu64 " %s", inode, path);
}

static CodeModule *find_intact(Modules *modules, const char *identity)
{
	CodeModule *module = g_hash_table_lookup(modules->by_identity, identity);
	return module && module->binary && binary_is_intact(module->binary) ? module : NULL;
}

static void *add_managed(const char *name, void *modules)
{
	return add_module(modules, MODULE_MANAGED, name, NULL);
}

static CodeModule *add_binary(Modules *modules, Binary *binary, ModuleKind kind, uint64_t inode)
{
	g_autofree char *identity = identity_of(binary_path(binary), binary_build_id(binary), inode);
	CodeModule *module = find_intact(modules, identity);
	if (module)
		return module;
	module = add_module(modules, kind, binary_path(binary), binary_build_id(binary));
	module->binary = binary_ref(binary);
	module->cfi = cfi_new(binary);
	if (modules->live)
		module->runtime = runtime_build_new(binary, kind == MODULE_PROGRAM, module, add_managed, modules);
	binary_mapping_shift(binary, 0, INT64_MAX, &module->offset_shift);
	g_hash_table_insert(modules->by_identity, g_steal_pointer(&identity), module);
	return module;
}

/* Takes over `fd`. */
static Binary *open_if_same(int fd, const MappedFile *file, const char *path)
{
	struct stat status;
	if (fd < 0)
		return NULL;
	bool same_inode = fstat(fd, &status) == 0 && file->inode && status.st_ino == file->inode &&
	                  (!file->modified_ns ||
	                   file->modified_ns == (uint64_t)status.st_mtim.tv_sec * NS_PER_S + status.st_mtim.tv_nsec);
	g_autoptr(Binary) binary = binary_open_fd(fd, path, NULL);
	bool same = binary && (file->build_id ? g_str_equal(file->build_id, binary_build_id(binary)) : same_inode);
	return same ? g_steal_pointer(&binary) : NULL;
}

static Binary *open_vdso(const Modules *modules, const MappedFile *file)
{
	g_autoptr(Binary) vdso = binary_open_vdso(NULL);
	/* A 32-bit process has another one, below 4 GiB. */
	bool same =
		vdso && (modules->live ? file->start > UINT32_MAX : !g_strcmp0(file->build_id, binary_build_id(vdso)));
	return same ? g_steal_pointer(&vdso) : NULL;
}

static Binary *open_file(const MappedFile *file, const char *path, int32_t pid, int root_fd)
{
	if (!file->build_id && !file->inode)
		return NULL;
	Binary *binary = root_fd >= 0 ? open_if_same(open_regular_file(root_fd, path), file, path) : NULL;
	if (!binary && pid)
		binary = open_if_same(mapped_code_open_file(pid, file), file, path);
	if (!binary && pid)
		binary = open_if_same(mapped_code_open_program(pid), file, path);
	return binary ? binary : open_if_same(open_regular_file(-1, path), file, path);
}

CodeModule *modules_open(Modules *modules, const MappedFile *file, ModuleKind kind, const int32_t *pids)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&modules->lock);
	g_autofree char *path = mapped_code_path(file);
	bool is_vdso = g_str_equal(path, "[vdso]");
	g_autofree char *identity =
		identity_of(path, file->build_id, is_vdso ? file->start > UINT32_MAX : file->inode + file->modified_ns);
	CodeModule *module = find_intact(modules, identity);
	if (module)
		return module;

	int root_fd = -1;
	for (const int32_t *pid = pids; modules->live && !is_vdso && *pid && root_fd < 0; pid++)
		root_fd = procfs_open_root(*pid);
	kind = is_vdso ? MODULE_VDSO : kind;
	g_autoptr(Binary) binary =
		is_vdso ? open_vdso(modules, file) : open_file(file, path, modules->live ? *pids : 0, root_fd);
	uint32_t known_count = modules->all->len;
	module = binary ? add_binary(modules, binary, kind, file->inode)
	                : g_hash_table_lookup(modules->by_identity, identity);
	if (!binary && (!module || module->binary))
		module = add_module(modules, kind, path, file->build_id);

	if (module->index > known_count && binary)
		module->root_fd = root_fd;
	else if (root_fd >= 0)
		close(root_fd);
	g_hash_table_insert(modules->by_identity, g_steal_pointer(&identity), module);
	return module;
}

CodeModule *modules_add_generated(Modules *modules, int32_t pid)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&modules->lock);
	CodeModule *module =
		g_queue_pop_head(&modules->spare) ?: add_module(modules, MODULE_GENERATED, GENERATED_CODE_NAME, NULL);
	g_hash_table_insert(modules->generated, module, NULL);
	if (modules->live) {
		module->root_fd = procfs_open_root(pid);
		module->pid_inside = procfs_innermost_pid(pid);
		module->born_unix_s = procfs_birth_unix_s(pid);
	}
	return module;
}

void modules_recycle_generated(Modules *modules, GHashTable *mapped, int64_t now_ns)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&modules->lock);
	GHashTableIter iterator;
	void *key = NULL, *missed_ns = NULL;
	for (g_hash_table_iter_init(&iterator, modules->generated);
	     g_hash_table_iter_next(&iterator, &key, &missed_ns);) {
		CodeModule *module = key;
		if (g_hash_table_contains(mapped, module)) {
			g_hash_table_iter_replace(&iterator, NULL);
		} else if (!missed_ns) {
			g_hash_table_iter_replace(&iterator, GSIZE_TO_POINTER(now_ns));
		} else if (now_ns - (int64_t)GPOINTER_TO_SIZE(missed_ns) > RECYCLING_NS) {
			if (module->root_fd >= 0)
				close(module->root_fd);
			module->root_fd = -1;
			module->owner++;
			g_queue_push_tail(&modules->spare, module);
			g_hash_table_iter_remove(&iterator);
		}
	}
}

bool modules_are_live(const Modules *modules)
{
	return modules->live;
}

void modules_substitute(Modules *modules, const MappedFile *file, Binary *binary, ModuleKind kind, int root_fd)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&modules->lock);
	CodeModule *module = add_binary(modules, binary, kind, 0);
	if (module->root_fd < 0 && root_fd >= 0)
		module->root_fd = dup(root_fd);
	g_autofree char *path = mapped_code_path(file);
	g_hash_table_insert(modules->by_identity, identity_of(path, file->build_id, file->inode), module);
}

CodeModule *modules_adopt(Modules *modules, Binary *binary, ModuleKind kind)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&modules->lock);
	struct stat status = { 0 };
	return add_binary(modules, binary, kind, stat(binary_path(binary), &status) == 0 ? status.st_ino : 0);
}
