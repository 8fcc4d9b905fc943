#include "runtime/runtime.h"

extern const Runtime cpython_runtime;
extern const Runtime go_runtime;
extern const Runtime node_runtime;
extern const Runtime hotspot_runtime;

/* Interpreters whose frames whyslow cannot read. */
static const Runtime unread_runtimes = {
	.signs =
		(const RuntimeSign[]){
			{ "vm_exec_core", SENSE_INTERPRETS, "Ruby" },
			{ "Perl_runops_standard", SENSE_INTERPRETS, "Perl" },
			{ "execute_ex", SENSE_INTERPRETS, "PHP" },
			{ "luaV_execute", SENSE_INTERPRETS, "Lua" },
			{ 0 },
		},
};

const Runtime *const runtimes[] = {
	&cpython_runtime, &go_runtime, &hotspot_runtime, &node_runtime, &unread_runtimes, NULL,
};
