/* What a burst's work would have taken without the instrumentation. */
#pragma once

#include "trace/edges.h"

double slowdown_native_ns(const Edge *edges, size_t count, int64_t translated_ns);
