/* What the commands on executions share: the flags --execution and --service. */
#pragma once

#include "analysis/executions/executions.h"
#include "cli/input.h"

#define EXECUTION_FLAGS(choice)                                                                                        \
	{ "execution",                                                                                                 \
	  0,                                                                                                           \
	  0,                                                                                                           \
	  G_OPTION_ARG_FILENAME,                                                                                       \
	  &(choice)->function,                                                                                         \
	  "Use the inferred calls of this function as executions",                                                     \
	  "FUNCTION" },                                                                                                \
	{                                                                                                              \
		"service", 0, 0, G_OPTION_ARG_FILENAME, &(choice)->service,                                            \
			"Use the requests of this listening socket as executions", "PORT|PATH"                         \
	}

void execution_choice_clear(ExecutionChoice *choice);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ExecutionChoice, execution_choice_clear)

/* The executions that the flags choose. Warns if inferred calls are doubtful. */
Executions *input_executions(const Timeline *timeline, const ExecutionChoice *choice, GError **error);

/* Fails if no execution finished, and otherwise warns of those that are left out or damaged. */
bool input_check_executions(const Executions *executions, const char *path, GError **error);

/* The flag that makes the choice, with a space before it, or nothing. */
char *execution_choice_as_argument(const ExecutionChoice *choice);

/* input_as_arguments(), and the flag of the choice. */
char *input_arguments_with_choice(const Input *input, const char *path, const ExecutionChoice *choice);
