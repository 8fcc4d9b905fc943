/* One perf event that follows some threads and all their descendants, with a ring on each online CPU. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

#include <linux/perf_event.h>

typedef struct {
	uint32_t type;
	uint16_t misc;
	uint16_t cpu;
	int32_t pid;
	int32_t tid;
	int64_t time_ns;
	Cursor body; /* For a sample, what follows its ids and time. */
} PerfRecord;

typedef struct PerfRings PerfRings;

/* Returns the descriptor, or -1 with errno set. */
int perf_open(const struct perf_event_attr *attr, int32_t tid, int cpu);

/* `attr` gets the settings for mappings, forks, ids and times added. All rings shrink alike from `pages`. */
PerfRings *perf_rings_new(struct perf_event_attr attr, unsigned pages, GError **error);
void perf_rings_free(PerfRings *rings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PerfRings, perf_rings_free)

/* How long the rings can safely go undrained while samples fill them. */
int64_t perf_rings_patience_ns(const PerfRings *rings);

/* A thread that has gone is no error. */
bool perf_rings_follow(PerfRings *rings, int32_t tid, bool from_exec, GError **error);

/* Visits the records up to the horizon, in order of time. */
typedef void (*PerfVisitor)(PerfRecord *record, void *data);
void perf_rings_drain(PerfRings *rings, int64_t horizon_ns, PerfVisitor visit, void *data);
