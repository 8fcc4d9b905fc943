/*
 * Why one group of executions is slower than another, after TraceCompare. With two recordings, "fast" is the one
 * before and "slow" the one after, whichever is quicker.
 *
 *	g_autoptr(Executions) executions = executions_from_markers(timeline);
 *	g_autoptr(ExecutionTrees) trees = execution_trees_new(timeline, executions);
 *	g_autoptr(Comparison) comparison = compare_new(trees, trees, &(CompareOptions){ 0 }, error);
 */
#pragma once

#include "analysis/compare/groups.h"
#include "analysis/compare/statistics.h"
#include "analysis/path/path.h"

typedef struct {
	const Filter *fast; /* Or NULL. */
	const Filter *slow;
	double least_change; /* The share by which the groups' means must differ to count; 0 for the default, 5%. */
} CompareOptions;

typedef enum {
	VERDICT_NOISE,  /* Too small or too irregular. */
	VERDICT_MOVED,  /* Significant, but offset elsewhere, so that it does not explain a difference. */
	VERDICT_LIKELY, /* It makes up most of a large difference, in too few executions to rule out chance. */
	VERDICT_REAL,
} Verdict;

typedef struct {
	uint32_t index; /* Of the cause or the theme. */
	Difference difference;
	Verdict verdict; /* A cause has that of its theme. */
} Score;

typedef struct {
	Groups groups;
	Difference total;
	bool differs; /* If not, there is no real difference, and nothing is a cause. */
	double least_change;
	double least_effect_ns;
	double explained_ns;      /* By the themes that are causes. */
	const Execution *example; /* A slow one with a typical amount of the first cause, or NULL. */

	Causes *causes;     /* Their `ns` is the difference in means. */
	uint32_t *cause_of; /* By BlameId of the slow group's trees. UINT32_MAX for a chain that neither group has. */
	/* Score, by falling difference, so that what shrank or vanished comes last. */
	GArray *cause_scores;
	GArray *theme_scores;
} Comparison;

/* See groups_form(). The trees must have at least one execution each, and outlive the comparison. */
Comparison *compare_new(const ExecutionTrees *before, const ExecutionTrees *after, const CompareOptions *options,
                        GError **error);
void comparison_free(Comparison *comparison);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Comparison, comparison_free)

/* "noise", "moved", "likely" or "real". */
const char *verdict_name(Verdict verdict);

static inline bool score_is_cause(const Score *score)
{
	return score->verdict >= VERDICT_LIKELY;
}

/* A slow execution with a typical amount of a theme. NULL if that shrank, or between whole runs. */
const Execution *comparison_example(const Comparison *comparison, const Score *theme);

/* The time that a member of the slow group has in a theme. */
double comparison_time_in(const Comparison *comparison, const Score *theme, uint32_t tree);

/* By how much the slow group's mean exceeds the fast group's, as a share of the latter. */
double comparison_growth(const Comparison *comparison);

static inline bool comparison_has_two_recordings(const Comparison *comparison)
{
	return comparison->groups.split >= SPLIT_RECORDINGS;
}
