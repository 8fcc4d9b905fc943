/* Private to replay/: the moments in a thread's life at which it matters to another, or another to it. */
#pragma once

#include "analysis/replay/script.h"

/* At equal times they are taken in this order. */
typedef enum {
	CUE_END,      /* Of the execution `id`. */
	CUE_LET_GO,   /* Of the lock `id`. */
	CUE_GATHER,   /* It is the last at a barrier, and needs the signal `id` from one who came before. */
	CUE_JOIN,     /* It needs the signal `id` from a child that has ended. */
	CUE_MAY_JOIN, /* The same, at the earliest moment at which it may have. */
	CUE_SIGNAL,
	CUE_HOLD,
	CUE_BEGIN,
} CueKind;

typedef struct {
	int64_t time_ns;
	uint32_t id;
	uint32_t kind;
} Cue;

typedef struct {
	GArray **by_thread;      /* Cue, sorted. NULL for a thread that has none. */
	uint32_t *first_signals; /* By thread. Its birth, and then each span that awaits a signal, has the next. */
	uint32_t signal_count;
} Cues;

/* Also says in the script's parts which threads serve, loop and tick. */
Cues cues_find(Script *script);
void cues_clear(Cues *cues, const Timeline *timeline);

/* Whether a blocked span lasts until another thread reaches the point at which it ended the wait. */
bool span_awaits_signal(const Script *script, const Span *blocked);

/* Whether it is a join so short that the other thread may just have been told to leave its loop. */
bool span_stops_loop(const Script *script, const Span *blocked);

/* Whether a thread begins when its creator reaches the point at which it did. */
bool thread_awaits_birth(const Timeline *timeline, const Thread *thread);

/* Only a lock with one known holder at a time can be given out anew. */
static inline bool lock_is_resource(const Timeline *timeline, LockId id)
{
	return id && !lock_holder_is_inferred(timeline_lock(timeline, id));
}
