/* The figures by which the bottleneck analysis judges. */
#pragma once

#include "base/units.h"

/* Each moment looks at every thread, so many threads get fewer moments. */
#define MOMENT_BUDGET (1 << 19)
#define FEWEST_MOMENTS 100
#define MOST_MOMENTS 16384

/* The usual number of active threads is this percentile, which short bursts of wake-ups do not move. */
#define USUAL_PERCENTILE 95

/* A last wait is long at a third of the window, within these limits. Below the first, programs pause by chance. */
#define LEAST_SILENCE_NS (200 * NS_PER_MS)
#define ENOUGH_SILENCE_NS (5 * NS_PER_S)

/* A cycle is proof, but one that formed in the last moments may come from the order in which events were read. */
#define LEAST_DEADLOCK_NS (20 * NS_PER_MS)

/* Threads are looked at this long before the end, since a process that is killed wakes them all. */
#define BEFORE_THE_END_NS (50 * NS_PER_MS)
