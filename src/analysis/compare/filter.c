#include "analysis/compare/filter.h"

#include "analysis/executions/executions.h"
#include "base/text.h"
#include "base/units.h"
#include "timeline/places.h"

#include <math.h>
#include <stdlib.h>

#define UNDER "under:"
#define NOT "not("
#define ON_PATH "path."

enum {
	MAX_FILTER_SIZE = 1024
};

typedef enum {
	METRIC_ID,
	METRIC_TID,
	METRIC_SWITCHES,
	METRIC_FAULTS,
	METRIC_THREAD,
	METRIC_NAME,
	METRIC_DURATION, /* This and those below are times. */
	METRIC_START,
	METRIC_OWN_STATE,
	METRIC_PATH_STATE = METRIC_OWN_STATE + SPAN_STATE_COUNT,
	METRIC_UNDER = METRIC_PATH_STATE + LEAF_STATE_COUNT,
} Metric;

typedef struct {
	char *metric_name;
	Metric metric;
	const char *word; /* The function, or a pattern for a name. */
	bool below, equal, above;
	bool is_percentile;
	double value;
	char *value_text;
} Condition;

struct Filter {
	char *text;
	GPtrArray *exclusions; /* Filter */
	GArray *conditions;
};

static const char *name_of(Metric metric)
{
	static const char *const names[] = { "id", "tid", "switches", "faults", "thread", "name", "duration", "start" };
	if (metric >= METRIC_PATH_STATE)
		return state_key(metric - METRIC_PATH_STATE);
	return metric >= METRIC_OWN_STATE ? span_state_name(metric - METRIC_OWN_STATE) : names[metric];
}

static bool parse_metric(Condition *condition, GError **error)
{
	const char *name = condition->metric_name, *names[METRIC_UNDER + 1] = { 0 };
	if (g_str_has_prefix(name, UNDER) && name[strlen(UNDER)]) {
		condition->metric = METRIC_UNDER;
		condition->word = name + strlen(UNDER);
		return true;
	}
	bool on_path = g_str_has_prefix(name, ON_PATH);
	for (Metric metric = 0; metric < METRIC_UNDER; metric++) {
		names[metric] = name_of(metric);
		condition->metric = metric;
		if (on_path ? metric >= METRIC_PATH_STATE && g_str_equal(name + strlen(ON_PATH), names[metric])
		            : g_str_equal(name, names[metric]))
			return true;
	}
	g_autofree char *hint = text_suggest(name, names, METRIC_UNDER);
	return fail_usage(
		error,
		"'%s' is not a metric.%s\nThe metrics are duration, start, id, tid, thread, name, switches, faults, "
		"running, runnable, blocked, throttled, timer, disk, page_fault, network, outside_task, unknown, "
		"path.running, path.runnable and under:FUNCTION.",
		name, hint);
}

static bool parse_value(Condition *condition, GError **error)
{
	const char *text = condition->value_text;
	if (condition->metric == METRIC_THREAD || condition->metric == METRIC_NAME) {
		condition->word = text;
		condition->value = 1;
		return condition->below == condition->above ||
		       fail_usage(error, "a %sname takes = or != only",
		                  condition->metric == METRIC_THREAD ? "thread's " : "");
	}
	condition->is_percentile = text[0] == 'p';
	if (condition->metric >= METRIC_DURATION && !condition->is_percentile) {
		int64_t ns = 0;
		bool parsed = parse_time(text, 0, &ns, error);
		condition->value = (double)ns;
		return parsed;
	}
	char *rest = NULL;
	text += condition->is_percentile;
	condition->value = g_ascii_strtod(text, &rest);
	if (rest != text && !*rest && condition->value >= 0 &&
	    condition->value <= (condition->is_percentile ? 100 : 0x1p53))
		return true;
	return fail_usage(error, "'%s' is not %s", condition->value_text,
	                  condition->is_percentile ? "a percentile; write it like p50 or p99.9" : "a count");
}

static bool parse_condition(const char *text, Condition *condition, GError **error)
{
	/* SQL has comparisons of its own, and so have the names of C++. */
	bool is_name = g_regex_match_simple("^name\\s*!?=", text, 0, 0);
	g_auto(GStrv) parts = g_regex_split_simple(is_name ? "(?<=^name)\\s*(==|!=|=)\\s*(?=\\S)"
	                                                   : "\\s*(<=|>=|==|!=|<|>|=)\\s*(?=[^<>=\\s][^<>=]*$)",
	                                           text, 0, 0);
	if (g_strv_length(parts) != 3)
		return fail_usage(
			error,
			"'%s' is not a filter. Write a metric, a comparison and a value, like 'duration>10ms', "
			"'disk>0' or 'under:parse>=p90', and join several with commas.",
			text);
	bool is_unequal = parts[1][0] == '!';
	condition->metric_name = g_strdup(*parts[0] ? parts[0] : "duration");
	condition->below = is_unequal || parts[1][0] == '<';
	condition->above = is_unequal || parts[1][0] == '>';
	condition->equal = !is_unequal && strchr(parts[1], '=');
	condition->value_text = g_strdup(parts[2]);
	return parse_metric(condition, error) && parse_value(condition, error);
}

