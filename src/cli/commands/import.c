#include "view/text/import.h"

#include "cli/command.h"
#include "cli/destination.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

static bool copy_stream(int from, int to, GError **error)
{
	char block[1 << 16];
	for (ssize_t size; (size = read(from, block, sizeof block));) {
		if (size < 0)
			return fail_errno(error, "cannot read it");
		for (ssize_t done = 0, step; done < size; done += step)
			if ((step = write(to, block + done, size - done)) < 0)
				return fail_errno(error, "cannot keep a copy in %s", g_get_tmp_dir());
	}
	return true;
}

static struct sigaction usual_interrupt;

static void go_on_reading(int number)
{
	sigaction(number, &usual_interrupt, NULL);
}

/* perf.data is read twice, so a stream goes into a nameless file first. */
static GMappedFile *map_stream(int fd, GError **error)
{
	g_autofree char *path = NULL;
	int copy = g_file_open_tmp("whyslow-XXXXXX", &path, error);
	if (copy < 0)
		return NULL;
	unlink(path);

	/* Ctrl-C is how the perf at the other end is told to finish. A second one ends us too. */
	sigaction(SIGINT, &(struct sigaction){ .sa_handler = go_on_reading, .sa_flags = SA_RESTART }, &usual_interrupt);
	GMappedFile *mapped = copy_stream(fd, copy, error) ? g_mapped_file_new_from_fd(copy, FALSE, error) : NULL;
	sigaction(SIGINT, &usual_interrupt, NULL);
	close(copy);
	return mapped;
}

static GMappedFile *map_input(const char *path, GError **error)
{
	int fd = g_str_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0) {
		fail_errno(error, "cannot open it");
		return NULL;
	}
	struct stat input = { 0 };
	GMappedFile *mapped = NULL;
	fstat(fd, &input);
	if (S_ISDIR(input.st_mode))
		fail(error, "it is a directory. The output of 'perf record --threads' and '--kcore' is not supported");
	else if (isatty(fd) || S_ISCHR(input.st_mode))
		fail(error, "it is a terminal or a device, not a recording");
	else if (S_ISREG(input.st_mode) && input.st_size) /* The kernel's own trace file claims to be empty. */
		mapped = g_mapped_file_new_from_fd(fd, FALSE, error);
	else
		mapped = map_stream(fd, error);
	close(fd);
	return mapped;
}

static bool convert(const char *path, const char *output, GStrv binaries, GError **error)
{
	bool is_stdin = g_str_equal(path, "-");
	g_autoptr(OutputFile) file = destination_open(output, OUTPUT_TRACE, is_stdin ? "/dev/stdin" : path, error);
	if (!file)
		return false;
	g_autoptr(GMappedFile) input = map_input(path, error);
	g_autoptr(TraceWriter) writer = trace_writer_new(file->fd);
	g_auto(Import) import = import_begin(writer, true);
	import.binaries = binaries;
	if (!input ||
	    !import_any(&import, cursor_over(g_mapped_file_get_contents(input), g_mapped_file_get_length(input)),
	                error)) {
		g_prefix_error(error, "%s: ", is_stdin ? "standard input" : path);
		return false;
	}
	if (!trace_writer_finish(writer, error) || !output_file_publish(file, error))
		return false;
	import_print(&import, output, stdout);
	return true;
}

static int run(const Command *command, char **argv, GError **error)
{
	g_autofree char *output = NULL;
	g_auto(GStrv) binaries = NULL;
	const GOptionEntry flags[] = {
		{ "output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "Write the trace here (default " DEFAULT_TRACE ")",
		  "FILE" },
		{ "binaries", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &binaries,
		  "A recorded binary, or a folder or root that holds them; may be repeated", "PATH" },
		{ 0 },
	};
	g_auto(GStrv) files = command_parse(command, (const GOptionEntry *[]){ flags, NULL }, argv, error);
	if (!files)
		return STATUS_FAILED;
	if (g_strv_length(files) != 1) {
		fail_usage(error, "name one file to import, or - for standard input");
		return STATUS_FAILED;
	}
	for (char **place = binaries; place && *place; place++)
		if (access(*place, R_OK) != 0) {
			fail_errno(error, "--binaries: cannot read %s", *place);
			return STATUS_FAILED;
		}
	return convert(files[0], output ? output : DEFAULT_TRACE, binaries, error) ? STATUS_OK : STATUS_FAILED;
}

const Command import_command = {
	.name = "import",
	.arguments = "FILE",
	.summary = "Make a trace from perf.data, or from perf script, ftrace or trace-cmd text",
	.example = "  whyslow import perf.data -o run.trace\n"
		   "  trace-cmd report -t | whyslow import -",
	.run = run,
};
