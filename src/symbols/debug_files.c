#include "symbols/debug_files.h"

#include "base/error.h"
#include "os/invoker.h"
#include "os/open_regular.h"
#include "symbols/elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEBUG_FOLDER "/usr/lib/debug"

struct DebugRoot {
	int fd;
	struct statx identity;
	unsigned users;
};

static GMutex roots_lock;
static GSList *roots;

static bool identify(int fd, const char *path, struct statx *identity)
{
	return statx(fd, path, AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, identity) == 0;
}

static bool same_root(const struct statx *a, const struct statx *b)
{
	return a->stx_mnt_id == b->stx_mnt_id && a->stx_ino == b->stx_ino;
}

DebugRoot *debug_root_acquire(int root_fd)
{
	struct statx theirs, ours;
	if (root_fd < 0 || !identify(root_fd, "", &theirs) ||
	    (identify(AT_FDCWD, "/", &ours) && same_root(&theirs, &ours)))
		return NULL;
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&roots_lock);
	for (GSList *link = roots; link; link = link->next) {
		DebugRoot *root = link->data;
		if (same_root(&root->identity, &theirs)) {
			root->users++;
			return root;
		}
	}
	int fd = fcntl(root_fd, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return NULL;
	DebugRoot *root = g_new(DebugRoot, 1);
	*root = (DebugRoot){ .fd = fd, .identity = theirs, .users = 1 };
	roots = g_slist_prepend(roots, root);
	return root;
}

void debug_root_release(DebugRoot *root)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&roots_lock);
	if (!root || --root->users)
		return;
	roots = g_slist_remove(roots, root);
	close(root->fd);
	g_free(root);
}

static Binary *open_inside(const DebugRoot *root, const char *path)
{
	int fd = open_regular_file(root ? root->fd : -1, path);
	return fd < 0 ? NULL : binary_open_fd(fd, path, NULL);
}

Binary *debug_file_open(const DebugRoot *root, const char *path, bool (*accept)(Binary *file, void *data), void *data)
{
	g_autoptr(Binary) file = open_inside(root, path);
	if (file && accept(file, data))
		return g_steal_pointer(&file);
	return root ? debug_file_open(NULL, path, accept, data) : NULL;
}

/* dwz's files have no segments, so the build id has to be read from the sections. */
static bool has_build_id(Binary *file, void *wanted)
{
	g_autoptr(Elf) elf = binary_new_elf(file);
	const void *bytes;
	ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;
	g_autofree char *id = build_id_text(size > 0 ? bytes : NULL, MAX(size, 0));
	return g_str_equal(id, wanted);
}

static bool has_crc(Binary *file, void *wanted)
{
	return binary_crc32(file) == *(GElf_Word *)wanted;
}

/* Where debuginfod's client, as used by gdb, keeps what it has fetched. */
static void add_cache_paths(GPtrArray *paths, const char *id)
{
	Invoker invoker;
	struct passwd entry, *user = NULL;
	char text[4096];
	if (invoker_behind_sudo(&invoker))
		getpwuid_r(invoker.uid, &entry, text, sizeof text, &user);
	const char *places[][2] = {
		{ g_getenv("DEBUGINFOD_CACHE_PATH"), "" },
		{ g_get_user_cache_dir(), "debuginfod_client" },
		{ g_get_home_dir(), ".debuginfod_client_cache" },
		{ user ? user->pw_dir : NULL, ".cache/debuginfod_client" },
		{ user ? user->pw_dir : NULL, ".debuginfod_client_cache" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
		if (places[i][0])
			g_ptr_array_add(paths, g_build_filename(places[i][0], places[i][1], id, "debuginfo", NULL));
}

static void add_build_id_paths(GPtrArray *paths, const char *id)
{
	if (strlen(id) <= 2)
		return;
	g_ptr_array_add(paths, g_strdup_printf(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2));
	add_cache_paths(paths, id);
}

/* A debug file often has the binary's own name, in another folder. */
static void add_link_paths(GPtrArray *paths, const Binary *binary, const char *name)
{
	g_autofree char *folder = g_path_get_dirname(binary_path(binary));
	g_autofree char *beside = g_build_filename(folder, name, NULL);
	if (!g_str_equal(beside, binary_path(binary)))
		g_ptr_array_add(paths, g_steal_pointer(&beside));
	g_ptr_array_add(paths, g_build_filename(folder, ".debug", name, NULL));
	g_ptr_array_add(paths, g_build_filename(DEBUG_FOLDER, folder, name, NULL));
}

static Binary *open_first(const DebugRoot *root, const GPtrArray *paths, bool (*accept)(Binary *file, void *data),
                          void *data)
{
	Binary *file = NULL;
	for (guint i = 0; i < paths->len && !file; i++)
		file = debug_file_open(root, paths->pdata[i], accept, data);
	return file;
}

/* debuginfod's client notes a failed download with an empty file. */
static bool has_contents(const DebugRoot *root, const char *path)
{
	int fd = open_regular_file(root ? root->fd : -1, path);
	if (fd < 0)
		return false;
	bool found = lseek(fd, 0, SEEK_END) > 0;
	close(fd);
	return found;
}

Binary *debug_file_find(const DebugRoot *root, const Binary *binary, GError **error)
{
	g_autoptr(GPtrArray) by_id = g_ptr_array_new_with_free_func(g_free),
			     by_link = g_ptr_array_new_with_free_func(g_free);
	add_build_id_paths(by_id, binary_build_id(binary));
	g_autoptr(Elf) elf = binary_new_elf(binary);
	GElf_Word crc;
	const char *name = elf ? dwelf_elf_gnu_debuglink(elf, &crc) : NULL;
	if (name)
		add_link_paths(by_link, binary, name);
	Binary *file = open_first(root, by_id, has_build_id, (void *)binary_build_id(binary))
	                       ?: open_first(root, by_link, has_crc, &crc);

	g_ptr_array_extend_and_steal(by_id, g_steal_pointer(&by_link));
	for (guint i = 0; !file && error && !*error && i < by_id->len; i++)
		if (has_contents(root, by_id->pdata[i]))
			fail(error, "%s is damaged or from another build", (const char *)by_id->pdata[i]);
	return file;
}

/* The section holds a path, a zero byte and a build id. */
Binary *debug_file_find_shared(const DebugRoot *root, const Binary *debug_file, GError **error)
{
	g_autoptr(Elf) elf = binary_new_elf(debug_file);
	Cursor rest = elf_file_bytes(elf, ".gnu_debugaltlink");
	const char *name = cursor_string(&rest);
	if (!cursor_left(&rest))
		return NULL;
	g_autofree char *id = build_id_text(rest.at, cursor_left(&rest));
	g_autofree char *folder = g_path_get_dirname(binary_path(debug_file));
	g_autofree char *path = g_path_is_absolute(name) ? g_strdup(name) : g_build_filename(folder, name, NULL);
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
	g_ptr_array_add(paths, g_strdup(path));
	add_build_id_paths(paths, id);
	Binary *file = open_first(root, paths, has_build_id, id);
	if (!file)
		fail(error, "%s, which dwz split off, is missing or from another build", path);
	return file;
}
