/* The counters that `record --event` names. */
#pragma once

#include "base/error.h"
#include "capture/perf/counter.h"
#include "trace/writer.h"

/*
 * Reads a list such as "cycles,instructions" into an array of Counter. Each is tried on this process, and gets the
 * best precision that it has here.
 */
GArray *counters_parse(const char *list, unsigned frequency_hz, GError **error);

/* Stores each counter's name and precision, and this processor's skid if it has been calibrated. */
void counters_describe(const GArray *counters, TraceWriter *writer);
