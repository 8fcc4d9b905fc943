/*
 * Private to replay/. A script keeps the order in which a thread served its executions, so one that a change has made
 * quick would still wait for the arrival of those that were served before it. Its own critical path has no such waits.
 */
#pragma once

#include "analysis/replay/script.h"

typedef struct Overtaking Overtaking;

/* Takes `durations`, which are those of a replay with no change. */
Overtaking *overtaking_new(const Script *script, double *durations);
void overtaking_free(Overtaking *overtaking);

/*
 * Lowers each of `durations` to what the factors leave of that execution's path. A path ignores work that ran beside
 * it, so without `everywhere` this is done only for executions whose thread turned to another meanwhile.
 */
void overtaking_apply(const Overtaking *overtaking, const float *factors, bool everywhere, double *durations);