static void clear_condition(void *condition)
{
	g_free(((Condition *)condition)->metric_name);
	g_free(((Condition *)condition)->value_text);
}

/* Takes each "not(FILTER)" with which the text begins, and returns the rest. */
static const char *parse_exclusions(Filter *filter, const char *text, GError **error)
{
	while (g_str_has_prefix(text, NOT)) {
		const char *inner = text + strlen(NOT), *end = inner;
		for (int depth = 1; *end && (depth += (*end == '(') - (*end == ')'));)
			end++;
		if (!*end) {
			fail_usage(error, "'%s' lacks a closing bracket", text);
			return NULL;
		}
		g_autofree char *inner_text = g_strndup(inner, end - inner);
		Filter *exclusion = filter_parse(inner_text, error);
		if (!exclusion)
			return NULL;
		g_ptr_array_add(filter->exclusions, exclusion);
		text = end + 1 + strspn(end + 1, " ,&");
		text += g_str_has_prefix(text, "and ") ? strlen("and ") : 0;
	}
	return text;
}

Filter *filter_parse(const char *text, GError **error)
{
	if (strlen(text) > MAX_FILTER_SIZE) {
		fail_usage(error, "the filter passes the limit of %d bytes", MAX_FILTER_SIZE);
		return NULL;
	}
	g_autoptr(Filter) filter = g_new0(Filter, 1);
	filter->text = g_strstrip(text_clean(text, -1));
	filter->conditions = g_array_new(FALSE, TRUE, sizeof(Condition));
	g_array_set_clear_func(filter->conditions, clear_condition);
	filter->exclusions = g_ptr_array_new_with_free_func((GDestroyNotify)filter_free);
	const char *rest = parse_exclusions(filter, filter->text, error);
	if (!rest)
		return NULL;
	/* C++ names hold commas too, so one parts conditions only before another's beginning. */
	g_auto(GStrv) parts = g_regex_split_simple("\\s*(?:,|&&|\\sand\\s)\\s*(?=" UNDER "|(?:name|thread)!?="
	                                           "|[a-z_.]*\\s*[<>=!]+[^<>=,()?]+(?:,|&&|\\sand\\s|$))",
	                                           rest, 0, 0);
	guint count = g_strv_length(parts);
	g_array_set_size(filter->conditions, MAX(count, !filter->exclusions->len));
	for (guint i = 0; i < filter->conditions->len; i++)
		if (!parse_condition(count ? parts[i] : "", &g_array_index(filter->conditions, Condition, i), error))
			return NULL;
	return g_steal_pointer(&filter);
}

void filter_free(Filter *filter)
{
	g_ptr_array_unref(filter->exclusions);
	g_array_unref(filter->conditions);
	g_free(filter->text);
	g_free(filter);
}

const char *filter_text(const Filter *filter)
{
	return filter->text;
}

/* For each chain, whether the function is on any of its stacks. */
static bool *find_chains_under(const ExecutionTrees *trees, const char *function, GError **error)
{
	const Timeline *timeline = trees->timeline;
	uint32_t count = blames_count(trees->blames);
	g_autofree bool *under = g_new0(bool, count);
	g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
	bool found = false;
	for (BlameId id = 1; id < count; id++) {
		const Blame *blame = blame_get(trees->blames, id);
		under[id] = under[blame->waiter];
		for (ContextId at = timeline_context(timeline, blame->stack); at && !under[id];) {
			const Context *context = context_get(timeline->contexts, at);
			found |= under[id] = place_name_matches(context->name, function);
			if (!found)
				g_hash_table_add(names, (void *)context->name);
			at = context->parent;
		}
	}
	if (found)
		return g_steal_pointer(&under);
	guint name_count = 0;
	g_autofree void **list = g_hash_table_get_keys_as_array(names, &name_count);
	g_autofree char *hint = text_suggest(function, (const char *const *)list, name_count);
	fail(error, "no execution spends time under a function named '%s'.%s", function, hint);
	return NULL;
}

static double measure(const Condition *condition, const ExecutionTrees *trees, uint32_t index, const bool *under)
{
	const Execution *execution = executions_at(trees->executions, index);
	const Thread *thread = &trees->timeline->threads[execution->thread];
	switch (condition->metric) {
	case METRIC_ID:
		return execution->id;
	case METRIC_TID:
		return thread->tid;
	case METRIC_SWITCHES:
		return trees->switches[index];
	case METRIC_FAULTS:
		return execution->faults == FAULTS_UNKNOWN ? 0 : execution->faults;
	case METRIC_THREAD:
		return g_pattern_match_simple(condition->word, thread->name);
	case METRIC_NAME:
		return g_pattern_match_simple(condition->word, execution_name(execution) ?: UNNAMED_REQUESTS);
	case METRIC_DURATION:
		return (double)execution->duration_ns;
	case METRIC_START:
		return (double)execution->start_ns;
	case METRIC_UNDER: {
		int64_t ns = 0;
		for (size_t i = trees->first_leaf[index]; i < trees->first_leaf[index + 1]; i++)
			ns += under[trees->leaves[i].blame] ? trees->leaves[i].ns : 0;
		return (double)ns;
	}
	default: {
		ExecutionTimes times = execution_times(trees, index);
		return (double)(condition->metric >= METRIC_PATH_STATE
		                        ? times.path_ns[condition->metric - METRIC_PATH_STATE]
		                        : times.own_ns[condition->metric - METRIC_OWN_STATE]);
	}
	}
}

