#include "view/text/edges.h"
#include "cli/input.h"

static int run_edges(const Command *command, char **argv, GError **error)
{
	g_autofree char *function = NULL;
	int top = 10;
	const GOptionEntry flags[] = {
		{ "function", 0, 0, G_OPTION_ARG_FILENAME, &function,
		  "Show only this function, and what is inlined into it", "NAME" },
		{ "top", 0, 0, G_OPTION_ARG_INT, &top, "Show this many rows of each table (default 10)", "N" },
		{ 0 },
	};
	g_auto(Input) input = { 0 };
	if (!input_parse(&input, command, flags, 1, argv, error) || !command_check_top(top, error))
		return STATUS_FAILED;
	g_autoptr(Timeline) timeline = input_load(&input, input.files[0], error);
	g_autoptr(EdgeReport) report = timeline ? edge_report_new(timeline, function, error) : NULL;
	if (!report)
		return STATUS_FAILED;

	g_autofree char *doubt = edges_doubt_coverage(timeline->trace);
	if (doubt)
		command_warn("%s", doubt);
	Screen screen = screen_for(stdout);
	if (input.json)
		json_print_answer(stdout, edges_json(report));
	else
		edges_print(&screen, report, top);
	return STATUS_OK;
}

const Command edges_command = {
	.name = "edges",
	.arguments = "[FILE]",
	.summary = "Show which way branches go, how long loops run and where calls lead",
	.example = "  sudo whyslow burst -- ./server\n  whyslow edges --function parse_request",
	.run = run_edges,
};
