/* Private to timeline/: gives a stack to each span in which none was taken. */
#pragma once

#include "timeline/timeline.h"

void estimate_stacks(const Timeline *timeline, Thread *thread, const IdTable *weighted_waits);
