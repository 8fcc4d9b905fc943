#include "os/output_file.h"

#include "os/invoker.h"
#include "os/open_regular.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool open_temporary(OutputFile *file, GError **error)
{
	g_autofree char *folder = g_path_get_dirname(file->path);
	g_autofree char *template = g_build_filename(folder, ".whyslow-XXXXXX", NULL);
	file->fd = g_mkstemp_full(template, O_RDWR | O_CLOEXEC, 0600);
	if (file->fd < 0)
		return fail_errno(error, "cannot create %s", file->path);
	file->temporary_path = g_steal_pointer(&template);

	Invoker invoker;
	if (invoker_behind_sudo(&invoker) && fchown(file->fd, invoker.uid, invoker.gid) != 0)
		return fail_errno(error, "cannot give %s to user %u", file->path, invoker.uid);
	return true;
}

/* `-o server` is an easy slip for somebody who is used to compilers. */
static bool is_program(const char *path)
{
	char magic[SELFMAG] = { 0 };
	int fd = open_regular_file(-1, path);
	bool is_elf = fd >= 0 && read(fd, magic, sizeof magic) == sizeof magic && memcmp(magic, ELFMAG, SELFMAG) == 0;
	if (fd >= 0)
		close(fd);
	return is_elf;
}

static bool open_destination(OutputFile *file, GError **error)
{
	struct stat status;
	if (!*file->path)
		return fail_usage(error, "the output file's name is empty");
	if (g_str_equal(file->path, "-"))
		return fail_usage(error, "this output cannot go to standard output; name a file");
	if (lstat(file->path, &status) != 0)
		return open_temporary(file, error);
	if (S_ISREG(status.st_mode) && is_program(file->path))
		return fail(error, "%s is a program; name another file for the output", file->path);
	if (S_ISREG(status.st_mode))
		return open_temporary(file, error);
	if (S_ISLNK(status.st_mode))
		return fail(error,
		            "%s is a symbolic link, which whyslow does not follow; remove it or name another file",
		            file->path);
	if (!S_ISCHR(status.st_mode) && !S_ISFIFO(status.st_mode))
		return fail(error, "cannot write %s: it is a directory or a special file", file->path);
	file->fd = open(file->path, O_WRONLY | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
	return file->fd >= 0 || fail_errno(error, "cannot open %s", file->path);
}

OutputFile *output_file_open(const char *path, GError **error)
{
	g_autoptr(OutputFile) file = g_new0(OutputFile, 1);
	file->path = g_strdup(path);
	file->fd = -1;
	return open_destination(file, error) ? g_steal_pointer(&file) : NULL;
}

FILE *output_file_stream(OutputFile *file)
{
	if (!file->stream)
		file->stream = fdopen(file->fd, "w");
	return file->stream;
}

bool output_file_publish(OutputFile *file, GError **error)
{
	if (file->stream && (fflush(file->stream) != 0 || ferror(file->stream)))
		return fail_errno(error, "cannot write %s", file->path);
	if (file->temporary_path && rename(file->temporary_path, file->path) != 0)
		return fail_errno(error, "cannot create %s", file->path);
	g_clear_pointer(&file->temporary_path, g_free);
	return true;
}

void output_file_free(OutputFile *file)
{
	if (file->temporary_path)
		unlink(file->temporary_path);
	if (file->stream)
		fclose(file->stream);
	else if (file->fd >= 0)
		close(file->fd);
	g_free(file->temporary_path);
	g_free(file->path);
	g_free(file);
}
