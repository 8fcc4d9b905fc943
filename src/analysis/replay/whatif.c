/* Turns a question about functions into changes to replay. */
#include "analysis/replay/replay.h"

#include "analysis/replay/thresholds.h"
#include "base/text.h"
#include "timeline/ownership.h"
#include "timeline/places.h"

typedef struct {
	const Timeline *timeline;
	Replay *replay;
	const Occupation *occupations;
	guint count;
	double *factors;     /* By occupation: what the question leaves of it. */
	const char **owners; /* By occupation: the function whose own time it is, or NULL. */
	const char *removed; /* A function whose own time goes too. */
} Inquiry;

static double factor_of(const Occupation *occupation, const void *data)
{
	const Inquiry *inquiry = data;
	size_t id = occupation - inquiry->occupations;
	return inquiry->removed && inquiry->owners[id] == inquiry->removed ? 0 : inquiry->factors[id];
}

static bool check_function(const Trace *trace, const char *function, GError **error)
{
	g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
	for (guint i = 1; i < trace->locations->len; i++) {
		const char *name = g_array_index(trace->locations, Location, i).function;
		if (place_name_matches(name, function))
			return true;
		g_hash_table_add(names, (void *)name);
	}
	guint count = 0;
	g_autofree const char **list = (const char **)g_hash_table_get_keys_as_array(names, &count);
	g_autofree char *hint = text_suggest(function, list, count);
	return fail(error, "no stack holds a function named '%s'.%s", function,
	            *hint ? hint : " 'whyslow whatif' alone ranks those that took time.");
}

/* Time under two of the functions is shortened by both, and under a recursive one only once. */
static void apply_speedup(Inquiry *inquiry, const Speedup *speedup)
{
	const Trace *trace = inquiry->timeline->trace;
	g_autofree bool *in_frame = g_new0(bool, trace->frames->len), *in_stack = g_new0(bool, trace->stacks->len);
	for (FrameId id = 1; id < trace->frames->len; id++)
		for (uint16_t i = 0; i < trace_frame(trace, id)->location_count; i++)
			in_frame[id] |= place_name_matches(frame_locations(trace, trace_frame(trace, id))[i].function,
			                                   speedup->function);
	for (StackId id = 1; id < trace->stacks->len; id++)
		in_stack[id] = in_frame[trace_stack(trace, id)->frame] || in_stack[trace_stack(trace, id)->outer];
	for (guint i = 1; i < inquiry->count; i++)
		inquiry->factors[i] *= in_stack[inquiry->occupations[i].stack] ? 1 - speedup->percent / 100 : 1;
}

static int compare_gains(const void *left, const void *right)
{
	const FunctionGain *a = left, *b = right;
	return COMPARE(b->gain_ns, a->gain_ns) ?: COMPARE(b->own_ns, a->own_ns) ?: strcmp(a->location->function, b->location->function);
}

/* The functions with most of their own time left. */
static GArray *find_candidates(Inquiry *inquiry, double least_ns)
{
	GArray *all = g_array_new(FALSE, FALSE, sizeof(FunctionGain));
	g_auto(IdTable) ids = { 0 };
	for (guint i = 1; i < inquiry->count; i++) {
		const Occupation *occupation = &inquiry->occupations[i];
		if (occupation->kind == OCCUPATION_AWAITING)
			continue;
		const Trace *trace = inquiry->timeline->trace;
		StackPlace place = stack_culprit(trace, occupation->stack);
		if (trace_module(trace, stack_leaf(trace, place.stack)->module)->kind == MODULE_LABEL)
			continue;
		const Location *location = place.location;
		inquiry->owners[i] = location->function;
		uint32_t id = id_table_intern(&ids, 0, (uintptr_t)location->function, all->len + 1);
		if (id > all->len)
			g_array_append_val(all, ((FunctionGain){ .location = location }));
		g_array_index(all, FunctionGain, id - 1).own_ns += occupation->ns * inquiry->factors[i];
	}
	g_array_sort(all, compare_gains);
	guint kept = 0;
	while (kept < MIN(all->len, MOST_RANKED) && g_array_index(all, FunctionGain, kept).own_ns > least_ns)
		kept++;
	return g_array_set_size(all, kept);
}

/* A request's time can be a tiny part of a service's. */
static double least_own_ns(const WhatIf *whatif, double length_ns)
{
	return LEAST_RANKED * (whatif->by_tail ? whatif->p99.predicted_ns : length_ns);
}

