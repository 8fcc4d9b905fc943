#include "view/json/whatif.h"
#include "view/text/whatif.h"

#include "base/text.h"
#include "cli/executions_input.h"

static void clear_speedup(void *speedup)
{
	g_free((char *)((Speedup *)speedup)->function);
}

/* A C++ name can hold '=' itself, so the last one counts. */
static bool parse_speedup(const char *text, GArray *speedups, GError **error)
{
	const char *equals = strrchr(text, '=');
	if (!equals || equals == text)
		return fail_usage(error, "--speedup: '%s' is not FUNCTION=PERCENT, as in parse=50", text);
	char *end = NULL;
	double percent = g_ascii_strtod(equals + 1, &end);
	if (end == equals + 1 || (*end && !g_str_equal(end, "%")) || !(percent >= 0 && percent <= 100))
		return fail_usage(
			error,
			"--speedup: '%s' is not a percentage from 0 to 100; 50 halves the time, and 100 removes it",
			equals + 1);
	g_array_append_val(speedups, ((Speedup){ text_clean(text, equals - text), percent }));
	return true;
}

static bool parse_cpus(const char *text, uint32_t *cpus, GError **error)
{
	guint64 count = 0;
	if (text && !g_ascii_string_to_unsigned(text, 10, 1, TRACE_MAX_CPUS, &count, NULL))
		return fail_usage(error, "--cpus: '%s' is not a number from 1 to %d", text, TRACE_MAX_CPUS);
	*cpus = count;
	return true;
}

static int run_whatif(const Command *command, char **argv, GError **error)
{
	g_auto(GStrv) texts = NULL;
	g_autofree char *cpus = NULL;
	g_auto(ExecutionChoice) choice = { 0 };
	const GOptionEntry flags[] = {
		{ "speedup", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &texts,
		  "Take this much off its time, callees and waits included; may be repeated", "FUNCTION=PERCENT" },
		{ "cpus", 0, 0, G_OPTION_ARG_FILENAME, &cpus, "Run on this many CPUs", "N" },
		EXECUTION_FLAGS(&choice),
		{ 0 },
	};
	g_auto(Input) input = { 0 };
	Question question = { 0 };
	if (!input_parse(&input, command, flags, 1, argv, error) || !parse_cpus(cpus, &question.cpus, error))
		return STATUS_FAILED;
	g_autoptr(GArray) speedups = g_array_new(FALSE, FALSE, sizeof(Speedup));
	g_array_set_clear_func(speedups, clear_speedup);
	for (char **text = texts; text && *text; text++)
		if (!parse_speedup(*text, speedups, error))
			return STATUS_FAILED;
	question.speedups = (const Speedup *)speedups->data;
	question.speedup_count = speedups->len;

	g_autoptr(Timeline) timeline = input_load(&input, input.files[0], error);
	g_autoptr(Executions) executions = timeline ? input_executions(timeline, &choice, error) : NULL;
	if (!executions ||
	    ((choice.function || choice.service) && !input_check_executions(executions, input.files[0], error)))
		return STATUS_FAILED;
	g_autoptr(WhatIf) whatif = whatif_new(timeline, executions, &question, error);
	if (!whatif) {
		g_prefix_error(error, "%s: ", input.files[0]);
		return STATUS_FAILED;
	}
	g_autofree char *arguments = input_arguments_with_choice(&input, input.files[0], &choice);
	if (input.json)
		json_print_answer(stdout, whatif_json(whatif));
	else
		whatif_print(whatif, arguments, stdout);
	return STATUS_OK;
}

const Command whatif_command = {
	.name = "whatif",
	.arguments = "[FILE]",
	.summary = "Predict what a faster function, or more CPUs, would gain",
	.example = "  whyslow whatif\n"
		   "  whyslow whatif --speedup parse=50 --speedup flush_log=100\n"
		   "  whyslow whatif --cpus 8",
	.run = run_whatif,
};
