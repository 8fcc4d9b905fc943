#include "analysis/executions/executions.h"
#include "analysis/executions/thresholds.h"

const char *execution_name(const Execution *execution)
{
	if (!execution->request)
		return NULL;
	const Timeline *timeline = execution->traffic->timeline;
	TransferId first = traffic_request(execution->traffic, execution->request)->first;
	StringId name =
		first <= timeline->request_names->len ? g_array_index(timeline->request_names, StringId, first - 1) : 0;
	return name ? trace_string(timeline->trace, name) : NULL;
}

static int by_falling_total(const void *a, const void *b)
{
	const Kind *left = a, *right = b;
	return COMPARE(right->total_ns, left->total_ns) ?: strcmp(left->name, right->name);
}

static const char *kind_name(const Executions *executions, uint32_t index)
{
	return execution_name(executions_at(executions, index)) ?: UNNAMED_REQUESTS;
}

/* Gives each its name, count and total. */
static GArray *list_kinds(const Executions *executions)
{
	GArray *list = g_array_new(FALSE, TRUE, sizeof(Kind));
	g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
	for (uint32_t i = 0; i < executions->finished->len; i++) {
		const char *name = kind_name(executions, i);
		guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, name));
		if (!number) {
			number = g_array_append_val(list, ((Kind){ .name = name }))->len;
			g_hash_table_insert(numbers, (void *)name, GUINT_TO_POINTER(number));
		}
		g_array_index(list, Kind, number - 1).count++;
		g_array_index(list, Kind, number - 1).total_ns += (double)executions_at(executions, i)->duration_ns;
	}
	g_array_sort(list, by_falling_total);
	return list;
}

static int64_t percentile_ns(const Executions *executions, const Kind *kind, double percent)
{
	return executions_at(executions, kind->order[percentile_rank(kind->count, percent)])->duration_ns;
}

static void sort_into_kinds(Kinds *kinds, const Executions *executions)
{
	g_autoptr(Spread) spread = spread_new(executions);
	g_autoptr(GHashTable) indices = g_hash_table_new(NULL, NULL);
	g_autofree uint32_t *next = g_new(uint32_t, kinds->count);
	for (uint32_t i = 0, start = 0; i < kinds->count; start += kinds->at[i++].count) {
		g_hash_table_insert(indices, (void *)kinds->at[i].name, GUINT_TO_POINTER(i));
		kinds->at[i].order = kinds->order + (next[i] = start);
	}
	for (const uint32_t *index = spread->order; index < spread->order + spread->count; index++) {
		kinds->of[*index] = GPOINTER_TO_UINT(g_hash_table_lookup(indices, kind_name(executions, *index)));
		kinds->order[next[kinds->of[*index]]++] = *index;
	}
}

Kinds *kinds_new(const Executions *executions)
{
	uint32_t count = executions->finished->len, first_named = 0;
	while (first_named < count && !execution_name(executions_at(executions, first_named)))
		first_named++;
	if (first_named == count)
		return NULL;
	GArray *list = list_kinds(executions);
	Kinds *kinds = g_new(Kinds, 1);
	*kinds = (Kinds){ .count = list->len, .of = g_new(uint32_t, count), .order = g_new(uint32_t, count) };
	kinds->at = (Kind *)g_array_free(list, FALSE);
	sort_into_kinds(kinds, executions);
	for (Kind *kind = kinds->at; kind < kinds->at + kinds->count; kind++) {
		kind->p50_ns = percentile_ns(executions, kind, 50);
		kind->p90_ns = percentile_ns(executions, kind, 90);
		kind->p99_ns = percentile_ns(executions, kind, 99);
		kind->max_ns = percentile_ns(executions, kind, 100);
	}
	return kinds;
}

void kinds_free(Kinds *kinds)
{
	g_free(kinds->at);
	g_free(kinds->of);
	g_free(kinds->order);
	g_free(kinds);
}

static double tail_ns(const Executions *executions, const Kind *kind)
{
	double ns = 0, usual_ns = MAX(USUAL_SPREAD * (double)kind->p50_ns, (double)(kind->p50_ns + USUAL_JITTER_NS));
	for (uint32_t rank = kind->count / 2; rank < kind->count; rank++)
		ns += MAX((double)executions_at(executions, kind->order[rank])->duration_ns - usual_ns, 0);
	return ns;
}

const Kind *kinds_worst_tail(const Executions *executions, uint32_t least_count)
{
	const Kinds *kinds = executions->kinds;
	const Kind *worst = NULL;
	double worst_ns = -1;
	for (const Kind *kind = kinds->at; kind < kinds->at + kinds->count; kind++) {
		double ns = kind->count >= least_count ? tail_ns(executions, kind) : -1;
		worst = ns > worst_ns ? kind : worst;
		worst_ns = MAX(ns, worst_ns);
	}
	return worst;
}

const Kind *kinds_slowest(const Kinds *kinds, int64_t p50_ns)
{
	const Kind *slowest = kinds->at;
	for (const Kind *kind = kinds->at; kind < kinds->at + kinds->count; kind++)
		slowest = kind->p50_ns > slowest->p50_ns ? kind : slowest;
	return (double)slowest->p50_ns > USUAL_SPREAD * (double)p50_ns ? slowest : NULL;
}
