/*
 * What a burst's work would have taken without the instrumentation. Code that is slowed more gets less far in a burst,
 * and would be counted short if all bursts were weighted by their length.
 *
 * Bursts are stopped once at a random moment, to see what kind of instruction holds them up. The time of each kind,
 * over the events that cause it, gives its cost in this program on this machine.
 */
#pragma once

#include "burst/translator/code_cache.h"
#include "trace/edges.h"

/* All zeroes knows nothing. */
typedef struct {
	unsigned samples[ROLE_COUNT];
	unsigned sample_count;
	double events[ROLE_COUNT];
	double translated_ns;
} Slowdown;

/* Learns from one burst. `sample` is ROLE_NONE if the burst ended before its moment. */
void slowdown_add(Slowdown *slowdown, const Edge *edges, size_t count, int64_t translated_ns, CodeRole sample);

double slowdown_native_ns(const Slowdown *slowdown, const Edge *edges, size_t count, int64_t translated_ns);

/* The share of the bursts' time that went on the first runs of blocks. */
double slowdown_cold_share(const Slowdown *slowdown);

/* Whether a CPU could do this work in that time. */
bool slowdown_is_possible(const Edge *edges, size_t count, double native_ns);
