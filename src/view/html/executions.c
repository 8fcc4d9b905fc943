/* The comparison's data: executions, and their trees in the form from which the page can compare any two groups. */
#include "analysis/executions/executions.h"
#include "analysis/compare/compare.h"
#include "analysis/path/path.h"
#include "base/units.h"
#include "view/html/sections.h"
#include "view/words/chains.h"
#include "view/words/executions.h"

#include <math.h>

/* The room, and what things take of it, in leaves. */
enum {
	ROOM = 1500000,
	EXECUTION_COST = 6,
	CHAIN_COST = 3,
};

/* As in page/executions.js. */
enum {
	GROUP_FAST = 1,
	GROUP_SLOW = 2,
};

typedef struct {
	Page *page;
	const ExecutionTrees *trees;
	ChainKeys *keys;
	IdTable chain_ids, cause_ids, phrase_ids;
	Table *chains, *causes;
} Writer;

/*
 * How many executions each stands for in the page, or 0 if it is left out. If not all fit, the slowest get a quarter of
 * the room, and every so many of the others are taken in order of duration, which no rhythm in the program can bias.
 */
static uint32_t *choose_weights(const ExecutionTrees *trees, const Spread *spread)
{
	uint32_t *weights = g_new0(uint32_t, trees->count), left = 0;
	g_autofree uint32_t *walked = g_new(uint32_t, trees->count);
	for (uint32_t rank = 0; rank < trees->count; rank++)
		if (trees->weights[spread->order[rank]])
			walked[left++] = spread->order[rank];
	double leaves = (double)trees->first_leaf[trees->count];
	double leaf_cost = 1 + CHAIN_COST * MIN(blames_count(trees->blames) / MAX(leaves, 1), 1);
	double cost = leaves * leaf_cost + (double)left * EXECUTION_COST, used = 0;
	while (left && (cost <= ROOM || used < ROOM / 4.0)) {
		uint32_t index = walked[--left];
		weights[index] = trees->weights[index];
		used += (double)(trees->first_leaf[index + 1] - trees->first_leaf[index]) * leaf_cost + EXECUTION_COST;
	}
	uint32_t stride = (uint32_t)ceil((cost - used) / (ROOM * 0.75)) ?: 1;
	for (uint32_t rank = 0; rank < left; rank += stride) {
		uint32_t block = MIN(stride, left - rank);
		for (uint32_t i = 0; i < block; i++)
			weights[walked[rank + block / 2]] += trees->weights[walked[rank + i]];
	}
	return weights;
}

static uint32_t add_cause(Writer *writer, Chain chain)
{
	uint32_t next = table_row_count(writer->causes) + 1;
	uint32_t id = id_table_intern(&writer->cause_ids, chain_key(writer->keys, chain), 0, next);
	if (id == next)
		table_add(writer->causes, chain_culprit_key(writer->keys, chain),
		          page_name(writer->page, chain_location(chain)->function),
		          page_name(writer->page, chain_last(chain)->thread));
	return id - 1;
}

static uint32_t add_phrase(Writer *writer, Chain chain, uint32_t cause)
{
	uint64_t place = (uintptr_t)chain_location(chain);
	uint32_t id = id_table_find(&writer->phrase_ids, cause, place);
	if (!id) {
		g_autofree char *phrase = chain_describe(chain, NULL);
		id = page_name(writer->page, phrase) + 1;
		id_table_set(&writer->phrase_ids, cause, place, id);
	}
	return id - 1;
}

static uint32_t add_chain(Writer *writer, BlameId blame)
{
	uint32_t next = table_row_count(writer->chains) + 1, id = id_table_intern(&writer->chain_ids, blame, 0, next);
	if (id == next) {
		Chain chain = { writer->trees->blames, blame };
		const LeafTotal *total = &g_array_index(writer->trees->totals, LeafTotal, blame);
		uint32_t cause = add_cause(writer, chain);
		table_add(writer->chains, cause, page_stack(writer->page, blame_context(chain.blames, blame)),
		          add_phrase(writer, chain, cause), chain_last(chain)->state, chain_last(chain)->own_state,
		          llround(MIN(total->ns, 0x1p62)), llround(MIN(total->uncertain_ns, 0x1p62)));
	}
	return id - 1;
}

