#include "cli/commands/report.h"

#include "cli/destination.h"
#include "cli/executions_input.h"
#include "view/html/report.h"
#include "view/json/summary.h"
#include "view/text/summary.h"

static bool report(const Input *input, const char *path, char *service, OutputFile *html, FILE *out, GError **error)
{
	g_autoptr(Timeline) timeline = input_load(input, path, error);
	if (!timeline)
		return false;
	g_autofree char *arguments = input_as_arguments(input, path);
	Executions *executions = executions_find(timeline, &(ExecutionChoice){ .service = service }, error);
	if (!executions)
		return false;
	g_autofree char *choice = execution_choice_as_argument(&(ExecutionChoice){ .service = service });
	g_autoptr(Summary) summary = summary_new_for(executions, arguments, choice);
	if (html && !(html_write_report(summary, output_file_stream(html), error) && output_file_publish(html, error)))
		return false;
	if (input->json)
		json_print_answer(out, summary_json(summary));
	else
		summary_print(summary, out);
	return true;
}

bool report_print(const char *path, FILE *out, GError **error)
{
	return report(&(Input){ 0 }, path, NULL, NULL, out, error);
}

static int run_report(const Command *command, char **argv, GError **error)
{
	g_autofree char *html_path = NULL, *service = NULL;
	const GOptionEntry flags[] = {
		{ "html", 0, 0, G_OPTION_ARG_FILENAME, &html_path,
		  "Also write a page that opens in any browser, offline", "OUT" },
		{ "service", 0, 0, G_OPTION_ARG_FILENAME, &service, "Explain the requests of this listening socket",
		  "PORT|PATH" },
		{ 0 },
	};
	g_auto(Input) input = { 0 };
	if (!input_parse(&input, command, flags, 1, argv, error))
		return STATUS_FAILED;
	g_autoptr(OutputFile) html =
		html_path ? destination_open(html_path, OUTPUT_DERIVED, input.files[0], error) : NULL;
	if ((html_path && !html) || !report(&input, input.files[0], service, html, stdout, error))
		return STATUS_FAILED;
	return STATUS_OK;
}

const Command report_command = {
	.name = "report",
	.arguments = "[FILE]",
	.summary = "Say where the time went, and what to fix first",
	.example = "  whyslow report --from 2s server.trace\n  whyslow report --html report.html",
	.run = run_report,
};
