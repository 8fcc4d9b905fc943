/* What this process may do on this kernel, and the commands that would let it do more. */
#pragma once

#include "base/error.h"

/* `capability` is a CAP_ number. */
bool privileges_have(int capability);

/* Whether BPF recording can be tried. With ERROR_PERMISSION, privileges_fix() is the remedy. */
bool privileges_check_bpf(GError **error);

/* Lines with the exact commands that grant full recording. */
char *privileges_fix(void);

/* kernel.perf_event_paranoid. */
int privileges_perf_paranoia(void);
