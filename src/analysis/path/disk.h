/* Shares a wait for the disk among the other threads whose requests overlap it. */
#pragma once

#include "timeline/timeline.h"

typedef struct {
	ThreadId thread;
	StackId stack; /* STACK_NONE for a task outside the target. */
	int64_t ns;
} DiskRival;

typedef struct DiskIndex DiskIndex;

DiskIndex *disk_index_new(const Timeline *timeline);
void disk_index_free(DiskIndex *index);

/*
 * The DiskRivals of a part of a wait, valid until the next call. Their times add up to no more than that part; the
 * rest is the waiter's own.
 */
const GArray *disk_rivals(DiskIndex *index, ThreadId waiter, const Span *wait, int64_t from_ns, int64_t to_ns);
