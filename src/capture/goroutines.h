/* Plants the probes that follow goroutines, in each process of the target that runs Go. Safe on any thread. */
#pragma once

#include "capture/code/address_space.h"
#include "capture/uprobes.h"

typedef struct GoroutineProbes GoroutineProbes;

/* `planter` must outlive it. */
GoroutineProbes *goroutine_probes_new(Planter *planter);

/* Removes them all. */
void goroutine_probes_free(GoroutineProbes *probes);

/* For a process that is about to run this program. Neither fails for code that is not Go. */
bool goroutine_probes_await(GoroutineProbes *probes, int32_t pid, const char *program, GError **error);
bool goroutine_probes_see_mapping(GoroutineProbes *probes, int32_t pid, const CodeRegion *region, GError **error);
