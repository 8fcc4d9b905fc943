/* The executions, and their trees, from which the page can sum the time of any group. */
#include "view/words/executions.h"
#include "view/html/sections.h"
#include "view/words/chains.h"

#include <math.h>

/* The room, and what things take of it, in leaves. */
enum {
	ROOM = 1500000,
	EXECUTION_COST = 6,
	CHAIN_COST = 3,
};

/* As in page/executions/executions.js. A column holds a field of so many bits for each comparison. */
enum {
	GROUP_FAST = 1,
	GROUP_SLOW = 2,
	FIELD_BITS = 8,
};

enum {
	PERIODS = 100,
	MAX_KINDS = 200,
};

typedef struct {
	Report *report;
	const ExecutionTrees *trees;
	GPtrArray *told[MAX_COMPARISONS];
	Causes *causes;
	IdTable chain_ids;
	Table *chains;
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

/* For each comparison, the place of the chain's theme among those told, from 1. */
static uint32_t themes_of(const Writer *writer, BlameId blame)
{
	uint32_t fields = 0;
	for (int i = 0; i < MAX_COMPARISONS; i++) {
		const Comparison *comparison = writer->report->comparisons[i];
		if (!comparison || comparison->cause_of[blame] == UINT32_MAX)
			continue;
		uint32_t theme = causes_at(comparison->causes, comparison->cause_of[blame])->theme;
		for (guint place = 0; place < writer->told[i]->len; place++)
			if (((const Score *)writer->told[i]->pdata[place])->index == theme)
				fields |= (place + 1) << (FIELD_BITS * i);
	}
	return fields;
}

static uint32_t add_chain(Writer *writer, BlameId blame)
{
	uint32_t next = table_row_count(writer->chains) + 1, id = id_table_intern(&writer->chain_ids, blame, 0, next);
	if (id == next) {
		Chain chain = { writer->trees->blames, blame };
		table_add(writer->chains,
		          causes_add(writer->causes, chain, g_array_index(writer->trees->totals, LeafTotal, blame).ns),
		          page_stack(writer->report->page, blame_context(chain.blames, blame)),
		          chain_last(chain)->state, chain_last(chain)->own_state, themes_of(writer, blame));
	}
	return id - 1;
}

static void put_trees(Writer *writer, const uint32_t *weights)
{
	Page *page = writer->report->page;
	const ExecutionTrees *trees = writer->trees;
	g_autoptr(Causes) causes = writer->causes = causes_new(trees->timeline, NULL);
	writer->chains = table_new("cause stack state own_state themes");
	Table *leaves = table_new("chain ns"), *phrases = table_new("phrase function thread");
	for (uint32_t i = 0; i < trees->count; i++) {
		for (size_t leaf = trees->first_leaf[i]; weights[i] && leaf < trees->first_leaf[i + 1]; leaf++) {
			uint32_t chain = add_chain(writer, trees->leaves[leaf].blame);
			table_add(leaves, chain, trees->leaves[leaf].ns);
		}
	}
	for (guint i = 0; i < causes->causes->len; i++) {
		Chain chain = causes_at(causes, i)->example;
		g_autofree char *phrase = chain_describe(chain, NULL);
		table_add(phrases, page_name(page, phrase), page_name(page, chain_location(chain)->function),
		          page_name(page, chain_last(chain)->thread));
	}
	page_put_table(page, "leaves", leaves);
	page_put_table(page, "chains", writer->chains);
	page_put_table(page, "causes", phrases);
	page_end_section(page, "trees");
	id_table_clear(&writer->chain_ids);
}

/* By execution: its group in each comparison. */
static uint16_t *find_groups(const Report *report, uint32_t count)
{
	uint16_t *fields = g_new0(uint16_t, count);
	for (int i = 0; i < MAX_COMPARISONS; i++) {
		if (!report->comparisons[i])
			continue;
		const Group *fast = &report->comparisons[i]->groups.fast, *slow = &report->comparisons[i]->groups.slow;
		for (uint32_t member = 0; member < fast->member_count; member++)
			fields[fast->members[member]] |= GROUP_FAST << (FIELD_BITS * i);
		for (uint32_t member = 0; member < slow->member_count; member++)
			fields[slow->members[member]] |= GROUP_SLOW << (FIELD_BITS * i);
	}
	return fields;
}

static void put_list(const Report *report, const uint32_t *weights)
{
	Page *page = report->page;
	const Executions *executions = report->summary->executions;
	const ExecutionTrees *trees = report->summary->trees;
	const Kinds *kinds = executions->kinds;
	g_autofree uint16_t *groups = find_groups(report, executions->finished->len);
	Table *list = table_new("+id +start duration thread tid name switches faults lost leaves weight groups");
	for (uint32_t i = 0; trees && i < trees->count; i++) {
		const Execution *execution = executions_at(executions, i);
		const Thread *thread = &executions->timeline->threads[execution->thread];
		if (weights[i])
			table_add(list, execution->id, execution->start_ns, execution->duration_ns,
			          page_name(page, thread->name), thread->tid,
			          page_name(page, kinds ? kinds->at[kinds->of[i]].name : ""), trees->switches[i],
			          execution->faults == FAULTS_UNKNOWN ? 0 : execution->faults, execution->lost_events,
			          trees->first_leaf[i + 1] - trees->first_leaf[i], weights[i], groups[i]);
	}
	page_put_table(page, "list", list);
}

/* The executions that began in each of equal parts of the window. These are of all, and not of those in the page. */
static void put_periods(Page *page, const Executions *executions, const Spread *spread)
{
	const Timeline *timeline = executions->timeline;
	int64_t period_ns = timeline_duration_ns(timeline) / PERIODS + 1;
	struct {
		uint32_t count, seen;
		int64_t p50_ns, p99_ns, max_ns;
	} periods[PERIODS] = { 0 };
	for (int pass = 0; spread && pass < 2; pass++) {
		for (uint32_t rank = 0; rank < spread->count; rank++) {
			const Execution *execution = executions_at(executions, spread->order[rank]);
			int64_t index = (execution->start_ns - timeline->start_ns) / period_ns,
				ns = execution->duration_ns;
			typeof(*periods) *period = &periods[CLAMP(index, 0, PERIODS - 1)];
			if (!pass) {
				period->count++;
				continue;
			}
			period->p50_ns = period->seen <= percentile_rank(period->count, 50) ? ns : period->p50_ns;
			period->p99_ns = period->seen++ <= percentile_rank(period->count, 99) ? ns : period->p99_ns;
			period->max_ns = ns;
		}
	}
	Table *table = table_new("count p50 p99 max");
	for (int i = 0; i < PERIODS; i++)
		table_add(table, periods[i].count, periods[i].p50_ns, periods[i].p99_ns, periods[i].max_ns);
	page_put_table(page, "periods", table);
	page_put(page, "period_ns", json_integer(period_ns));
}

static void put_kinds(Page *page, const Kinds *kinds)
{
	Table *table = table_new("name count total p50 p90 p99 max");
	for (uint32_t i = 0; kinds && i < MIN(kinds->count, MAX_KINDS); i++) {
		const Kind *kind = &kinds->at[i];
		table_add(table, page_name(page, kind->name), kind->count, page_time(kind->total_ns), kind->p50_ns,
		          kind->p90_ns, kind->p99_ns, kind->max_ns);
	}
	page_put_table(page, "kinds", table);
	page_put(page, "kind_count", json_integer(kinds ? kinds->count : 0));
}

static void put_descriptions(Page *page, const Executions *executions, const GError *why_not_compared)
{
	json_t *states = json_array();
	for (int state = 0; state < LEAF_STATE_COUNT; state++)
		json_array_append_new(states,
		                      json_pack("{s:s, s:s}", "name", state_name(state), "key", state_key(state)));
	page_put(page, "states", states);
	g_autoptr(GPtrArray) caveats = executions_caveats(executions);
	page_put(page, "caveats", json_texts(caveats));
	page_put(page, "count", json_integer(executions->finished->len));
	page_put(page, "filtered_out", json_integer(executions->filtered_out));
	page_put(page, "definition", json_string(executions->definition));

	/* Without a definition, the reason would only say that none was asked for. */
	g_autoptr(GError) why_none = NULL;
	if (*executions->definition)
		executions_require_some(executions, &why_none);
	const GError *problem = why_none ?: why_not_compared;
	page_put(page, "problem", problem ? json_string(problem->message) : json_null());
}

void html_put_executions(Report *report, const GError *why_not_compared)
{
	Page *page = report->page;
	const Executions *executions = report->summary->executions;
	const ExecutionTrees *trees = report->summary->trees;
	g_autoptr(Spread) spread = trees ? spread_new(executions) : NULL;
	g_autofree uint32_t *weights = trees ? choose_weights(trees, spread) : NULL;
	Writer writer = { .report = report, .trees = trees };
	json_t *comparisons = json_array();
	for (int i = 0; i < MAX_COMPARISONS; i++) {
		const Comparison *comparison = report->comparisons[i];
		writer.told[i] = comparison ? html_told_themes(report, comparison) : g_ptr_array_new();
		json_array_append_new(comparisons,
		                      comparison ? html_comparison(report, comparison, writer.told[i]) : json_null());
	}
	page_put(page, "comparisons", comparisons);
	put_list(report, weights);
	put_periods(page, executions, spread);
	put_kinds(page, executions->kinds);
	put_descriptions(page, executions, why_not_compared);
	page_end_section(page, "executions");

	if (trees)
		put_trees(&writer, weights);
	for (int i = 0; i < MAX_COMPARISONS; i++)
		g_ptr_array_unref(writer.told[i]);
	for (uint32_t rank = trees ? spread->count : 0; rank-- > 0;)
		if (weights[spread->order[rank]])
			g_array_append_val(report->listed, spread->order[rank]);
}
