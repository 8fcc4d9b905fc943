/*
 * Chains of blame. A chain starts at the thread whose path is wanted, goes through each thread that it waited for, and
 * ends at whatever took the time. Chains share their beginnings, so together they form the enhanced calling-context
 * tree, and a chain is named by its last link.
 */
#pragma once

#include "analysis/patterns/patterns.h"

typedef uint32_t BlameId; /* From 1. */

typedef struct {
	BlameId waiter;     /* The link before, or 0. Always a smaller id. */
	StackId stack;      /* STACK_NONE for a task outside the target, and for a request's own wait. */
	const char *thread; /* Its name. Threads of one name share their links. */
	WaitId wait;        /* The one that it is in, or was just woken from. */
	uint8_t state;      /* State */
	uint8_t own_state;  /* The SpanState of the chain's first thread. */
	uint8_t need;       /* The most pressing WaitPurpose of the links before. */
	uint8_t depth;      /* The number of links before. */
	/* This thread held the CPU or the disk, or is the outside task. `state` is that of the link before. */
	bool rival;
	bool skips; /* The link stands for all the waits in the middle of a very long chain. */
} Blame;

typedef struct Blames Blames;

Blames *blames_new(const Timeline *timeline);
void blames_free(Blames *blames);

const Timeline *blames_timeline(const Blames *blames);

/* One more than the largest id. */
uint32_t blames_count(const Blames *blames);

/* The pointer is valid until the next link is added. */
const Blame *blame_get(const Blames *blames, BlameId id);

/* Found on first use. They stay the Blames'. */
const Patterns *blames_patterns(Blames *blames);

/* How many requests the chains are of, or 0. Calls that each request makes once are no pattern. */
void blames_set_requests(Blames *blames, uint32_t count);
uint32_t blames_requests(const Blames *blames);

/* The name of tasks that the trace does not name. */
#define NAME_UNKNOWN UINT32_MAX

BlameId blame_add(Blames *blames, BlameId waiter, NameId name, StackId stack, State state, WaitId wait);

/*
 * The link under which the blocker of this wait belongs. That is an earlier link if the thread only queued for the same
 * thing as its waiter, so that a lock holder gets one chain, however many threads passed the lock along.
 */
BlameId blame_add_wait(Blames *blames, BlameId waiter, NameId name, const Span *blocked);

/* The frame that introduces this link: "[thread janitor]". */
char *blame_label(const Blames *blames, BlameId id);

/* For a link in which a request waits and no thread does, the frame that says how: "[unread]". Otherwise NULL. */
const char *blame_request_label(const Blames *blames, BlameId id);

/* The whole chain in timeline->contexts: "main lock [thread B] flush fsync [disk]". */
ContextId blame_context(Blames *blames, BlameId id);

/* The last link whose stack has a function of the program's own; else the last with a stack; else `id`. */
BlameId blame_culprit(const Blames *blames, BlameId id);
