#include "view/text/latency.h"
#include "cli/input.h"

static const double DEFAULT_TEXT_SHARE = 0.01;

static bool parse_min(const char *text, LatencyOptions *options, GError **error)
{
	if (!g_str_has_suffix(text, "%"))
		return g_str_equal(text, "0") || command_parse_time("--min", text, &options->min_ns, error);
	char *end = NULL;
	options->min_share = g_ascii_strtod(text, &end) / 100;
	if (end > text && g_str_equal(end, "%") && options->min_share >= 0 && options->min_share <= 1)
		return true;
	return fail_usage(error, "--min: '%s' is not a share between 0%% and 100%%", text);
}

static int run_latency(const Command *command, char **argv, GError **error)
{
	g_autofree char *function = NULL, *min = NULL, *baseline_path = NULL;
	const GOptionEntry flags[] = {
		{ "function", 0, 0, G_OPTION_ARG_FILENAME, &function, "Only this function and what it calls", "NAME" },
		{ "min", 0, 0, G_OPTION_ARG_FILENAME, &min, "Hide contexts with less time (1%; none with --json)",
		  "TIME|PERCENT" },
		{ "baseline", 0, 0, G_OPTION_ARG_FILENAME, &baseline_path, "Rank what changed since this trace",
		  "FILE" },
		{ 0 },
	};
	g_auto(Input) input = { 0 };
	LatencyOptions options = { 0 };
	if (!input_parse(&input, command, flags, 1, argv, error) || (min && !parse_min(min, &options, error)))
		return STATUS_FAILED;
	if (!min && !input.json && !baseline_path)
		options.min_share = DEFAULT_TEXT_SHARE;

	input.baseline = baseline_path;
	g_autoptr(Timeline) timeline = input_load(&input, input.files[0], error);
	g_autoptr(Timeline) baseline = timeline && baseline_path ? input_load(&input, baseline_path, error) : NULL;
	if (!timeline || (baseline_path && !baseline))
		return STATUS_FAILED;
	options.function = function;
	options.baseline = baseline;
	g_autoptr(Latency) latency = latency_new(timeline, &options, error);
	if (!latency)
		return STATUS_FAILED;

	g_autofree char *arguments = input_as_arguments(&input, input.files[0]);
	if (input.json)
		latency_print_json(latency, stdout);
	else
		latency_print(latency, arguments, stdout);
	return STATUS_OK;
}

const Command latency_command = {
	.name = "latency",
	.arguments = "[FILE]",
	.summary = "Show how often each function is called and how long its calls take, by context",
	.example = "  whyslow latency --function handle_request\n"
		   "  whyslow latency new.trace --baseline old.trace",
	.run = run_latency,
};
