#include "view/text/bottlenecks.h"
#include "analysis/trust.h"
#include "cli/input.h"
#include "view/json/bottlenecks.h"

static bool parse_threshold(const char *text, double *threshold, GError **error)
{
	char *rest = NULL;
	*threshold = text ? g_ascii_strtod(text, &rest) : 0;
	if (text && (*rest || !(*threshold >= 1 && *threshold <= UINT32_MAX)))
		return fail_usage(error, "--threshold takes a number of threads, 1 or more, not '%s'", text);
	return true;
}

static void warn_of_limitations(const Timeline *timeline)
{
	g_autoptr(GPtrArray) limitations = trust_limitations(timeline);
	for (guint i = 0; i < limitations->len; i++)
		command_warn("%s", (const char *)limitations->pdata[i]);
}

static int run_bottlenecks(const Command *command, char **argv, GError **error)
{
	g_autofree char *threshold_text = NULL;
	const GOptionEntry flags[] = {
		{ "threshold", 0, 0, G_OPTION_ARG_FILENAME, &threshold_text,
		  "Time is critical with fewer threads active (default half the usual, from 2 to the CPUs)", "N" },
		{ 0 },
	};
	g_auto(Input) input = { 0 };
	double threshold = 0;
	if (!input_parse(&input, command, flags, 1, argv, error) || !parse_threshold(threshold_text, &threshold, error))
		return STATUS_FAILED;
	g_autoptr(Timeline) timeline = input_load(&input, input.files[0], error);
	if (!timeline)
		return STATUS_FAILED;
	warn_of_limitations(timeline);

	g_autoptr(Bottlenecks) bottlenecks = bottlenecks_find(timeline, threshold);
	if (input.json)
		json_print_answer(stdout, bottlenecks_json(bottlenecks));
	else
		bottlenecks_print(bottlenecks, stdout);
	return STATUS_OK;
}

const Command bottlenecks_command = {
	.name = "bottlenecks",
	.arguments = "[FILE]",
	.summary = "Find the code that keeps the other threads idle",
	.example = "  whyslow bottlenecks --from 2s --threshold 4",
	.run = run_bottlenecks,
};
