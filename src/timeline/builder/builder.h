/*
 * Private to timeline/: replays events into spans. Any sequence of events gives sorted, gapless spans. Until
 * classify.c has run, a blocked span's `wait` is its ObjectId, and its `blocker` the holder that the recorder saw.
 */
#pragma once

#include "timeline/timeline.h"

typedef struct Builder Builder;

Builder *builder_new(Timeline *timeline);
void builder_free(Builder *builder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Builder, builder_free)

/* An EventVisitor. */
void builder_add_events(const Event *events, size_t count, void *data);
void builder_finish(Builder *builder);

/* For each wait whose stack was taken by chance, the time that it stands for, keyed by the index of its first span. */
const IdTable *builder_weighted_waits(const Builder *builder, ThreadId thread);

enum {
	TERMS_UNASKED = 0x80 /* Its connection has had the reply to all that was sent on it. */
};

/* Whether messages kept coming on a connection on which nothing was ever sent. */
bool builder_only_listens(const Builder *builder, ObjectId socket);

/* What few waits have. */
typedef struct {
	uint8_t terms;  /* WaitTerms, and TERMS_UNASKED. */
	uint8_t socket; /* SocketState */
} WaitNotes;

WaitNotes builder_wait_notes(const Builder *builder, const Thread *thread, const Span *blocked);
