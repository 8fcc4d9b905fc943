/* The records of a perf.data file, unpacked as they are read, so that memory does not grow with the file. */
#pragma once

#include "import/perf/record.h"

/* The record lives until the visitor returns. False ends the walk, with `error` set. */
typedef bool (*PerfVisitor)(const PerfFileRecord *record, void *data, GError **error);

typedef struct {
	uint64_t unreadable; /* Records that were skipped. */
	bool is_broken;      /* The walk ended at something that is not a whole record. */
} PerfDamage;

/*
 * In file order, including perf's own records, which are not identified. It completes the description of `file`, so it
 * comes first, and once.
 */
bool perf_stream_survey(PerfFile *file, PerfVisitor visit, void *data, PerfDamage *damage, GError **error);

/* The kernel's records, in order of time. Those without a time stay near where they are in the file. */
bool perf_stream_replay(PerfFile *file, PerfVisitor visit, void *data, GError **error);
