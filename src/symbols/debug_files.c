#include "symbols/debug_files.h"

#include "os/open_regular.h"
#include "symbols/elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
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

static Binary *find_by_build_id(const DebugRoot *root, const char *id)
{
	if (strlen(id) <= 2)
		return NULL;
	g_autofree char *path = g_strdup_printf(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2);
	return debug_file_open(root, path, has_build_id, (void *)id);
}

static Binary *find_by_link(const DebugRoot *root, const Binary *binary)
{
	static const struct {
		const char *before, *after;
	} PLACES[] = { { "", "" }, { "", "/.debug" }, { DEBUG_FOLDER "/", "" } };

	g_autoptr(Elf) elf = binary_new_elf(binary);
	GElf_Word crc;
	const char *name = elf ? dwelf_elf_gnu_debuglink(elf, &crc) : NULL;
	g_autofree char *folder = g_path_get_dirname(binary_path(binary));
	Binary *file = NULL;
	for (size_t i = 0; name && !file && i < G_N_ELEMENTS(PLACES); i++) {
		g_autofree char *path = g_strconcat(PLACES[i].before, folder, PLACES[i].after, "/", name, NULL);
		file = debug_file_open(root, path, has_crc, &crc);
	}
	return file;
}

Binary *debug_file_find(const DebugRoot *root, const Binary *binary)
{
	return find_by_build_id(root, binary_build_id(binary)) ?: find_by_link(root, binary);
}

/* The section holds a path, a zero byte and a build id. */
Binary *debug_file_find_shared(const DebugRoot *root, const Binary *debug_file)
{
	g_autoptr(Elf) elf = binary_new_elf(debug_file);
	Cursor rest = elf_file_bytes(elf, ".gnu_debugaltlink");
	const char *name = cursor_string(&rest);
	if (!cursor_left(&rest))
		return NULL;
	g_autofree char *id = build_id_text(rest.at, cursor_left(&rest));
	g_autofree char *folder = g_path_get_dirname(binary_path(debug_file));
	g_autofree char *path = g_path_is_absolute(name) ? g_strdup(name) : g_build_filename(folder, name, NULL);
	return debug_file_open(root, path, has_build_id, id) ?: find_by_build_id(root, id);
}
