#include "analysis/compare/groups.h"

#include "analysis/executions/executions.h"
#include "base/text.h"
#include "base/units.h"

#include <math.h>

/* Ashman's D. Cutting one bell curve in two gives 2.7, and a flat distribution 3.5. */
static const double CLEAR_SEPARATION = 4;

/* The share of a difference that another mix of requests may make before the groups count as unlike. */
static const double MOST_FROM_MIX = 0.25;

/* Running sums over the sorted log durations. */
typedef struct {
	double sum, sum_of_squares;
} Prefix;

typedef struct {
	double mean, variance;
} Mode;

static Mode mode_between(const Prefix *prefixes, uint32_t from, uint32_t to)
{
	double mean = (prefixes[to].sum - prefixes[from].sum) / (to - from);
	double mean_square = (prefixes[to].sum_of_squares - prefixes[from].sum_of_squares) / (to - from);
	return (Mode){ mean, MAX(mean_square - mean * mean, 0) };
}

/* Otsu's split of the ranks from `from` on, or 0 unless it parts two clear modes whose durations have this ratio. */
static uint32_t find_gap(const Prefix *prefixes, uint32_t from, uint32_t count, double least_ratio)
{
	uint32_t best = 0;
	double best_score = 0;
	for (uint32_t split = from + 2; split < count; split++) {
		double distance = mode_between(prefixes, split, count).mean - mode_between(prefixes, from, split).mean;
		double score = distance * distance * (split - from) * (count - split);
		if (score > best_score) {
			best = split;
			best_score = score;
		}
	}
	if (!best)
		return 0;
	Mode low = mode_between(prefixes, from, best), high = mode_between(prefixes, best, count);
	double distance = high.mean - low.mean;
	bool is_clear = distance >= CLEAR_SEPARATION * sqrt((low.variance + high.variance) / 2);
	return is_clear && distance >= log(least_ratio) ? best : 0;
}

/* A small slow mode hardly weighs in the whole, so look for it among ever slower executions too. */
static uint32_t find_natural_split(const Executions *executions, const uint32_t *order, uint32_t count)
{
	g_autofree Prefix *prefixes = g_new0(Prefix, count + 1);
	for (uint32_t i = 0; i < count; i++) {
		double value = log((double)executions_at(executions, order[i])->duration_ns + 1);
		prefixes[i + 1] = (Prefix){ prefixes[i].sum + value, prefixes[i].sum_of_squares + value * value };
	}
	uint32_t split = find_gap(prefixes, 0, count, 1.25);
	if (split >= count * 0.4)
		return split;
	static const double starts[] = { 0.5, 0.9, 0.99 };
	uint32_t least_slow = MAX(3, split ? count / 50 : 0);
	for (size_t i = 0; i < G_N_ELEMENTS(starts); i++) {
		uint32_t higher = find_gap(prefixes, (uint32_t)(count * starts[i]), count, 2);
		if (higher && count - higher >= least_slow)
			return higher;
	}
	return split;
}

static void add_member(Group *group, uint32_t index)
{
	const ExecutionTrees *trees = group->trees;
	ExecutionTimes times = execution_times(trees, index);
	uint32_t weight = trees->weights[index];
	group->min_ns = group->count ? MIN(group->min_ns, times.duration_ns) : times.duration_ns;
	group->max_ns = MAX(group->max_ns, times.duration_ns);
	group->mean_ns += weight * (double)times.duration_ns;
	for (int state = 0; state < LEAF_STATE_COUNT; state++)
		group->path_ns[state] += weight * (double)times.path_ns[state];
	group->with_lost_events += trees->executions ? weight * executions_at(trees->executions, index)->lost_events
	                                             : trees->timeline->gaps->len > 0;
	group->members[group->member_count++] = index;
	group->count += weight;
}

/* Takes the trees for which `chosen` equals `wanted`, or all if it is NULL. */
static Group group_of(const ExecutionTrees *trees, const bool *chosen, bool wanted, const Filter *filter)
{
	Group group = { .trees = trees, .members = g_new(uint32_t, trees->count) };
	group.filter = filter ? g_strdup(filter_text(filter)) : NULL;
	for (uint32_t i = 0; i < trees->count; i++)
		if (trees->weights[i] && (!chosen || chosen[i] == wanted))
			add_member(&group, i);
	group.mean_ns /= MAX(group.count, 1);
	for (int state = 0; state < LEAF_STATE_COUNT; state++)
		group.path_ns[state] /= MAX(group.count, 1);
	return group;
}

static bool split_unaided(Groups *groups, const ExecutionTrees *trees, GError **error)
{
	uint32_t count = trees->count;
	if (count < MIN_EXECUTIONS_TO_SPLIT)
		return fail(
			error,
			"too few executions to compare: %u finished, and finding the groups takes at least %d. Record "
			"for longer, or look at one with 'whyslow path --id %u'.",
			count, MIN_EXECUTIONS_TO_SPLIT, executions_at(trees->executions, 0)->id);
	g_autoptr(Spread) spread = spread_new(trees->executions);
	const Kinds *kinds = trees->executions->kinds;
	const Kind *kind =
		kinds && kinds->count > 1 ? kinds_worst_tail(trees->executions, MIN_EXECUTIONS_TO_SPLIT) : NULL;
	const uint32_t *order = kind ? kind->order : spread->order;
	count = kind ? kind->count : count;
	uint32_t gap = find_natural_split(trees->executions, order, count);
	uint32_t fast_count = gap ? gap : count / 2, slow_count = gap ? count - gap : (count + 19) / 20;
	g_autofree bool *is_fast = g_new0(bool, trees->count), *is_slow = g_new0(bool, trees->count);
	for (uint32_t rank = 0; rank < count; rank++) {
		is_fast[order[rank]] = rank < fast_count;
		is_slow[order[rank]] = rank >= count - slow_count;
	}
	/* The fastest and the slowest are in their groups even if their stand-ins lie past the split. */
	is_fast[trees->stand_ins[order[0]]] = is_slow[trees->stand_ins[order[count - 1]]] = true;
	*groups = (Groups){ gap ? SPLIT_AT_GAP : SPLIT_TAIL, group_of(trees, is_fast, true, NULL),
		            group_of(trees, is_slow, true, NULL) };
	groups->fast.kind = groups->slow.kind = kind;
	return true;
}