static void put_trees(Page *page, const ExecutionTrees *trees, const uint32_t *weights)
{
	Writer writer = {
		.page = page,
		.trees = trees,
		.keys = chain_keys_new(trees->timeline, NULL),
		.chains = table_new("cause stack phrase state own_state ns uncertain_ns"),
		.causes = table_new("key function thread"),
	};
	Table *leaves = table_new("chain ns"), *keys = table_new("parent name");
	for (uint32_t i = 0; i < trees->count; i++) {
		for (size_t leaf = trees->first_leaf[i]; weights[i] && leaf < trees->first_leaf[i + 1]; leaf++) {
			uint32_t chain = add_chain(&writer, trees->leaves[leaf].blame);
			table_add(leaves, chain, trees->leaves[leaf].ns);
		}
	}
	const ContextTree *key_tree = chain_keys_tree(writer.keys);
	for (ContextId key = 0; key < context_count(key_tree); key++)
		table_add(keys, context_get(key_tree, key)->parent, page_name(page, context_get(key_tree, key)->name));

	page_put_table(page, "leaves", leaves);
	page_put_table(page, "chains", writer.chains);
	page_put_table(page, "causes", writer.causes);
	page_put_table(page, "keys", keys);
	page_put(page, "sample_period_ns", json_integer(trees->timeline->sample_period_ns));
	page_end_section(page, "trees");
	chain_keys_free(writer.keys);
	id_table_clear(&writer.chain_ids);
	id_table_clear(&writer.cause_ids);
	id_table_clear(&writer.phrase_ids);
}

/* Returns the group of each execution when they are split unaided. */
static uint8_t *put_split(Page *page, const ExecutionTrees *trees)
{
	uint8_t *group_of = g_new0(uint8_t, trees->count);
	Comparison unscored = { 0 };
	const Groups *groups = &unscored.groups;
	bool formed = groups_form(&unscored.groups, trees, trees, NULL, NULL, NULL);
	for (uint32_t i = 0; i < groups->fast.member_count; i++)
		group_of[groups->fast.members[i]] = GROUP_FAST;
	for (uint32_t i = 0; i < groups->slow.member_count; i++)
		group_of[groups->slow.members[i]] = GROUP_SLOW;
	page_put(page, "split", json_take_text(formed ? comparison_split_sentence(&unscored) : NULL));
	groups_clear(&unscored.groups);
	return group_of;
}

static void put_list(Page *page, const Executions *executions, const ExecutionTrees *trees, const uint32_t *weights)
{
	g_autofree uint8_t *group_of = trees ? put_split(page, trees) : NULL;
	Table *list = table_new("+id +start duration thread tid switches faults lost leaves weight group");
	for (uint32_t i = 0; trees && i < trees->count; i++) {
		const Execution *execution = executions_at(executions, i);
		const Thread *thread = &executions->timeline->threads[execution->thread];
		if (weights[i])
			table_add(list, execution->id, execution->start_ns, execution->duration_ns,
			          page_name(page, thread->name), thread->tid, trees->switches[i],
			          execution->faults == FAULTS_UNKNOWN ? 0 : execution->faults, execution->lost_events,
			          trees->first_leaf[i + 1] - trees->first_leaf[i], weights[i], group_of[i]);
	}
	json_t *states = json_array();
	for (int state = 0; state < LEAF_STATE_COUNT; state++)
		json_array_append_new(states,
		                      json_pack("{s:s, s:s}", "name", state_name(state), "key", state_key(state)));
	g_autoptr(GPtrArray) caveats = executions_caveats(executions);
	page_put_table(page, "list", list);
	page_put(page, "count", json_integer(executions->finished->len));
	page_put(page, "definition", json_string(executions->definition));
	page_put(page, "caveats", json_texts(caveats));
	page_put(page, "states", states);
	page_end_section(page, "executions");
}

GArray *html_put_executions(Page *page, const Executions *executions)
{
	GArray *listed = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	if (!executions->finished->len) {
		put_list(page, executions, NULL, NULL);
		return listed;
	}
	g_autoptr(ExecutionTrees) trees = execution_trees_new(executions->timeline, executions);
	g_autoptr(Spread) spread = spread_new(executions);
	g_autofree uint32_t *weights = choose_weights(trees, spread);
	put_list(page, executions, trees, weights);
	put_trees(page, trees, weights);
	for (uint32_t rank = spread->count; rank-- > 0;)
		if (weights[spread->order[rank]])
			g_array_append_val(listed, spread->order[rank]);
	return listed;
}
