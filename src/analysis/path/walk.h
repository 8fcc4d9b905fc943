/*
 * The critical path: what an execution, or the whole run, was waiting for at each moment. A wait for another thread
 * of the target is replaced by that thread's own path. For the whole run, so is the time before the wait in which that
 * thread was already behind. Segments come in order, are never empty, and add up to
 * their interval exactly, whatever events were lost.
 */
#pragma once

#include "analysis/executions/executions.h"
#include "analysis/path/blame.h"

/* How a segment's stack is known. Its times and its state are always exact. */
typedef enum {
	EVIDENCE_SEEN,      /* Taken in this very wait. */
	EVIDENCE_SAMPLED,   /* From the nearest timer sample in this stretch of running. */
	EVIDENCE_ESTIMATED, /* Borrowed from a like stretch. */
} Evidence;

typedef struct {
	int64_t start_ns;
	int64_t duration_ns;
	BlameId blame;
	ThreadId thread;  /* The last in the chain, so a rival if there is one. 0 for tasks without a name. */
	ThreadId on_path; /* The thread that was in `state`. */
	uint8_t state;    /* State */
	uint8_t evidence; /* Evidence */
} Segment;

typedef void (*SegmentVisitor)(const Segment *segment, void *data);

/* One walker serves any number of paths. It is fastest when they come in order of time. */
typedef struct PathWalker PathWalker;

PathWalker *path_walker_new(const Timeline *timeline);
void path_walker_free(PathWalker *walker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PathWalker, path_walker_free)

/* Forgets which stacks could be borrowed, so that the same walks give the same segments again. */
void path_walker_rewind(PathWalker *walker);

/* From now on segments have only times and states. Their `blame` is 0 exactly if the path's own thread is in `state`.
 */
void path_walker_skip_stacks(PathWalker *walker);

/* The chains of all segments so far. They stay the walker's. */
Blames *path_blames(const PathWalker *walker);

/*
 * Visits the path of an execution, or with NULL that of the whole window. Returns how often the path's own thread left
 * its CPU. Neighbouring segments may differ only in the address of a sample.
 */
uint32_t path_walk(PathWalker *walker, const Execution *execution, SegmentVisitor visit, void *data);

/* The path of one thread for an interval. */
void path_walk_thread(PathWalker *walker, ThreadId thread, int64_t from_ns, int64_t to_ns, SegmentVisitor visit,
                      void *data);

/* Like path_walk(), but neighbours with the same threads and the same blame_context() are joined. */
void path_walk_joined(PathWalker *walker, const Execution *execution, SegmentVisitor visit, void *data);
