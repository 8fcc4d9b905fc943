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

/* Slips such as `-o server` and `--html other.trace` are easy. NULL for a file that may be replaced. */
static const char *precious_content(const char *path, OutputKind kind)
{
	static const struct {
		const char *magic, *content;
		bool is_trace;
	} known[] = {
		{ "\x89WHYSLOW", "a recording", true },
		{ "PERFILE2", "a recording by perf", false },
		{ "\x17\x08\x44tracing", "a recording by trace-cmd", false },
		{ "# tracer:", "a recording by ftrace", false },
		{ ELFMAG, "a program", false },
		{ "#!", "a program", false },
		{ "\xca\xfe\xba\xbe", "a program", false },
		{ "PK\3\4", "an archive", false },
		{ "!<arch>", "an archive", false },
	};
	char start[16] = { 0 };
	int fd = open_regular_file(-1, path);
	bool is_read = fd >= 0 && read(fd, start, sizeof start - 1) >= 0;
	if (fd >= 0)
		close(fd);
	/* A trace that root has recorded is closed to other users. */
	if (!is_read)
		return kind == OUTPUT_TRACE ? NULL : "unreadable, and may be a recording";
	for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
		if (g_str_has_prefix(start, known[i].magic) && !(known[i].is_trace && kind == OUTPUT_TRACE))
			return known[i].content;
	return NULL;
}

bool output_file_is_same(const char *path, const char *other_path)
{
	struct stat own, other;
	return stat(path, &own) == 0 && stat(other_path, &other) == 0 && own.st_dev == other.st_dev &&
	       own.st_ino == other.st_ino;
}

static bool open_destination(OutputFile *file, OutputKind kind, GError **error)
{
	struct stat status;
	if (!*file->path)
		return fail_usage(error, "the output file's name is empty");
	if (g_str_equal(file->path, "-"))
		return fail_usage(error, "this output cannot go to standard output; name a file");
	if (lstat(file->path, &status) != 0)
		return open_temporary(file, error);
	const char *content = S_ISREG(status.st_mode) ? precious_content(file->path, kind) : NULL;
	if (content)
		return fail(error, "%s is %s; name another file for the output, or remove it first", file->path,
		            content);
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

OutputFile *output_file_open(const char *path, OutputKind kind, GError **error)
{
	g_autoptr(OutputFile) file = g_new0(OutputFile, 1);
	file->path = g_strdup(path);
	file->fd = -1;
	return open_destination(file, kind, error) ? g_steal_pointer(&file) : NULL;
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