static bool apply(const Filter *filter, const char *flag, const ExecutionTrees *trees, bool **matches, GError **error)
{
	if (!filter)
		return true;
	if (!trees->executions)
		return fail(error, "%s needs executions in both recordings; add --execution FUNCTION", flag);
	*matches = filter_apply(filter, trees, error);
	if (!*matches)
		g_prefix_error(error, "%s: ", flag);
	return *matches != NULL;
}

bool groups_form(Groups *groups, const ExecutionTrees *before, const ExecutionTrees *after, const Filter *fast,
                 const Filter *slow, GError **error)
{
	if (before == after && !fast && !slow)
		return split_unaided(groups, after, error);
	g_autofree bool *is_fast = NULL, *is_slow = NULL;
	if (!apply(fast, "--fast", before, &is_fast, error) || !apply(slow, "--slow", after, &is_slow, error))
		return false;
	if (before != after) {
		*groups = (Groups){ after->executions ? SPLIT_RECORDINGS : SPLIT_WHOLE_RUNS,
			            group_of(before, is_fast, true, fast), group_of(after, is_slow, true, slow) };
		return true;
	}

	uint32_t shared = 0;
	for (uint32_t i = 0; is_fast && is_slow && i < after->count; i++)
		shared += is_fast[i] && is_slow[i];
	if (shared)
		return fail(error, "--fast and --slow both match %s execution%s; make the filters exclude each other",
		            format_count(shared).text, plural(shared));
	*groups = (Groups){ SPLIT_BY_FILTERS, group_of(after, fast ? is_fast : is_slow, fast != NULL, fast),
		            group_of(after, slow ? is_slow : is_fast, slow != NULL, slow) };
	if (groups->fast.count && groups->slow.count)
		return true;
	return fail(error, "every execution matches '%s', so the %s group is empty; tighten the filter",
	            filter_text(fast ? fast : slow), fast ? "slow" : "fast");
}

Group group_of_kind(const ExecutionTrees *trees, const Kind *kind)
{
	g_autofree bool *chosen = g_new0(bool, trees->count);
	for (uint32_t rank = 0; rank <= percentile_rank(kind->count, 50); rank++)
		chosen[trees->stand_ins[kind->order[rank]]] = true;
	Group group = group_of(trees, chosen, true, NULL);
	group.kind = kind;
	return group;
}

void group_clear(Group *group)
{
	g_free(group->members);
	g_free(group->filter);
}

void groups_clear(Groups *groups)
{
	group_clear(&groups->fast);
	group_clear(&groups->slow);
}

typedef struct {
	double shares[2]; /* Fast, then slow. */
	int64_t usual_ns;
} Portion;

static void add_portions(GHashTable *by_name, const Group *group, int side)
{
	const Kinds *kinds = group->trees->executions->kinds;
	for (const uint32_t *member = group->members; member < group->members + group->member_count; member++) {
		const Kind *kind = &kinds->at[kinds->of[*member]];
		Portion *portion = g_hash_table_lookup(by_name, kind->name);
		if (!portion)
			g_hash_table_insert(by_name, (void *)kind->name,
			                    portion =
			                            g_memdup2(&(Portion){ .usual_ns = kind->p50_ns }, sizeof *portion));
		portion->shares[side] += (double)group->trees->weights[*member] / group->count;
	}
}

Imbalance groups_imbalance(const Groups *groups)
{
	const Executions *before = groups->fast.trees->executions, *after = groups->slow.trees->executions;
	if (!before || !after || !before->kinds || !after->kinds)
		return (Imbalance){ 0 };
	g_autoptr(GHashTable) by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
	add_portions(by_name, &groups->fast, 0);
	add_portions(by_name, &groups->slow, 1);
	Imbalance largest = { 0 };
	double from_mix_ns = 0, largest_ns = 0, delta_ns = groups->slow.mean_ns - groups->fast.mean_ns;
	GHashTableIter iterator;
	void *name = NULL, *value = NULL;
	for (g_hash_table_iter_init(&iterator, by_name); g_hash_table_iter_next(&iterator, &name, &value);) {
		const Portion *portion = value;
		double ns =
			copysign(1, delta_ns) * (portion->shares[1] - portion->shares[0]) * (double)portion->usual_ns;
		from_mix_ns += ns;
		largest = ns > largest_ns ? (Imbalance){ name, portion->shares[0], portion->shares[1] } : largest;
		largest_ns = MAX(ns, largest_ns);
	}
	return from_mix_ns > MOST_FROM_MIX * fabs(delta_ns) ? largest : (Imbalance){ 0 };
}
