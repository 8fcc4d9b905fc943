#include "view/executions.h"

#include "cli/executions_input.h"

static bool answer(char **argv, const Command *command, GError **error)
{
	g_autofree char *function = NULL;
	int top = 10;
	const GOptionEntry flags[] = {
		EXECUTION_FLAG(&function),
		{ "top", 0, 0, G_OPTION_ARG_INT, &top, "List this many of the slowest (10)", "N" },
		{ 0 },
	};
	g_auto(Input) input = { 0 };
	if (!input_parse(&input, command, flags, 1, argv, error))
		return false;
	if (top < 1)
		return fail_usage(error, "--top must be at least 1");
	g_autoptr(Timeline) timeline = input_load(&input, input.files[0], error);
	g_autoptr(Executions) executions = timeline ? input_executions(timeline, function, error) : NULL;
	if (!executions || !input_check_executions(executions, input.files[0], error))
		return false;

	g_autoptr(ExecutionTrees) trees = execution_trees_new(timeline, executions);
	g_autoptr(Spread) spread = spread_new(executions);
	g_autofree char *arguments = input_arguments_with_function(&input, input.files[0], function);
	Screen screen = screen_for(stdout);
	if (input.json)
		view_executions_json(stdout, trees, spread);
	else
		view_executions_text(&screen, trees, spread, top, arguments);
	return true;
}

static int run(const Command *command, char **argv, GError **error)
{
	return answer(argv, command, error) ? STATUS_OK : STATUS_FAILED;
}

const Command executions_command = {
	.name = "executions",
	.arguments = "[FILE]",
	.summary = "Show how long each request, frame or job took",
	.example = "  sudo whyslow record --execution handle_request -- ./server\n"
		   "  whyslow executions",
	.run = run,
};
