/*
 * A process that is killed, or that exits, wakes its remaining threads so that they can die. Such a wake-up does not
 * mean that the thread got what it waited for, or that the waker had it.
 */
#pragma once

#include "base/units.h"
#include "timeline/timeline.h"

/* The most that it takes from such a wake-up, or from a fatal signal, to the end of a thread or of the recording. */
#define DYING_NS (50 * NS_PER_MS)

/* Returns, by ThreadId, the long wait that only the end of its process ended, or NULL. Free it with g_free(). */
const Span **endings_find(const Timeline *timeline);

/* Such a wait as it would be had nothing ended it, so that wait_target() does not name what killed the process. */
static inline Span endings_as_unended(const Span *wait)
{
	Span unended = *wait;
	unended.cause = WAKE_NEVER;
	unended.waker = 0;
	return unended;
}

/* Whether the recorded command was ended by a signal. */
bool endings_by_signal(const Timeline *timeline);
