/* Private to timeline/: the steps that turn the builder's spans into the graph of waits. */
#pragma once

#include "timeline/builder/builder.h"
#include "timeline/waits.h"

typedef struct Classifier Classifier;

Classifier *classifier_new(Timeline *timeline, const Builder *builder);
void classifier_free(Classifier *classifier);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Classifier, classifier_free)

/* Learns what each object is from the stacks that were seen on it. So it comes before the others are estimated. */
void classifier_learn(Classifier *classifier, const Thread *thread);

/* Gives every blocked span its Wait and its blocker, every lock its turns, and every thread its role. */
void classifier_finish(Classifier *classifier);

/* For a span that is not classified yet. It does not look for the program's own locks. */
WaitMechanism classifier_mechanism(const Classifier *classifier, const Thread *thread, const Span *blocked);

/*
 * A process that is killed, or that exits, wakes its remaining threads so that they can die. That does not mean that
 * they got what they waited for. Returns, by ThreadId, the long wait that was ended so, or NULL.
 */
const Span **endings_find(const Timeline *timeline, const Classifier *classifier);

/* Adds the thread's Paces to the timeline, and puts their stacks in `stacks`. */
void pacing_find(Timeline *timeline, const Thread *thread, IdTable *stacks);

/* What one sleep on a lock shows of who held it. Either thread may be 0. */
typedef struct {
	const Span *span;
	ThreadId waiter;
	ThreadId holder_at_start;
	ThreadId releaser;
} LockSleep;

/* Fills in the lock's turns from all its LockSleeps. */
void holders_find_turns(Lock *lock, const GArray *sleeps);

/* Sets Span.holds_lock. */
void holders_mark_spans(Timeline *timeline);

void roles_assign(Timeline *timeline);