static void rank_functions(WhatIf *whatif, Inquiry *inquiry)
{
	Change change = { .factor = factor_of, .data = inquiry };
	g_array_unref(whatif->functions);
	whatif->functions = find_candidates(inquiry, least_own_ns(whatif, whatif->forecast.length.replayed_ns));
	for (guint i = 0; i < whatif->functions->len; i++) {
		FunctionGain *function = &g_array_index(whatif->functions, FunctionGain, i);
		inquiry->removed = function->location->function;
		Forecast forecast = replay_forecast(inquiry->replay, &change);
		Doubts *doubts = &whatif->forecast.doubts;
		function->length = forecast.length;
		doubts->order = MAX(doubts->order, forecast.doubts.order);
		doubts->looseness = MAX(doubts->looseness, forecast.doubts.looseness);
		if (whatif->executions)
			replay_latencies(inquiry->replay, &change, &function->median, &function->p99);
		function->gain_ns = estimate_gain_ns(whatif->by_tail ? &function->p99 : &function->length);
	}
	g_array_sort(whatif->functions, compare_gains);

	const char *first =
		whatif->functions->len ? g_array_index(whatif->functions, FunctionGain, 0).location->function : NULL;
	for (guint i = 1; first && i < inquiry->count; i++)
		inquiry->factors[i] = inquiry->owners[i] != first;
	inquiry->removed = NULL;
}

static double measure_ns(const WhatIf *whatif, const Inquiry *inquiry, const Change *change)
{
	if (!whatif->by_tail)
		return replay_length_ns(inquiry->replay, change);
	Estimate median, p99;
	replay_latencies(inquiry->replay, change, &median, &p99);
	return p99.predicted_ns;
}

static void find_next_limit(WhatIf *whatif, Inquiry *inquiry, const Change *change)
{
	double before_ns = measure_ns(whatif, inquiry, change);
	whatif->next_saturated =
		whatif->ranks ? replay_forecast(inquiry->replay, change).saturated : whatif->forecast.saturated;
	g_autoptr(GArray) candidates = find_candidates(inquiry, least_own_ns(whatif, before_ns));
	double least_gain_ns = LEAST_NEXT_GAIN * (whatif->by_tail ? whatif->p99 : whatif->forecast.length).replayed_ns;
	for (guint i = 0; i < candidates->len; i++) {
		const FunctionGain *candidate = &g_array_index(candidates, FunctionGain, i);
		/* No function can give more than its own time. */
		if (candidate->own_ns <= MAX(whatif->next_gain_ns, least_gain_ns))
			break;
		inquiry->removed = candidate->location->function;
		double gain_ns = before_ns - measure_ns(whatif, inquiry, change);
		if (gain_ns > MAX(whatif->next_gain_ns, least_gain_ns)) {
			whatif->next = candidate->location;
			whatif->next_gain_ns = gain_ns;
		}
	}
}

WhatIf *whatif_new(const Timeline *timeline, const Executions *executions, const Question *question, GError **error)
{
	executions = executions && executions->finished->len ? executions : NULL;
	g_autoptr(Replay) replay = replay_new(timeline, executions, error);
	if (!replay)
		return NULL;
	const GArray *occupations = replay_occupations(replay);
	g_autofree double *factors = g_new(double, occupations->len);
	g_autofree const char **owners = g_new0(const char *, occupations->len);
	Inquiry inquiry = { timeline, replay, (const Occupation *)occupations->data, occupations->len, factors,
		            owners,   NULL };
	for (guint i = 0; i < occupations->len; i++)
		factors[i] = 1;
	for (size_t i = 0; i < question->speedup_count; i++) {
		if (!check_function(timeline->trace, question->speedups[i].function, error))
			return NULL;
		apply_speedup(&inquiry, &question->speedups[i]);
	}

	WhatIf *whatif = g_new(WhatIf, 1);
	*whatif = (WhatIf){ timeline,
		            executions,
		            *question,
		            .ranks = !question->speedup_count && !question->cpus,
		            .recorded_cpus = replay_cpus(replay),
		            .functions = g_array_new(FALSE, FALSE, sizeof(FunctionGain)),
		            .by_tail = executions && replay_is_paced(replay) };
	Change change = { factor_of, &inquiry, .cpus = question->cpus };
	const Change *asked = whatif->ranks ? &(Change){ 0 } : &change;
	whatif->forecast = replay_forecast(replay, asked);
	if (executions)
		replay_latencies(replay, asked, &whatif->median, &whatif->p99);
	if (whatif->ranks)
		rank_functions(whatif, &inquiry);
	find_next_limit(whatif, &inquiry, &change);
	return whatif;
}

void whatif_free(WhatIf *whatif)
{
	g_array_unref(whatif->functions);
	g_free(whatif);
}
