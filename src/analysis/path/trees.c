#include "analysis/path/trees.h"

typedef struct {
	ExecutionTrees *trees;
	size_t leaf_count, leaf_capacity;
	size_t tree_start;
	GArray *last_leaf; /* By BlameId: one more than the index of its latest leaf. */
} Planter;

static void add_segment(const Segment *segment, void *data)
{
	Planter *planter = data;
	ExecutionTrees *trees = planter->trees;
	if (segment->blame >= trees->totals->len) {
		g_array_set_size(trees->totals, segment->blame + 1);
		g_array_set_size(planter->last_leaf, segment->blame + 1);
	}
	LeafTotal *total = &g_array_index(trees->totals, LeafTotal, segment->blame);
	total->ns += (double)segment->duration_ns;
	total->uncertain_ns += (double)segment->duration_ns * segment->evidence;

	size_t *last = &g_array_index(planter->last_leaf, size_t, segment->blame);
	if (*last > planter->tree_start) {
		trees->leaves[*last - 1].ns += segment->duration_ns;
		return;
	}
	if (planter->leaf_count == planter->leaf_capacity) {
		planter->leaf_capacity *= 2;
		trees->leaves = g_renew(Leaf, trees->leaves, planter->leaf_capacity);
	}
	trees->leaves[planter->leaf_count++] = (Leaf){ segment->duration_ns, segment->blame };
	*last = planter->leaf_count;
}

static ExecutionTrees *plant(const Timeline *timeline, const Execution *executions, uint32_t count)
{
	ExecutionTrees *trees = g_new0(ExecutionTrees, 1);
	g_autoptr(GArray) last_leaf = g_array_new(FALSE, TRUE, sizeof(size_t));
	Planter planter = { .trees = trees, .leaf_capacity = (size_t)count + 1, .last_leaf = last_leaf };
	trees->timeline = timeline;
	trees->walker = path_walker_new(timeline);
	trees->blames = path_blames(trees->walker);
	trees->count = count;
	trees->leaves = g_new(Leaf, planter.leaf_capacity);
	trees->first_leaf = g_new0(size_t, count + 1);
	trees->switches = g_new0(uint32_t, count);
	trees->totals = g_array_new(FALSE, TRUE, sizeof(LeafTotal));
	for (uint32_t i = 0; i < count; i++) {
		trees->switches[i] =
			path_walk(trees->walker, executions ? &executions[i] : NULL, add_segment, &planter);
		planter.tree_start = trees->first_leaf[i + 1] = planter.leaf_count;
	}
	g_array_set_size(trees->totals, blames_count(trees->blames));
	return trees;
}

ExecutionTrees *execution_trees_new(const Timeline *timeline, const Executions *executions)
{
	if (!executions)
		return plant(timeline, NULL, 1);
	ExecutionTrees *trees = plant(timeline, (Execution *)executions->finished->data, executions->finished->len);
	trees->executions = executions;
	return trees;
}

ExecutionTrees *execution_trees_of_one(const Timeline *timeline, const Execution *execution)
{
	return plant(timeline, execution, 1);
}

void execution_trees_free(ExecutionTrees *trees)
{
	path_walker_free(trees->walker);
	g_array_unref(trees->totals);
	g_free(trees->leaves);
	g_free(trees->first_leaf);
	g_free(trees->switches);
	g_free(trees);
}

ExecutionTimes execution_times(const ExecutionTrees *trees, uint32_t index)
{
	ExecutionTimes times = { 0 };
	for (size_t i = trees->first_leaf[index]; i < trees->first_leaf[index + 1]; i++) {
		const Blame *blame = blame_get(trees->blames, trees->leaves[i].blame);
		times.duration_ns += trees->leaves[i].ns;
		times.own_ns[blame->own_state] += trees->leaves[i].ns;
		times.path_ns[blame->state] += trees->leaves[i].ns;
	}
	return times;
}
