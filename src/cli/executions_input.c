#include "cli/executions_input.h"

#include "base/text.h"
#include "view/words/executions.h"

Executions *input_executions(const Timeline *timeline, const char *function, GError **error)
{
	/* Markers on the same function are exact, so nothing need be inferred. */
	const char *marked = trace_property(timeline->trace, PROPERTY_MARKERS);
	g_autofree char *calls = function ? g_strconcat("calls of ", function, NULL) : NULL;
	bool is_marked = marked && calls && g_str_equal(marked, calls) && timeline->markers->len;
	Executions *executions = executions_find(timeline, is_marked ? NULL : function, error);
	if (executions && executions->doubt)
		command_warn("%s", executions->doubt);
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

char *input_arguments_with_function(const Input *input, const char *path, const char *function)
{
	g_autofree char *arguments = input_as_arguments(input, path);
	if (!function)
		return g_steal_pointer(&arguments);
	g_autofree char *word = text_shell_word(function);
	return g_strconcat(arguments, " --execution ", word, NULL);
}
