#include "cli/executions_input.h"

#include "base/text.h"
#include "view/words/executions.h"

void execution_choice_clear(ExecutionChoice *choice)
{
	g_free(choice->function);
	g_free(choice->service);
}

Executions *input_executions(const Timeline *timeline, const ExecutionChoice *choice, GError **error)
{
	const char *function = choice->function;
	if (function && choice->service) {
		fail_usage(error, "give --execution or --service, not both");
		return NULL;
	}
	/* Markers on the same function are exact, so nothing need be inferred. */
	const char *marked = trace_property(timeline->trace, PROPERTY_MARKERS);
	g_autofree char *calls = function ? g_strconcat("calls of ", function, NULL) : NULL;
	bool is_marked = marked && calls && g_str_equal(marked, calls) && timeline->markers->len;
	Executions *executions =
		is_marked ? executions_from_markers(timeline) : executions_find(timeline, choice, error);
	if (executions && executions->doubt)
		command_warn("%s", executions->doubt);
	if (executions && executions->service && executions->finished->len && !choice->service)
		command_note("the executions are the %s%s", executions->definition,
		             executions->traffic->services->len > 1 ? "; --service chooses another" : "");
	return executions;
}

bool input_check_executions(const Executions *executions, const char *path, GError **error)
{
	if (!executions_require_some(executions, error)) {
		g_prefix_error(error, "%s: ", path);
		return false;
	}
	g_autoptr(GPtrArray) caveats = executions_caveats(executions);
	for (guint i = 0; i < caveats->len; i++)
		command_warn("%s: %s", path, (const char *)caveats->pdata[i]);
	return true;
}

char *execution_choice_as_argument(const ExecutionChoice *choice)
{
	if (!choice->function && !choice->service)
		return g_strdup("");
	g_autofree char *word = text_shell_word(choice->function ?: choice->service);
	return g_strconcat(choice->function ? " --execution " : " --service ", word, NULL);
}

char *input_arguments_with_choice(const Input *input, const char *path, const ExecutionChoice *choice)
{
	g_autofree char *arguments = input_as_arguments(input, path), *flag = execution_choice_as_argument(choice);
	return g_strconcat(arguments, flag, NULL);
}
