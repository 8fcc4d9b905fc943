/* The commands, in the order of the help text. */
#pragma once

#include "cli/command.h"

extern const Command record_command, report_command, info_command, bottlenecks_command, executions_command,
	path_command, compare_command, latency_command, hot_command, whatif_command, burst_command, edges_command,
	export_command, import_command, doctor_command;

/* `whyslow -- PROGRAM`, which has no name. */
extern const Command run_command;

/* Ends with NULL. */
extern const Command *const commands[];

const Command *commands_find(const char *name);
