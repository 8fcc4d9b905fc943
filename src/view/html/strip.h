/*
 * Stretches of time in bounded room. When a strip grows past its limit, it doubles its resolution and merges the
 * neighbours that are shorter than that. Longer pieces stay exact.
 */
#pragma once

#include "timeline/timeline.h"

/* A merged piece has the description of its longest part. */
typedef struct {
	int64_t start_ns;
	int64_t duration_ns;
	int64_t running_ns;
	int64_t runnable_ns;
	int64_t longest_ns;
	uint32_t row;   /* Pieces of different rows never merge. */
	uint16_t marks; /* Those of all its parts. */
	bool merged;
	bool pinned; /* It never merges. */
	struct {
		ContextId context;
		ThreadId thread;
		WaitId wait;
		uint8_t state;
		bool estimated;
	} what;
} Piece;

typedef struct {
	GArray *pieces;
	uint32_t limit; /* It must leave room for the rows and the pinned pieces. */
	int64_t resolution_ns;
} Strip;

Strip strip_new(uint32_t limit);
void strip_clear(Strip *strip);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Strip, strip_clear)

/* Within a row, each piece must start where the last one ended. */
void strip_add(Strip *strip, Piece piece);

static inline Piece *strip_at(const Strip *strip, guint index)
{
	return &g_array_index(strip->pieces, Piece, index);
}
