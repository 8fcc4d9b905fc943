#include "cli/commands.h"

// clang-format off
const Command *const commands[] = {
	&record_command, &report_command, &info_command, &bottlenecks_command,
	&executions_command, &path_command, &compare_command,
#if WHYSLOW_LATENCY
	&latency_command,
#endif
	&hot_command, &whatif_command, &burst_command, &edges_command, &export_command, &import_command, &doctor_command,
	NULL,
};
// clang-format on

const Command *commands_find(const char *name)
{
	const Command *const *command = commands;
	while (*command && !g_str_equal(name, (*command)->name))
		command++;
	return *command;
}
