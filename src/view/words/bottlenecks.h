/* What `bottlenecks` says, for the terminal and the page alike. */
#pragma once

#include "analysis/bottlenecks/bottlenecks.h"

/* One entry of a ranked list. It reads as `subject` followed by `rest`. */
typedef struct {
	double ns;
	char *subject;
	char *rest;
	GPtrArray *details; /* Further lines. */
} Topic;

typedef struct {
	const char *heading;
	bool of_wall_time;    /* Otherwise the times are thread time, and no share of the window. */
	GArray *topics;       /* Topic. Those too small to matter are left out, so there may be none. */
	const char *if_empty; /* What to say then, or NULL. */
} Section;

/* Section, in the order of telling. */
GArray *bottlenecks_sections(const Bottlenecks *bottlenecks);

/* The caller frees each of these strings. */
char *bottlenecks_headline(const Bottlenecks *bottlenecks);

/* "the mutex table_lock", and to follow that ": 4 threads, 1,200 waits, 3.1 ms of CPU time". */
char *lock_title(const Timeline *timeline, const ContendedLock *lock);
char *lock_totals(const Timeline *timeline, const ContendedLock *lock);

/* "taken in lookup (db.c:12): 1,200 waits, 412 ms" */
char *lock_site_phrase(const Timeline *timeline, const Site *site);

/* "held in compact_log (log.c:88) by thread janitor: 93% of the blocked time" */
char *lock_holder_phrase(const Timeline *timeline, const ContendedLock *lock, const Holder *holder);

/* "main > serve > lookup > read": from the program's own code to its call into the system. NULL for a single frame. */
char *stack_outline(const ContextTree *tree, ContextId context);
