/* Recording with what perf_event grants any user for their own processes: switches and user-mode samples. */
#pragma once

#include "capture/perf/perf_rings.h"
#include "capture/reading/batch.h"

typedef struct Unprivileged Unprivileged;

/* Finds the richest event that the kernel allows. */
Unprivileged *unprivileged_new(unsigned frequency_hz, Walker *walker, GError **error);
void unprivileged_free(Unprivileged *source);

struct perf_event_attr unprivileged_event(const Unprivileged *source);
bool unprivileged_has_stacks(const Unprivileged *source);

/* For a thread that is there at attach. */
void unprivileged_adopt(Unprivileged *source, int32_t pid, int32_t tid, int64_t time_ns, Batch *batch);

void unprivileged_translate(Unprivileged *source, PerfRecord *record, Batch *batch);
