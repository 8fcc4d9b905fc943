/* What the commands on executions share: the --execution flag. */
#pragma once

#include "analysis/executions/executions.h"
#include "cli/input.h"

#define EXECUTION_FLAG(function)                                                                                       \
	{                                                                                                              \
		"execution", 0, 0, G_OPTION_ARG_FILENAME, function,                                                    \
			"Use the inferred calls of this function as executions", "FUNCTION"                            \
	}

/* The marked executions, or the inferred calls of `function` if it is given. Warns if those are doubtful. */
Executions *input_executions(const Timeline *timeline, const char *function, GError **error);

/* Fails if no execution finished, and otherwise warns of those that are left out or damaged. */
bool input_check_executions(const Executions *executions, const char *path, GError **error);

/* input_as_arguments(), and --execution if `function` is given. */
char *input_arguments_with_function(const Input *input, const char *path, const char *function);
