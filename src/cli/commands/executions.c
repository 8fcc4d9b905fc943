#include "view/json/executions.h"
#include "view/text/executions.h"

#include "cli/executions_input.h"

static int run(const Command *command, char **argv, GError **error)
{
	g_auto(ExecutionChoice) choice = { 0 };
	int top = 10;
	const GOptionEntry flags[] = {
		EXECUTION_FLAGS(&choice),
		{ "top", 0, 0, G_OPTION_ARG_INT, &top, "List this many of the slowest (default 10)", "N" },
		{ 0 },
	};
	g_auto(Input) input = { 0 };
	if (!input_parse(&input, command, flags, 1, argv, error) || !command_check_top(top, error))
		return STATUS_FAILED;
	g_autoptr(Timeline) timeline = input_load(&input, input.files[0], error);
	g_autoptr(Executions) executions = timeline ? input_executions(timeline, &choice, error) : NULL;
	if (!executions || !input_check_executions(executions, input.files[0], error))
		return STATUS_FAILED;

	g_autoptr(Spread) spread = spread_new(executions);
	g_autofree char *arguments = input_arguments_with_choice(&input, input.files[0], &choice);
	Screen screen = screen_for(stdout);
	if (input.json)
		executions_print_json(stdout, executions, spread);
	else
		executions_print(&screen, executions, spread, top, arguments);
	return STATUS_OK;
}

const Command executions_command = {
	.name = "executions",
	.arguments = "[FILE]",
	.summary = "Show how long each request, frame or job took",
	.example = "  sudo whyslow record -p 1234 --duration 10s\n"
		   "  whyslow executions --service 8080\n"
		   "  sudo whyslow record --execution handle_request -- ./server\n"
		   "  whyslow executions",
	.run = run,
};
