#include "cli/calibrate.h"
#include "cli/command.h"
#include "record/readiness.h"
#include "view/text/readiness.h"

static int run(const Command *command, char **argv, GError **error)
{
	gboolean calibrate = FALSE, json = FALSE;
	const GOptionEntry flags[] = {
		{ "calibrate", 0, 0, G_OPTION_ARG_NONE, &calibrate, "Measure and store this processor's counter skid",
		  NULL },
		JSON_FLAG(&json),
		{ 0 },
	};
	g_auto(GStrv) words = command_parse(command, (const GOptionEntry *[]){ flags, NULL }, argv, error);
	if (!words || (words[0] && !fail_usage(error, "unexpected argument '%s'", words[0])))
		return STATUS_FAILED;
	if (calibrate && json) {
		fail_usage(error, "--calibrate has no JSON form");
		return STATUS_FAILED;
	}
	if (calibrate)
		return calibrate_run(stdout, error) ? STATUS_OK : STATUS_FAILED;

	g_autoptr(GArray) abilities = readiness_check();
	(json ? readiness_print_json : readiness_print)(abilities, stdout);
	return STATUS_OK;
}

const Command doctor_command = {
	.name = "doctor",
	.arguments = "",
	.summary = "Say what can be recorded here, and which command enables the rest",
	.example = "  whyslow doctor",
	.run = run,
};
