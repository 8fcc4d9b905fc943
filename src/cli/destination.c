#include "cli/destination.h"

#include <signal.h>
#include <unistd.h>

/* Once the file is published or freed, this names nothing. */
static char *unfinished_path;

void destination_abandon(void)
{
	if (unfinished_path)
		unlink(unfinished_path);
}

static void abandon_and_die(int number)
{
	destination_abandon();
	signal(number, SIG_DFL);
	raise(number);
}

static void abandon_on_signals(const OutputFile *file)
{
	static const int numbers[] = { SIGHUP, SIGINT, SIGTERM };
	g_free(unfinished_path);
	unfinished_path = g_strdup(file->temporary_path);
	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
		if (signal(numbers[i], abandon_and_die) == SIG_IGN)
			signal(numbers[i], SIG_IGN);
}

OutputFile *destination_open(const char *path, OutputKind kind, const char *input_path, GError **error)
{
	if (output_file_is_same(path, input_path)) {
		fail_usage(error, "%s is the input itself; name another file for the output", path);
		return NULL;
	}
	OutputFile *file = output_file_open(path, kind, error);
	if (file)
		abandon_on_signals(file);
	return file;
}
