#include "analysis/path/trees.h"

#include "analysis/path/thresholds.h"

typedef struct {
	ExecutionTrees *trees;
	size_t leaf_count, leaf_capacity;
	size_t tree_start;
	double weight;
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
	total->ns += planter->weight * (double)segment->duration_ns;
	total->uncertain_ns += planter->weight * (double)segment->duration_ns * segment->evidence;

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

static void count_segment(G_GNUC_UNUSED const Segment *segment, void *count)
{
	++*(double *)count;
}

/* The slowest `in_full` stand for themselves, the next as many for two each, the next twice as many for four... */
static uint32_t block_size(uint32_t slower, uint32_t in_full, uint32_t count)
{
	return MIN(slower < in_full ? 1 : UINT64_C(1) << g_bit_storage(slower / in_full), count - slower);
}

static double segments_per_ns(const Executions *executions, const Spread *spread)
{
	g_autoptr(PathWalker) walker = path_walker_new(executions->timeline);
	double segments = 0, ns = 1;
	for (uint64_t i = 0; i < TRIAL_WALKS; i++) {
		const Execution *execution =
			executions_at(executions, spread->order[(2 * i + 1) * spread->count / TRIAL_WALKS / 2]);
		path_walk(walker, execution, count_segment, &segments);
		ns += (double)execution->duration_ns;
	}
	return segments / ns;
}

static double ns_to_walk(const Executions *executions, const Spread *spread, uint32_t in_full)
{
	double ns = 0;
	for (uint32_t slower = 0; slower < spread->count; slower += block_size(slower, in_full, spread->count))
		ns += (double)executions_at(executions, spread->order[spread->count - 1 - slower])->duration_ns;
	return ns;
}

typedef struct {
	uint32_t count, seen, chosen;
} Election;

static Election *election_of(const ExecutionTrees *trees, Election *elections, uint32_t index)
{
	return trees->executions->kinds ? &elections[trees->executions->kinds->of[index]] : elections;
}

/* The middle one of each kind stands for that kind. `elections` is by kind, and is left as blank as it was. */
static void choose_in_block(ExecutionTrees *trees, const uint32_t *block, uint32_t size, Election *elections)
{
	for (const uint32_t *index = block; index < block + size; index++)
		election_of(trees, elections, *index)->count++;
	for (const uint32_t *index = block; index < block + size; index++) {
		Election *election = election_of(trees, elections, *index);
		trees->weights[*index] = election->seen++ == election->count / 2 ? election->count : 0;
		election->chosen = trees->weights[*index] ? *index : election->chosen;
	}
	for (const uint32_t *index = block; index < block + size; index++) {
		Election *election = election_of(trees, elections, *index);
		trees->stand_ins[*index] = election->chosen;
		election->count = election->seen = 0;
	}
}

/* They are chosen in order of duration, which no rhythm in the program can bias. */
static void choose_stand_ins(ExecutionTrees *trees)
{
	uint32_t count = trees->count, in_full = count;
	g_autoptr(Spread) spread = spread_new(trees->executions);
	g_autofree Election *elections =
		g_new0(Election, trees->executions->kinds ? trees->executions->kinds->count : 1);
	double affordable_ns = MOST_SEGMENTS / MAX(segments_per_ns(trees->executions, spread), 1e-12);
	while (in_full / 2 >= FEWEST_WALKED_IN_FULL && ns_to_walk(trees->executions, spread, in_full) > affordable_ns)
		in_full /= in_full == count ? 8 : 2;
	for (uint32_t slower = 0, size; slower < count; slower += size) {
		size = block_size(slower, in_full, count);
		choose_in_block(trees, spread->order + count - slower - size, size, elections);
	}
}

/* `all` holds the executions, unless there is only one, or none. */
static ExecutionTrees *plant(const Timeline *timeline, const Executions *all, const Execution *executions,
                             uint32_t count)
{
	ExecutionTrees *trees = g_new0(ExecutionTrees, 1);
	g_autoptr(GArray) last_leaf = g_array_new(FALSE, TRUE, sizeof(size_t));
	Planter planter = { .trees = trees, .leaf_capacity = (size_t)count + 1, .last_leaf = last_leaf };
	trees->timeline = timeline;
	trees->walker = path_walker_new(timeline);
	trees->blames = path_blames(trees->walker);
	if (count && executions && executions->request) {
		const Traffic *traffic = executions->traffic;
		uint32_t service = traffic_request(traffic, executions->request)->service;
		blames_set_requests(trees->blames, g_array_index(traffic->services, Service, service).answered);
	}
	trees->executions = all;
	trees->count = count;
	trees->weights = g_new(uint32_t, count);
	trees->stand_ins = g_new(uint32_t, count);
	trees->leaves = g_new(Leaf, planter.leaf_capacity);
	trees->first_leaf = g_new0(size_t, count + 1);
	trees->switches = g_new0(uint32_t, count);
	trees->totals = g_array_new(FALSE, TRUE, sizeof(LeafTotal));
	for (uint32_t i = 0; i < count; i++) {
		trees->weights[i] = 1;
		trees->stand_ins[i] = i;
	}
	if (count > 8 * FEWEST_WALKED_IN_FULL)
		choose_stand_ins(trees);
	for (uint32_t i = 0; i < count; i++) {
		planter.weight = trees->weights[i];
		trees->walked += trees->weights[i] != 0;
		if (trees->weights[i])
			trees->switches[i] =
				path_walk(trees->walker, executions ? &executions[i] : NULL, add_segment, &planter);
		planter.tree_start = trees->first_leaf[i + 1] = planter.leaf_count;
	}
	g_array_set_size(trees->totals, blames_count(trees->blames));
	return trees;
}

ExecutionTrees *execution_trees_new(const Timeline *timeline, const Executions *executions)
{
	return executions
	               ? plant(timeline, executions, (Execution *)executions->finished->data, executions->finished->len)
	               : plant(timeline, NULL, NULL, 1);
}

ExecutionTrees *execution_trees_of_one(const Timeline *timeline, const Execution *execution)
{
	return plant(timeline, NULL, execution, 1);
}

void execution_trees_free(ExecutionTrees *trees)
{
	path_walker_free(trees->walker);
	g_array_unref(trees->totals);
	g_free(trees->leaves);
	g_free(trees->first_leaf);
	g_free(trees->switches);
	g_free(trees->weights);
	g_free(trees->stand_ins);
	g_free(trees);
}

ExecutionTimes execution_times(const ExecutionTrees *trees, uint32_t index)
{
	ExecutionTimes times = { .switches = trees->switches[index] };
	for (size_t i = trees->first_leaf[index]; i < trees->first_leaf[index + 1]; i++) {
		const Blame *blame = blame_get(trees->blames, trees->leaves[i].blame);
		times.duration_ns += trees->leaves[i].ns;
		times.own_ns[blame->own_state] += trees->leaves[i].ns;
		times.path_ns[blame->state] += trees->leaves[i].ns;
	}
	return times;
}
