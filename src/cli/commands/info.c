#include "view/json/info.h"
#include "cli/input.h"
#include "view/text/info.h"

static int run_info(const Command *command, char **argv, GError **error)
{
	g_auto(Input) input = { 0 };
	if (!input_parse(&input, command, NULL, 1, argv, error))
		return STATUS_FAILED;
	g_autoptr(Timeline) timeline = input_load(&input, input.files[0], error);
	if (!timeline)
		return STATUS_FAILED;
	Trust trust = trust_measure(timeline);
	(input.json ? info_print_json : info_print)(timeline, &trust, stdout);
	return STATUS_OK;
}

const Command info_command = {
	.name = "info",
	.arguments = "[FILE]",
	.summary = "Show what was recorded, and how far it can be trusted",
	.example = "  whyslow info server.trace",
	.run = run_info,
};
