/*
 * What a burst's work would have taken without the instrumentation. Code that is slowed more gets less far in a burst,
 * and would be counted short if all bursts were weighted by their length.
 */
#pragma once

#include "trace/edges.h"

double slowdown_native_ns(const Edge *edges, size_t count, int64_t translated_ns);
