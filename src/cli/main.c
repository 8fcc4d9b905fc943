#include "base/text.h"
#include "cli/commands.h"
#include "cli/destination.h"

#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <unistd.h>

static void print_overview(FILE *out)
{
	fputs("Usage: whyslow [OPTION...] -- PROGRAM [ARGUMENT...]\n"
	      "       whyslow COMMAND [OPTION...] [FILE]\n\n"
	      "Records a program and says why it is slow. The first form takes the options of 'record', and\n"
	      "ends with the summary. FILE is " DEFAULT_TRACE " unless you name another.\n\nCommands:\n",
	      out);
	for (const Command *const *command = commands; *command; command++)
		fprintf(out, "  %-12s %s\n", (*command)->name, (*command)->summary);
	fputs("\nEach command has --help. --version prints the version.\n\n"
	      "Example:\n  sudo whyslow -- pigz -k big.file\n",
	      out);
}

static const Command *find_command(const char *name)
{
	if (commands_find(name))
		return commands_find(name);
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	for (const Command *const *command = commands; *command; command++)
		g_ptr_array_add(names, (void *)(*command)->name);
	g_autofree char *hint = text_suggest(name, (const char *const *)names->pdata, names->len);
	command_note("'%s' is not a command.%s\nTo record a program, put -- before it: whyslow -- %s", name, hint,
	             name);
	return NULL;
}

static void on_fatal_error(const char *domain, GLogLevelFlags level, const char *message, void *data)
{
	if (!strstr(message, "failed to allocate")) {
		g_log_default_handler(domain, level, message, data);
		return;
	}
	fputs("whyslow: out of memory: the input is too large for what this process may use\n", stderr);
	destination_abandon();
	_exit(STATUS_FAILED);
}

/* GLib would abort, and Jansson would leave parts of an answer out. */
static void exit_when_memory_runs_out(void)
{
	g_log_set_handler("GLib", G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL, on_fatal_error, NULL);
	json_set_alloc_funcs(g_malloc, g_free);
}

static int run_and_report(const Command *command, char **argv)
{
	if (!command->runs_program)
		exit_when_memory_runs_out();
	g_autoptr(GError) error = NULL;
	int status = command->run(command, argv, &error);
	if (!error && (fflush(stdout) != 0 || ferror(stdout))) {
		fail_errno(&error, "cannot write to standard output");
		status = STATUS_FAILED;
	}
	if (!error)
		return status;
	command_note("%s", error->message);
	if (!g_error_matches(error, WHYSLOW_ERROR, ERROR_USAGE))
		return status;
	fprintf(stderr, "See 'whyslow %s --help'.\n", command->name);
	return STATUS_USAGE;
}

/* A file that took the number of a closed standard stream would get our messages. A program we run sees it closed. */
static void occupy_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDONLY | O_CLOEXEC);
}

int main(int argc, char **argv)
{
	occupy_closed_streams();
	if (argc < 2) {
		print_overview(stderr);
		return STATUS_USAGE;
	}
	if (g_strv_contains((const char *[]){ "--help", "-h", "help", NULL }, argv[1])) {
		if (argc == 2) {
			print_overview(stdout);
			return STATUS_OK;
		}
		const Command *topic = find_command(argv[2]);
		return topic ? run_and_report(topic, (char *[]){ argv[2], "--help", NULL }) : STATUS_USAGE;
	}
	if (g_str_equal(argv[1], "--version")) {
		puts("whyslow " WHYSLOW_VERSION);
		return STATUS_OK;
	}
	if (argv[1][0] == '-')
		return run_and_report(&run_command, argv);
	const Command *command = find_command(argv[1]);
	return command ? run_and_report(command, argv + 1) : STATUS_USAGE;
}
