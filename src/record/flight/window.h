/*
 * The last few seconds of a trace, compressed, in memory. The writer's definitions come in generations, each of which
 * begins with only what is still in use. One is dropped with its last event, so the past leaves nothing behind.
 */
#pragma once

#include "trace/copier.h"

typedef struct Window Window;

Window *window_new(int64_t length_ns);
void window_free(Window *window);

/* It stays the window's. */
TraceWriter *window_writer(const Window *window);

/* These follow a flush of the writer, in this order. A trace can begin at any segment. */
void window_advance(Window *window, int64_t time_ns);
void window_begin_segment(Window *window, int64_t time_ns);

/*
 * Between those two, and at most once in the window's length: begins a generation, in which the old ids mean nothing.
 * Returns what carries them over, which stays the window's. After a failure the old generation goes on.
 */
TraceCopier *window_renew(Window *window, GError **error);

/*
 * Writes the events, and what they use, as a whole trace. They are flushed in pieces of `piece_ns`, so that a file
 * which is cut short still has its first ones.
 */
bool window_write(const Window *window, int64_t piece_ns, int fd, GError **error);
