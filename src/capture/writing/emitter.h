/* The thread that names frames and writes the trace, so that slow debug information or a slow disk never stalls a ring.
 */
#pragma once

#include "capture/reading/ring_reader.h"
#include "capture/writing/transcriber.h"

typedef struct Emitter Emitter;

/* Called on the emitter's thread, with the writer locked. Any may be NULL. */
typedef struct {
	EventWatcher event;
	/*
	 * Everything up to this time has left the writer. If `renews`, the hook should restart the writer, and return
	 * what carries definitions over. That happens at most once in `memory_ns`.
	 */
	TraceCopier *(*flushed)(int64_t time_ns, bool renews, void *data);
	int64_t memory_ns;
	void (*failed)(const GError *error, void *data); /* Once, when writing first fails. */
	void *data;
} EmitterHooks;

Emitter *emitter_new(TraceWriter *writer, Modules *modules, int64_t flush_interval_ns, EmitterHooks hooks);
void emitter_free(Emitter *emitter);

/* The kernel side describes each thing only once, so it has to forget whenever the writer does. */
void emitter_use_rings(Emitter *emitter, const RingMemory *rings);

/* Takes over a round's batches. Blocks while too much is queued, so that memory stays bounded and the rings count the
 * loss. */
void emitter_add_round(Emitter *emitter, GPtrArray *batches, int64_t horizon_ns);

bool emitter_is_behind(Emitter *emitter);

/* Writes all that is queued and ends the thread. */
void emitter_stop(Emitter *emitter);

/* Gives the caller the use of the TraceWriter and the FrameWriter. */
FrameWriter *emitter_lock(Emitter *emitter);
void emitter_unlock(Emitter *emitter);
