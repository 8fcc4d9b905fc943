/* The enhanced calling-context tree of each execution, stored as its leaves: a chain of blame and its self time. */
#pragma once

#include "analysis/path/walk.h"

typedef struct __attribute__((packed, aligned(4))) {
	int64_t ns;
	BlameId blame;
} Leaf;

/* For each chain, over all trees. */
typedef struct {
	double ns;
	/* The same, with sampled time counted once, estimated time twice and time that was seen not at all. */
	double uncertain_ns;
} LeafTotal;

typedef struct {
	const Timeline *timeline;
	const Executions *executions; /* NULL if the one tree is that of the whole run. */
	PathWalker *walker;
	Blames *blames;
	uint32_t count; /* Tree i is that of executions_at(i). */

	/* Tree i has each of its chains once, in the leaves from first_leaf[i] up to first_leaf[i + 1]. */
	Leaf *leaves;
	size_t *first_leaf;
	uint32_t *switches;
	/* With too many executions, some stand for their neighbours in duration, whose own trees are empty. */
	uint32_t *weights;   /* How many each stands for. */
	uint32_t *stand_ins; /* Who stands for each. */
	uint32_t walked;
	GArray *totals; /* LeafTotal, by BlameId. */
} ExecutionTrees;

/* `executions` may be NULL. It must outlive the trees. */
ExecutionTrees *execution_trees_new(const Timeline *timeline, const Executions *executions);
void execution_trees_free(ExecutionTrees *trees);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ExecutionTrees, execution_trees_free)

/* The tree of one execution alone, which may be unfinished, or with NULL of the whole run. */
ExecutionTrees *execution_trees_of_one(const Timeline *timeline, const Execution *execution);

typedef struct {
	int64_t duration_ns;
	int64_t own_ns[SPAN_STATE_COUNT];  /* The states of its own thread. */
	int64_t path_ns[LEAF_STATE_COUNT]; /* The states along its critical path. */
	uint32_t switches;                 /* How often its own thread left the CPU. */
} ExecutionTimes;

ExecutionTimes execution_times(const ExecutionTrees *trees, uint32_t index);
