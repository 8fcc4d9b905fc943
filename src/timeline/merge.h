/* The slices of all threads as one sequence, in order of time. */
#pragma once

#include "timeline/slices.h"

/* A thread enters a slice. At the end of its life, that has only a `start_ns`, and no span. */
typedef struct {
	Slice slice;
	ThreadId thread;
} SliceEntry;

typedef void (*SliceVisitor)(const SliceEntry *entries, size_t count, void *data);

/* Covers every thread of the target, selected or not, in batches. */
void merge_slices(const Timeline *timeline, SliceVisitor visit, void *data);
