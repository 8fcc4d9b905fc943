/* What this process may do on this kernel, and the commands that would let it do more. */
#pragma once

#include "base/error.h"

/* `capability` is a CAP_ number. */
bool privileges_have(int capability);

/* Whether BPF recording can be tried. With ERROR_PERMISSION, privileges_fix() is the remedy. */
bool privileges_check_bpf(GError **error);

/* Lines with the exact commands that grant full recording. */
char *privileges_fix(void);

/* Whether perf_event_paranoid has a level that Debian and Ubuntu add, which may shut out even CAP_PERFMON. */
bool privileges_perf_is_restricted(void);
#define PRIVILEGES_ALLOW_PERF "sudo sysctl kernel.perf_event_paranoid=2"