static int compare_values(const void *a, const void *b)
{
	return COMPARE(*(const double *)a, *(const double *)b);
}

static double percentile_of(const double *values, uint32_t count, double percent)
{
	g_autofree double *sorted = g_memdup2(values, count * sizeof *values);
	qsort(sorted, count, sizeof *sorted, compare_values);
	return sorted[percentile_rank(count, percent)];
}

/* By kind of request, as a percentile is that of an execution's own kind. Without kinds there is one. */
static double *find_limits(const Condition *condition, const Kinds *kinds, const double *values, uint32_t count)
{
	double *limits = g_new(double, kinds ? kinds->count : 1);
	if (!kinds) {
		*limits = condition->is_percentile ? percentile_of(values, count, condition->value) : condition->value;
		return limits;
	}
	g_autofree double *own = g_new(double, count);
	for (uint32_t i = 0; i < kinds->count; i++) {
		const Kind *kind = &kinds->at[i];
		for (uint32_t rank = 0; rank < kind->count; rank++)
			own[rank] = values[kind->order[rank]];
		limits[i] =
			condition->is_percentile ? percentile_of(own, kind->count, condition->value) : condition->value;
	}
	return limits;
}

static bool fail_empty(const Filter *filter, const Condition *condition, const double *values, uint32_t count,
                       GError **error)
{
	if (condition->metric == METRIC_THREAD)
		return fail(error, "no execution matches '%s'; 'whyslow executions' shows their threads", filter->text);
	if (condition->metric == METRIC_NAME)
		return fail(error, "no request matches '%s'; 'whyslow executions' lists their names", filter->text);
	ShortText ends[2];
	for (int i = 0; i < 2; i++) {
		int64_t value = llround(percentile_of(values, count, 100 * i));
		ends[i] = condition->metric >= METRIC_DURATION ? format_time(value) : format_count(value);
	}
	return fail(error,
	            "no execution matches '%s', so the group is empty; %s runs from %s to %s. Loosen the filter.",
	            filter->text, condition->metric_name, ends[0].text, ends[1].text);
}

static bool *apply_exclusions(const Filter *filter, const ExecutionTrees *trees, GError **error)
{
	g_autofree bool *left = memset(g_new(bool, trees->count), true, trees->count);
	for (guint step = 0; step < filter->exclusions->len; step++) {
		g_autofree bool *excluded = filter_apply(filter->exclusions->pdata[step], trees, error);
		if (!excluded)
			return NULL;
		for (uint32_t i = 0; i < trees->count; i++)
			left[i] &= !excluded[i];
	}
	if (memchr(left, true, trees->count))
		return g_steal_pointer(&left);
	fail(error, "no execution matches '%s', so the group is empty. Loosen the filter.", filter->text);
	return NULL;
}

bool *filter_apply(const Filter *filter, const ExecutionTrees *trees, GError **error)
{
	g_autofree bool *matches = apply_exclusions(filter, trees, error);
	if (!matches)
		return NULL;
	g_autofree double *values = g_new(double, trees->count);
	const Kinds *kinds = trees->executions->kinds;
	for (guint step = 0; step < filter->conditions->len; step++) {
		const Condition *condition = &g_array_index(filter->conditions, Condition, step);
		if (condition->metric == METRIC_NAME && !kinds) {
			fail(error, "these executions have no names. A service's requests get them from 'record "
			            "--request-names'");
			return NULL;
		}
		g_autofree bool *under = NULL;
		if (condition->metric == METRIC_UNDER) {
			under = find_chains_under(trees, condition->word, error);
			if (!under)
				return NULL;
		}
		for (uint32_t i = 0; i < trees->count; i++)
			values[i] = measure(condition, trees, trees->stand_ins[i], under);

		g_autofree double *limits = find_limits(condition, kinds, values, trees->count);
		bool any = false;
		for (uint32_t i = 0; i < trees->count; i++) {
			double limit = limits[kinds ? kinds->of[i] : 0];
			bool holds = values[i] < limit   ? condition->below
			             : values[i] > limit ? condition->above
			                                 : condition->equal;
			any |= matches[i] = holds && matches[i];
		}
		if (!any) {
			fail_empty(filter, condition, values, trees->count, error);
			return NULL;
		}
	}
	return g_steal_pointer(&matches);
}
