/* Imports bytes, and reads the result back through the real reader and timeline. */
#pragma once

#include "timeline/timeline.h"

/* NULL, with `error` set, if the importer refuses. What it accepts must give a sound trace. */
Timeline *imported_timeline(const void *bytes, size_t size, bool use_local_files, GError **error);

/* Asserts that the importer refuses, with a message that holds `words`. */
void imported_assert_refused(const void *bytes, size_t size, const char *words);

/* The last thread with this id. */
const Thread *imported_thread(const Timeline *timeline, int32_t tid);

/* A thread's spans that take time, as in "running 10, blocked 5 by timer". Times are in microseconds. */
char *imported_story(const Timeline *timeline, int32_t tid);

#define assert_story(timeline, tid, expected)                                                                          \
	do {                                                                                                           \
		g_autofree char *story_ = imported_story(timeline, tid);                                               \
		g_assert_cmpstr(story_, ==, expected);                                                                 \
	} while (0)

/* Imports many seeded corruptions of the input. Each must be refused or give a sound trace. */
void imported_survive_damage(const void *bytes, size_t size, unsigned rounds);
