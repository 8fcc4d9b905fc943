#include "import/perf/binaries.h"

#include "os/mapped_code.h"
#include "os/open_regular.h"

#include <fcntl.h>
#include <unistd.h>

enum {
	PAGE_BYTES = 4096
};

/* The loader maps whole pages, so the file's code must reach the mapping's last one. */
static bool fills_mapping(const Binary *binary, const MappedFile *file)
{
	uint64_t size = file->end - file->start, shift;
	return binary_mapping_shift(binary, file->file_offset, PAGE_BYTES, &shift) &&
	       binary_mapping_shift(binary, file->file_offset + size - PAGE_BYTES, PAGE_BYTES, &shift);
}

static Binary *open_if_fit(int root_fd, const char *path, const char *shown_path, const MappedFile *file)
{
	int fd = open_regular_file(root_fd, path);
	g_autoptr(Binary) binary = fd < 0 ? NULL : binary_open_fd(fd, shown_path, NULL);
	bool fits = binary && (file->build_id ? g_str_equal(file->build_id, binary_build_id(binary))
	                                      : fills_mapping(binary, file));
	return fits ? g_steal_pointer(&binary) : NULL;
}

static Binary *open_in_place(const char *place, int root_fd, const MappedFile *file)
{
	g_autofree char *path = mapped_code_path(file), *name = g_path_get_basename(path);
	g_autofree char *local = g_canonicalize_filename(place, NULL), *local_name = g_path_get_basename(local);
	if (root_fd < 0)
		return file->build_id || g_str_equal(name, local_name) ? open_if_fit(-1, local, local, file) : NULL;
	g_autofree char *inside = g_build_filename(local, name, NULL);
	return open_if_fit(root_fd, path, path, file) ?: open_if_fit(root_fd, name, inside, file);
}

void perf_binaries_substitute(Modules *modules, char *const *places, const MappedFile *file, ModuleKind kind)
{
	for (; *places; places++) {
		int root_fd = open(*places, O_PATH | O_DIRECTORY | O_CLOEXEC);
		g_autoptr(Binary) binary = open_in_place(*places, root_fd, file);
		if (binary)
			modules_substitute(modules, file, binary, kind, root_fd);
		if (root_fd >= 0)
			close(root_fd);
		if (binary)
			return;
	}
}
