/* The calls of one function, and how far inferred calls can be trusted. */
#include "analysis/calls/inference.h"

#include "analysis/calls/inference_observations.h"
#include "analysis/calls/thresholds.h"
#include "base/text.h"
#include "base/units.h"
#include "timeline/places.h"

#include <string.h>

enum {
	MAX_NAMES_LISTED = 8
};

typedef enum {
	ROLE_OUTSIDE,
	ROLE_OUTERMOST,
	ROLE_INSIDE,
} Role;

typedef struct {
	const ContextTree *tree;
	const char *function;
	GArray *roles; /* uint8_t Role, by context. */
	GArray *calls;
} Search;

bool inference_check_stacks(const Timeline *timeline, GError **error)
{
	unsigned count = 0, bare = 0;
	for (ThreadId id = 1; id < timeline->thread_count && count < MIN_STACKS; id++) {
		if (!timeline->threads[id].selected)
			continue;
		Observations observations = observations_of(&timeline->threads[id]);
		for (Observation observation; count < MIN_STACKS && observations_next(&observations, &observation);) {
			StackId root = trace_stack(timeline->trace, observation.stack)->root;
			bool shows_callers = root >= STACK_FIRST_FREE || root == STACK_TRUNCATED;
			count += observation.kind != OBSERVED_NONE && observation.stack >= STACK_FIRST_FREE &&
			         shows_callers;
			bare += observation.kind != OBSERVED_NONE && root == STACK_MISSING;
		}
	}
	if (count >= MIN_STACKS)
		return true;
	if (!timeline->has_stacks || bare > count)
		return fail(error, "this trace has no call stacks, and calls are inferred from stacks; "
		                   "'whyslow record' takes them");
	return fail(error,
	            "too few stacks to infer calls from: %u in %s, and it takes at least %d. Record for longer, sample "
	            "more often with 'record -F', or add 'record --syscalls'",
	            count, format_time(timeline_duration_ns(timeline)).text, MIN_STACKS);
}

CallDoubt inference_doubt(const CallEvidence *evidence, bool callers_merge)
{
	if (100 * evidence->glimpsed > MAX_SEEN_ONCE_PERCENT * evidence->calls ||
	    100 * evidence->thinned > MAX_AFTER_THINNING_PERCENT * evidence->calls)
		return DOUBT_SHORT;
	if ((evidence->barely_apart > 1 && 100 * evidence->barely_apart > MAX_SEEN_ONCE_PERCENT * evidence->calls) ||
	    call_evidence_is_of_batches(evidence))
		return DOUBT_MERGED;
	/* Where calls can follow each other directly, it takes visible pauses to show that they do not. */
	bool may_follow = callers_merge || 2 * evidence->may_follow > evidence->calls;
	bool pauses_show =
		evidence->recurring >= MIN_PAUSES && 100 * evidence->recurring >= MIN_PAUSED_PERCENT * evidence->calls;
	return may_follow && !pauses_show ? DOUBT_MERGED : DOUBT_NONE;
}

/* The length of the scope that precedes the function in the name, or 0 if the name does not end in it. */
static size_t scope_length(const char *name, const char *function)
{
	int nesting = 0;
	for (const char *at = name; *at; at++) {
		nesting += !!strchr("(<[", *at) - !!strchr(")>]", *at);
		if (!nesting && at[0] == ':' && at[1] == ':' && place_name_matches(at + 2, function))
			return at + 2 - name;
	}
	return 0;
}

const char *inference_qualify_function(const Trace *trace, const char *function, GError **error)
{
	g_autoptr(GHashTable) found = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	for (guint i = 0; i < trace->locations->len; i++) {
		const char *name = g_array_index(trace->locations, Location, i).function;
		if (!strstr(name, function))
			continue;
		if (place_name_matches(name, function))
			return g_intern_string(function);
		size_t length = scope_length(name, function);
		if (length)
			g_hash_table_add(found, g_strndup(name, length + strlen(function)));
	}
	g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(found), (GCompareFunc)strcmp);
	if (!names || !names->next)
		return g_intern_string(names ? names->data : function);
	g_autoptr(GString) list = g_string_new(NULL);
	const GList *name = names;
	for (int i = 0; name && i < MAX_NAMES_LISTED; i++, name = name->next)
		g_string_append_printf(list, "\n  %s", (const char *)name->data);
	fail(error, "'%s' could mean %u functions; give one in full:%s%s", function, g_hash_table_size(found),
	     list->str, name ? "\n  ..." : "");
	return NULL;
}

