/* What all commands share: their description, flag parsing and messages. */
#pragma once

#include "base/error.h"

#define DEFAULT_TRACE "whyslow.trace"
#define JSON_FLAG(wanted)                                                                                              \
	{                                                                                                              \
		"json", 0, 0, G_OPTION_ARG_NONE, wanted, "Print the whole answer as JSON", NULL                        \
	}

enum {
	STATUS_OK = 0,
	STATUS_FAILED = 1, /* With an ERROR_USAGE error, main() turns this into STATUS_USAGE. */
	STATUS_USAGE = 2,
	STATUS_ABOVE_LIMIT = 3,
};

typedef struct Command {
	const char *name;
	const char *arguments; /* For the usage line, after the options. */
	const char *summary;   /* One line, with no full stop. */
	const char *example;   /* Indented lines. */
	bool runs_program;     /* Flags end at the first plain word, which starts the program's own command line. */
	bool lacks_json;       /* It reads a trace, but is no analysis. */
	/* argv[0] is the command's name. Returns the exit status; main() prints `error` if it is set. */
	int (*run)(const struct Command *command, char **argv, GError **error);
} Command;

/*
 * Parses the flags of a NULL-terminated list of tables, and returns the other words. Answers --help and exits.
 * Declare text flags as G_OPTION_ARG_FILENAME, which passes bytes through whatever the locale.
 */
GStrv command_parse(const Command *command, const GOptionEntry *const *tables, char **argv, GError **error);

/* Parses the value of a time flag, if it was given. */
bool command_parse_time(const char *flag, const char *text, gint64 *ns, GError **error);

/* Likewise for a time that must be above 0. A bare number counts in `bare_unit_ns`; with 0 there, it is refused. */
bool command_parse_span(const char *flag, const char *text, gint64 bare_unit_ns, gint64 *ns, GError **error);

/* These check the values of --label, which may be NULL, and of --top. */
bool command_check_labels(char *const *labels, GError **error);
bool command_check_top(int top, GError **error);

/* These write one line to standard error, with control characters made inert. */
void command_warn(const char *format, ...) G_GNUC_PRINTF(1, 2);
void command_note(const char *format, ...) G_GNUC_PRINTF(1, 2);
