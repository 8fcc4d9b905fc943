/*
 * Merges weighted chains of blame at two levels. A cause joins the chains that agree in thread name, state and every
 * stack down to its culprit function. A theme joins the causes that a person would call one: the same function on like
 * threads, whoever waited for it, or many small functions under one caller.
 */
#pragma once

#include "analysis/path/blame.h"
#include "timeline/stack_traits.h"

typedef struct {
	Blames *blames;
	BlameId id;
} Chain;

typedef struct {
	double ns;
	double work_ns[WORK_COUNT]; /* What its running is. */
	Chain example;              /* The chain that adds most to `ns`. */
	uint32_t theme;
} Cause;

typedef struct {
	double ns;
	double work_ns[WORK_COUNT];
	uint32_t main_cause;   /* The one to show for it. */
	uint32_t thread_names; /* How many have a notable part in it. */
	double own_way_ns;     /* The part of `ns` whose first thread waits, or runs, just as in the main cause. */
	/* Set if this is a caller that stands for many small callees. The name is its context's. */
	const char *caller;
	bool anywhere; /* The function does not matter, as when a thread is throttled. */
} Theme;

typedef struct {
	GArray *causes; /* Cause, in order of first addition. */
	GArray *themes; /* Theme. Empty until causes_find_themes(). */
	struct CauseKeys *keys;
} Causes;

/*
 * `baseline` is NULL, or a second recording whose chains are to be matched with those of `timeline`. Matching then
 * ignores numbers in thread names, the program's own name, and the addresses of unnamed functions in rebuilt files.
 */
Causes *causes_new(const Timeline *timeline, const Timeline *baseline);
void causes_free(Causes *causes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Causes, causes_free)

/* Returns the index of the chain's cause. `ns` may be negative. */
uint32_t causes_add(Causes *causes, Chain chain, double ns);

/* Call once, after all additions. Functions with less than `small_ns` may be gathered under their caller. */
void causes_find_themes(Causes *causes, double small_ns);

/* The theme of a chain, or UINT32_MAX if no chain of its cause was added. */
uint32_t causes_theme_of(const Causes *causes, Chain chain);

/* Orders causes by their chains: a tie-break that does not depend on ids. */
int causes_compare(const Causes *causes, uint32_t a, uint32_t b);

/* The culprit function of a chain, with its line. */
const Location *chain_location(Chain chain);

static inline const Blame *chain_last(Chain chain)
{
	return blame_get(chain.blames, chain.id);
}

static inline const Blame *chain_first(Chain chain)
{
	const Blame *blame = chain_last(chain);
	while (blame->waiter)
		blame = blame_get(chain.blames, blame->waiter);
	return blame;
}

static inline const Cause *causes_at(const Causes *causes, uint32_t index)
{
	return &g_array_index(causes->causes, Cause, index);
}

static inline const Theme *causes_theme(const Causes *causes, uint32_t index)
{
	return &g_array_index(causes->themes, Theme, index);
}