bool inference_check_function(const ContextTree *tree, const char *function, GError **error)
{
	g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
	for (ContextId id = 1; id < context_count(tree); id++) {
		const char *name = context_get(tree, id)->name;
		if (place_name_matches(name, function))
			return true;
		g_hash_table_add(names, (void *)name);
	}
	guint count = 0;
	g_autofree const char **list = (const char **)g_hash_table_get_keys_as_array(names, &count);
	g_autofree char *hint = text_suggest(function, list, count);
	return fail(error, "no stack holds a function named '%s'.%s", function,
	            *hint ? hint : " 'whyslow latency' lists those that took time.");
}

char *inference_record_command(const Timeline *timeline, const char *function)
{
	g_autofree char *word = text_shell_word(function);
	const char *pid = trace_property(timeline->trace, PROPERTY_ATTACHED);
	const char *command = trace_property(timeline->trace, PROPERTY_COMMAND);
	return g_strdup_printf("whyslow record --execution %s %s %s", word, pid ? "-p" : "--",
	                       pid       ? pid
	                       : command ? command
	                                 : "PROGRAM");
}

static void keep_if_outermost(const InferredCall *call, void *data)
{
	Search *search = data;
	for (ContextId id = search->roles->len; id <= call->context; id++) {
		const Context *context = context_get(search->tree, id);
		uint8_t role = ROLE_INSIDE;
		if (!id || g_array_index(search->roles, uint8_t, context->parent) == ROLE_OUTSIDE)
			role = place_name_matches(context->name, search->function) ? ROLE_OUTERMOST : ROLE_OUTSIDE;
		g_array_append_val(search->roles, role);
	}
	if (g_array_index(search->roles, uint8_t, call->context) == ROLE_OUTERMOST)
		g_array_append_val(search->calls, *call);
}

static int compare_starts(const void *left, const void *right)
{
	const InferredCall *a = left, *b = right;
	return a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns) : COMPARE(a->thread, b->thread);
}

static char *describe_doubt(const Timeline *timeline, const GArray *calls, const char *function)
{
	CallEvidence evidence = { 0 };
	uint64_t vague = 0;
	int64_t total_ns = 0, repeating_ns = 0;
	g_autoptr(GHashTable) threads = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < calls->len; i++) {
		const InferredCall *call = &g_array_index(calls, InferredCall, i);
		int64_t duration_ns = call->end_ns - call->start_ns;
		int64_t slack_ns = call->latest_ns - call->earliest_ns - (call->last_seen_ns - call->first_seen_ns);
		call_evidence_add(&evidence, call->flags);
		vague += duration_ns <= MIN_PRECISE_PERIODS * timeline->sample_period_ns && 2 * slack_ns > duration_ns;
		total_ns += duration_ns;
		repeating_ns += call->flags & CALL_REPEATS ? duration_ns : 0;
		g_hash_table_add(threads, GUINT_TO_POINTER(call->thread));
	}

	CallDoubt doubt = inference_doubt(&evidence, false);
	if (doubt == DOUBT_SHORT || 2 * vague > calls->len)
		return g_strdup_printf(
			"the calls of %s are near the sample period of %s, so their lengths are rough and "
			"some may be missed",
			function, format_time(timeline->sample_period_ns).text);
	if (doubt == DOUBT_MERGED)
		return g_strdup_printf("the calls of %s seem to run together, so several may count as one", function);
	if (2 * repeating_ns > total_ns)
		return g_strdup_printf(
			"the calls of %s may run together: each repeats its steps, so either it loops or "
			"several count as one",
			function);
	if (calls->len <= 2 * g_hash_table_size(threads))
		return g_strdup_printf("the calls of %s may run together: only %u could be told apart", function,
		                       calls->len);
	return NULL;
}

FunctionCalls *inference_function_calls(const Timeline *timeline, const char *function, GError **error)
{
	if (!inference_check_stacks(timeline, error))
		return NULL;
	g_autoptr(FunctionCalls) found = g_new0(FunctionCalls, 1);
	found->calls = g_array_new(FALSE, FALSE, sizeof(InferredCall));
	g_autoptr(GArray) roles = g_array_new(FALSE, FALSE, sizeof(uint8_t));
	inference_visit_calls(timeline, keep_if_outermost,
	                      &(Search){ timeline->contexts, function, roles, found->calls });
	if (!found->calls->len) {
		if (inference_check_function(timeline->contexts, function, error))
			fail(error, "no call of '%s' was seen in these threads at this time", function);
		return NULL;
	}

	g_array_sort(found->calls, compare_starts);
	g_autofree char *doubt = describe_doubt(timeline, found->calls, function);
	g_autofree char *command = inference_record_command(timeline, function);
	found->warning = doubt ? g_strdup_printf("%s. To time each call exactly, run: %s", doubt, command) : NULL;
	return g_steal_pointer(&found);
}

void function_calls_free(FunctionCalls *calls)
{
	g_array_unref(calls->calls);
	g_free(calls->warning);
	g_free(calls);
}
