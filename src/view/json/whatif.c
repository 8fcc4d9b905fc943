#include "view/json/whatif.h"

#include "view/words/whatif.h"

#include <math.h>

static json_t *add_estimate(json_t *object, const Estimate *estimate)
{
	json_set_integer(object, "recorded_ns", llround(estimate->recorded_ns));
	json_set_integer(object, "replayed_ns", llround(estimate->replayed_ns));
	json_set_integer(object, "predicted_ns", llround(estimate->predicted_ns));
	json_set_integer(object, "low_ns", llround(estimate->low_ns));
	return json_set_integer(object, "high_ns", llround(estimate->high_ns));
}

static json_t *executions_json(const WhatIf *whatif, const Estimate *median, const Estimate *p99)
{
	if (!whatif->executions)
		return json_null();
	return json_pack("{s:I, s:o, s:o}", "count", (json_int_t)whatif->executions->finished->len, "p50",
	                 add_estimate(json_object(), median), "p99", add_estimate(json_object(), p99));
}

static json_t *function_json(const WhatIf *whatif, const FunctionGain *function)
{
	json_t *object = json_add_location(json_object(), function->location);
	json_set_integer(object, "gain_ns", llround(function->gain_ns));
	json_set_integer(object, "own_ns", llround(function->own_ns));
	json_object_set_new(add_estimate(object, &function->length), "executions",
	                    executions_json(whatif, &function->median, &function->p99));
	return object;
}

static json_t *next_json(const WhatIf *whatif)
{
	json_t *object =
		json_pack("{s:o, s:s?, s:f}", "sentence", json_take_text(whatif_next_limit(whatif)), "function",
	                  whatif->next ? whatif->next->function : NULL, "cpus_full", whatif->next_saturated);
	return json_set_integer(object, "gain_ns", llround(whatif->next_gain_ns));
}

json_t *whatif_json(const WhatIf *whatif)
{
	json_t *functions = json_array();
	for (guint i = 0; i < whatif->functions->len; i++)
		json_array_append_new(functions,
		                      function_json(whatif, &g_array_index(whatif->functions, FunctionGain, i)));
	g_autoptr(GPtrArray) caveats = whatif_caveats(whatif);
	json_t *answer = add_estimate(json_object(), &whatif->forecast.length);
	json_object_update_new(answer, json_pack("{s:I, s:I, s:o, s:s, s:o, s:o, s:o}", "recorded_cpus",
	                                         (json_int_t)whatif->recorded_cpus, "cpus",
	                                         (json_int_t)(whatif->question.cpus ?: whatif->recorded_cpus),
	                                         "executions", executions_json(whatif, &whatif->median, &whatif->p99),
	                                         "gain_of", whatif->by_tail ? "p99" : "run", "functions", functions,
	                                         "next", next_json(whatif), "caveats", json_texts(caveats)));
	return answer;
}
