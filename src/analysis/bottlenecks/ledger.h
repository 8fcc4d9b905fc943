/* Private to bottlenecks: collects what the sweep hands out. */
#pragma once

#include "analysis/bottlenecks/bottlenecks.h"

/*
 * Fills in the result's wall times, queue and threads, and its findings and idle places, unranked and without lines.
 * Appends each Holder of each lock to `holders`.
 */
void ledger_collect(Bottlenecks *result, const Timeline *timeline, GArray *holders);
