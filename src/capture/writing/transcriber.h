/* Merges a round's batches by time, and writes them as the events, threads and stacks of a trace. */
#pragma once

#include "capture/code/frames.h"
#include "capture/reading/batch.h"

typedef struct Transcriber Transcriber;

/* Sees each event as it is written. */
typedef void (*EventWatcher)(const Event *event, void *data);

Transcriber *transcriber_new(TraceWriter *writer, FrameWriter *frames, EventWatcher watcher, void *data);
void transcriber_free(Transcriber *transcriber);

void transcriber_write_round(Transcriber *transcriber, const GPtrArray *batches);

/* Records that the recording reached this time. Does nothing before the target has appeared. */
void transcriber_write_clock(Transcriber *transcriber, int64_t time_ns, int64_t stolen_ns);

/*
 * For a writer that has been restarted. Carries over the living threads, and the threads and objects that were
 * described since the last renewal or that `copier` has copied already. Forgets the rest.
 */
void transcriber_renew(Transcriber *transcriber, TraceCopier *copier);

/* Whether very many threads and objects have come since the last renewal. */
bool transcriber_is_crowded(const Transcriber *transcriber);
