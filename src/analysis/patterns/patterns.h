/* Counts of waits, by the function that waits, and the patterns that they form. Often the number is the bug. */
#pragma once

#include "timeline/waits.h"

typedef enum {
	PATTERN_NONE,
	PATTERN_ROUND_TRIPS, /* Many short waits, each for the answer to what it has just asked. */
	PATTERN_HERD,        /* One call wakes many threads, and most of them sleep again. */
	PATTERN_POOL,        /* Many threads queue for a few others. */
	PATTERN_STARVED,     /* Threads that come later take the lock first. */
} Pattern;

/* All waits of one function in one way, on all threads. */
typedef struct {
	Pattern pattern;
	StackId stack; /* Of its longest wait. */
	WaitId wait;   /* Likewise. */
	const char *function;
	uint64_t sleeps;
	uint64_t waits; /* Sleeps that follow each other on one object count once. */
	double ns;
	uint32_t threads;
	const char *thread; /* NULL if their names differ. */

	uint32_t blockers;     /* How many threads it waited for. */
	const char *blocker;   /* Their name, or NULL if those differ. */
	StackId release_stack; /* Where most of its waits were ended, or STACK_NONE. */
	double batch;          /* How many threads one call wakes, on average. */
	double futile_share;   /* Of the waits, those after which the thread did next to nothing. */
	double queue_length;   /* How many threads wait here, on average, from its first wait to its last. */
} WaitSite;

/* The short-lived processes and threads that the threads of one name started. */
typedef struct {
	uint64_t count;
	uint64_t threads;  /* Those that are no process. */
	const char *child; /* The name of most of them. */
} Spawns;

typedef struct Patterns Patterns;

/* Covers all threads, selected or not. */
Patterns *patterns_find(const Timeline *timeline);
void patterns_free(Patterns *patterns);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Patterns, patterns_free)

/* NULL if no thread waited so. */
const WaitSite *patterns_site(const Patterns *patterns, StackId stack, WaitId wait);

/* The herd in which this stack's function waits or wakes, or else the round trips that it makes. Or NULL. */
const WaitSite *patterns_site_of_function(const Patterns *patterns, StackId stack);

/* NULL unless threads of this name started many. */
const Spawns *patterns_spawns(const Patterns *patterns, const char *thread);

typedef struct {
	uint64_t count;
	double ns;
} Sleeps;

/* How often, and for how long, threads blocked in exactly this stack. */
Sleeps patterns_sleeps_in(const Patterns *patterns, StackId stack);
