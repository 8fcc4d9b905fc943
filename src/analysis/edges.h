/* Which way branches go, how long loops run and where calls lead. */
#pragma once

#include "timeline/timeline.h"
#include "trace/edges.h"

/* The counts of the timeline's window and selected threads. */
EdgeSet *edges_of_timeline(const Timeline *timeline, GError **error);
