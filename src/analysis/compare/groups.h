/* The two groups of a comparison. */
#pragma once

#include "analysis/compare/filter.h"

enum {
	MIN_EXECUTIONS_TO_SPLIT = 5
};

typedef enum {
	SPLIT_AT_GAP,     /* At the natural gap in log duration. */
	SPLIT_TAIL,       /* The slowest 5% against the faster half. */
	SPLIT_BY_FILTERS, /* Within one recording. */
	SPLIT_RECORDINGS, /* The executions of one recording against those of another. */
	SPLIT_WHOLE_RUNS,
} Split;

typedef struct {
	const ExecutionTrees *trees;
	uint32_t *members; /* Indices of trees. */
	uint32_t member_count;
	uint32_t count;   /* Of the executions that they stand for. At least 1. */
	const Kind *kind; /* If it was drawn from one kind alone, or NULL. */
	char *filter;     /* Or NULL. */

	double mean_ns;
	int64_t min_ns;
	int64_t max_ns;
	double path_ns[LEAF_STATE_COUNT]; /* Means. */
	uint32_t with_lost_events;
} Group;

typedef struct {
	Split split;
	Group fast;
	Group slow;
} Groups;

/*
 * Either filter may be NULL. Within one recording, `before` is `after`: with one filter the other group is the rest,
 * and with none the groups are found unaided, within one kind of request. The trees must outlive the groups.
 */
bool groups_form(Groups *groups, const ExecutionTrees *before, const ExecutionTrees *after, const Filter *fast,
                 const Filter *slow, GError **error);
void groups_clear(Groups *groups);

/* The faster half of one kind. */
Group group_of_kind(const ExecutionTrees *trees, const Kind *kind);
void group_clear(Group *group);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Group, group_clear)

/* A kind of request whose share differs between the groups. */
typedef struct {
	const char *name; /* NULL if the groups hold much the same mix. */
	double fast_share, slow_share;
} Imbalance;

/* If the change of mix alone explains much of the difference in time: the kind that does the most to that. */
Imbalance groups_imbalance(const Groups *groups);
