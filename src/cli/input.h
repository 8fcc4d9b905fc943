/* The arguments that every analysis and export takes: trace files, --json, --from, --to, --thread and so on. */
#pragma once

#include "cli/command.h"
#include "timeline/timeline.h"

typedef struct {
	GStrv files; /* At least one. */
	gboolean json;
	char *from;
	char *to;
	GStrv threads;
	GStrv own, not_own;
	const char *baseline; /* A further trace that the command compares with. */
} Input;

void input_clear(Input *input);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Input, input_clear)

/* `flags` are the command's own, and may be NULL. A NAME or FUNCTION is cleaned, so that it matches the trace's. */
bool input_parse(Input *input, const Command *command, const GOptionEntry *flags, unsigned max_files, char **argv,
                 GError **error);

/* Opens a trace and applies the filters. Warns if the trace is damaged or events were lost. */
Timeline *input_load(const Input *input, const char *path, GError **error);

/* The file and filters as shell words, each after a space, for repeating them in a suggested command. */
char *input_as_arguments(const Input *input, const char *path);
