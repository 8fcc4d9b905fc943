#include "os/mapped_code.h"

#include "os/open_regular.h"

#include <inttypes.h>
#include <sys/uio.h>

#define DELETED_SUFFIX " (deleted)"

int mapped_code_open_file(int32_t pid, const MappedFile *file)
{
	g_autofree char *link = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, file->start, file->end);
	return open_regular_file(-1, link);
}

int mapped_code_open_program(int32_t pid)
{
	g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
	return open_regular_file(-1, link);
}

bool mapped_code_read(int32_t pid, uint64_t address, void *out, size_t size)
{
	struct iovec ours = { out, size }, theirs = { (void *)address, size };
	return process_vm_readv(pid, &ours, 1, &theirs, 1, 0) == (ssize_t)size;
}

char *mapped_code_path(const MappedFile *file)
{
	size_t mark = g_str_has_suffix(file->path, DELETED_SUFFIX) ? strlen(DELETED_SUFFIX) : 0;
	return g_strndup(file->path, strlen(file->path) - mark);
}

bool mapped_code_is_anonymous(const MappedFile *file)
{
	if (file->build_id || g_str_equal(file->path, "[vdso]"))
		return false;
	return file->path[0] != '/' || g_str_has_prefix(file->path, "//anon") ||
	       g_str_has_prefix(file->path, "/dev/zero") || g_str_has_prefix(file->path, "/memfd:") ||
	       g_str_has_prefix(file->path, "/SYSV") || g_str_has_prefix(file->path, "/anon_hugepage");
}
