#include "view/json/path.h"
#include "view/text/path.h"

#include "cli/executions_input.h"

static const Execution *slowest_of(const Executions *executions)
{
	const Execution *slowest = executions_at(executions, 0);
	for (guint i = 1; i < executions->finished->len; i++)
		if (executions_at(executions, i)->duration_ns > slowest->duration_ns)
			slowest = executions_at(executions, i);
	return slowest;
}

/* With `id` 0, the slowest. */
static const Execution *choose(const Executions *executions, uint32_t id, GError **error)
{
	const Execution *execution = executions_by_id(executions, id);
	if (execution || !executions_require_some(executions, error))
		return execution;
	if (!id)
		return slowest_of(executions);
	fail(error, "no execution has the id %u%s; ids run from %u to %u, and 'whyslow executions' lists the slowest",
	     id, executions->filtered_out ? " within --from, --to and --thread" : "", executions_at(executions, 0)->id,
	     executions_at(executions, executions->finished->len - 1)->id);
	return NULL;
}

static void print_path(const Input *input, const Timeline *timeline, const Execution *execution)
{
	if (execution && execution->lost_events)
		command_warn("lost events touch this execution, so its path may be wrong");
	if (!timeline->has_wakers)
		command_warn("this trace does not say who woke whom, so the path stays on one thread");
	g_autoptr(PathOverview) overview = path_overview_new(timeline, execution);
	Screen screen = screen_for(stdout);
	if (input->json)
		path_print_json(stdout, overview);
	else
		path_print(&screen, overview);
}

static bool parse_id(const char *text, guint64 *id, GError **error)
{
	return !text || g_str_equal(text, "slowest") || g_ascii_string_to_unsigned(text, 10, 1, UINT32_MAX, id, NULL) ||
	       fail_usage(error, "--id takes an execution's number, which counts from 1, or 'slowest'; not '%s'", text);
}

static int run(const Command *command, char **argv, GError **error)
{
	g_auto(ExecutionChoice) choice = { 0 };
	g_autofree char *id_text = NULL;
	const GOptionEntry flags[] = {
		{ "id", 0, 0, G_OPTION_ARG_FILENAME, &id_text, "This execution, or 'slowest', and not the whole run",
		  "N" },
		EXECUTION_FLAGS(&choice),
		{ 0 },
	};
	g_auto(Input) input = { 0 };
	guint64 id = 0;
	if (!input_parse(&input, command, flags, 1, argv, error) || !parse_id(id_text, &id, error))
		return STATUS_FAILED;
	g_autoptr(Timeline) timeline = input_load(&input, input.files[0], error);
	if (!timeline)
		return STATUS_FAILED;
	if (!id_text && !choice.function && !choice.service) {
		print_path(&input, timeline, NULL);
		return STATUS_OK;
	}
	g_autoptr(Executions) executions = input_executions(timeline, &choice, error);
	const Execution *execution = executions ? choose(executions, id, error) : NULL;
	if (execution)
		print_path(&input, timeline, execution);
	return execution ? STATUS_OK : STATUS_FAILED;
}

const Command path_command = {
	.name = "path",
	.arguments = "[FILE]",
	.summary = "Show what one execution, or the whole run, waited for at each moment",
	.example = "  sudo whyslow record -- make -j2 && whyslow path\n"
		   "  whyslow path --id 380",
	.run = run,
};
