#include "analysis/calls/latency_contexts.h"

#include "timeline/waits.h"

#include "analysis/calls/thresholds.h"

#include <math.h>

/* What is needed only until the sums are complete. */
typedef struct {
	ThreadId thread;
	int64_t high_until_ns;
	int64_t longest_cut_ns;
	int64_t guessed_ns; /* In spans with estimated stacks. */
	int64_t waited_ns;  /* In waits with stacks of their own. */
	CallEvidence seen;
} Evidence;

typedef struct {
	const Timeline *timeline;
	LatencyTable *table;
	Evidence *evidence;
	uint32_t capacity;
} Summer;

static void make_room(Summer *summer, ContextId context)
{
	LatencyTable *table = summer->table;
	if (context < table->count)
		return;
	uint32_t count = context_count(summer->timeline->contexts);
	if (count > summer->capacity) {
		summer->capacity = 2 * count;
		table->contexts = g_renew(ContextLatency, table->contexts, summer->capacity);
		summer->evidence = g_renew(Evidence, summer->evidence, summer->capacity);
	}
	for (; table->count < count; table->count++) {
		table->contexts[table->count] = (ContextLatency){ 0 };
		summer->evidence[table->count] = (Evidence){ 0 };
	}
}

static void add_call(const InferredCall *call, void *data)
{
	Summer *summer = data;
	make_room(summer, call->context);
	ContextLatency *sums = &summer->table->contexts[call->context];
	Evidence *evidence = &summer->evidence[call->context];
	if (evidence->thread != call->thread) {
		const Thread *thread = &summer->timeline->threads[call->thread];
		evidence->thread = call->thread;
		evidence->high_until_ns = 0;
		sums->threads++;
		sums->thread_life_ns += thread->end_ns - thread->start_ns;
	}

	sums->calls++;
	sums->conservative_ns += call->last_seen_ns - call->first_seen_ns;
	sums->aggressive_ns += call->first_absent_ns - call->first_seen_ns;
	sums->low_ns += call->sure_ns;
	sums->high_ns += call->latest_ns - MAX(call->earliest_ns, evidence->high_until_ns);
	evidence->high_until_ns = call->latest_ns;
	call_evidence_add(&evidence->seen, call->flags);
	if (call->flags & CALL_CUT_BY_WINDOW)
		evidence->longest_cut_ns = MAX(evidence->longest_cut_ns, call->end_ns - call->start_ns);
	else
		durations_add(&sums->durations, call->end_ns - call->start_ns);
}

static void add_unseen_call(ContextId context, int64_t duration_ns, void *data)
{
	Summer *summer = data;
	make_room(summer, context);
	summer->table->contexts[context].calls++;
	durations_add(&summer->table->contexts[context].durations, duration_ns);
}

static void add_time(const InferredTime *time, void *data)
{
	Summer *summer = data;
	make_room(summer, time->context);
	ContextLatency *sums = &summer->table->contexts[time->context];
	for (int state = 0; state < SPAN_STATE_COUNT; state++) {
		sums->state_ns[state] += time->state_ns[state];
		summer->table->stack_ns[time->stack][state] += time->state_ns[state];
	}
	const Span *span = time->span;
	if (!span)
		return;
	if (span->flags & SPAN_ESTIMATED)
		summer->evidence[time->context].guessed_ns += states_sum_ns(time->state_ns);
	else if (span->state != SPAN_RUNNING)
		summer->evidence[time->context].waited_ns += states_sum_ns(time->state_ns);
	if (span_wait(summer->timeline, span)->endless || span_state(summer->timeline, span) == STATE_THREAD)
		sums->own_following_ns += time->state_ns[SPAN_BLOCKED];
}

static void separate_self_time(Summer *summer, ContextId id)
{
	ContextLatency *sums = &summer->table->contexts[id];
	ContextLatency *culprit = &summer->table->contexts[context_get(summer->timeline->contexts, id)->culprit];
	sums->self_ns = states_sum_ns(sums->state_ns);
	sums->self_conservative_ns = sums->conservative_ns;
	sums->self_aggressive_ns = sums->aggressive_ns;
	for (int state = 0; state < SPAN_STATE_COUNT; state++)
		culprit->own_state_ns[state] += sums->state_ns[state];
	if (culprit != sums) {
		culprit->own_following_ns += sums->own_following_ns;
		sums->own_following_ns = 0;
	}
}

static void add_to_parent(Summer *summer, ContextId id)
{
	ContextId parent_id = context_get(summer->timeline->contexts, id)->parent;
	ContextLatency *sums = &summer->table->contexts[id], *parent = &summer->table->contexts[parent_id];
	for (int state = 0; state < SPAN_STATE_COUNT; state++)
		parent->state_ns[state] += sums->state_ns[state];
	parent->self_conservative_ns -= sums->conservative_ns;
	parent->self_aggressive_ns -= sums->aggressive_ns;
	summer->evidence[parent_id].guessed_ns += summer->evidence[id].guessed_ns;
	summer->evidence[parent_id].waited_ns += summer->evidence[id].waited_ns;
}

static CallDoubt judge_count(const ContextLatency *sums, const Evidence *evidence, const ContextLatency *parent)
{
	if (!sums->calls)
		return DOUBT_SHORT;
	/* Every wait of a wrapper was counted. Time on a CPU hints at calls that did not wait. */
	if (sums->calls > 2 * evidence->seen.calls)
		return 100 * sums->state_ns[SPAN_RUNNING] < MAX_WRAPPER_RUNNING_PERCENT * sums->total_ns ? DOUBT_NONE
		                                                                                         : DOUBT_SHORT;
	return inference_doubt(&evidence->seen, parent->doubt == DOUBT_MERGED);
}

/* The bounds of single calls say nothing of calls and pauses that were never seen. A margin of error covers those. */
static void widen_bounds(const Summer *summer, ContextLatency *sums, const Evidence *evidence, int64_t ceiling_ns)
{
	double observations = (double)(sums->doubt ? evidence->seen.calls + 1
	                                           : evidence->seen.glimpsed + evidence->seen.barely_apart);
	double weight_ns = (double)summer->timeline->sample_period_ns;
	if (sums->doubt || sums->calls > evidence->seen.calls)
		weight_ns = MAX(weight_ns, (double)evidence->guessed_ns / (double)(evidence->seen.calls + 1));
	/* With few observations, the count can fall short by more than its root suggests. */
	double margin = observations ? MARGIN_ERRORS * sqrt(observations) + (sums->doubt ? MARGIN_ERRORS : 0) : 0;
	int64_t margin_ns = (int64_t)MIN(margin * weight_ns, (double)ceiling_ns);
	sums->high_ns = MIN(MAX(sums->high_ns, sums->total_ns + margin_ns), MAX(ceiling_ns, sums->total_ns));
	sums->low_ns = MIN(sums->low_ns, MAX(sums->total_ns - margin_ns, evidence->waited_ns));
}

static void finish_context(Summer *summer, ContextId id)
{
	ContextLatency *sums = &summer->table->contexts[id];
	const ContextLatency *parent = &summer->table->contexts[context_get(summer->timeline->contexts, id)->parent];
	const Evidence *evidence = &summer->evidence[id];
	sums->total_ns = states_sum_ns(sums->state_ns);
	if (!sums->total_ns && !sums->calls)
		return;
	sums->doubt = judge_count(sums, evidence, parent);
	widen_bounds(summer, sums, evidence, parent->high_ns);
	if (sums->calls && !sums->durations.count)
		durations_add(&sums->durations, evidence->longest_cut_ns);
	sums->p50_ns = durations_quantile(&sums->durations, 0.5);
	sums->p99_ns = durations_quantile(&sums->durations, 0.99);
	sums->max_ns = MAX(sums->durations.max_ns, evidence->longest_cut_ns);
}

void latency_table_fill(LatencyTable *table, const Timeline *timeline)
{
	*table = (LatencyTable){ .stack_ns = g_malloc0_n(timeline->trace->stacks->len, sizeof *table->stack_ns) };
	Summer summer = { .timeline = timeline, .table = table };
	make_room(&summer, CONTEXT_ROOT);
	inference_visit(timeline, &(InferenceVisitor){ add_call, add_time, add_unseen_call, &summer });

	for (ContextId id = 1; id < table->count; id++)
		separate_self_time(&summer, id);
	for (ContextId id = table->count - 1; id > 0; id--)
		add_to_parent(&summer, id);
	ContextLatency *root = &table->contexts[CONTEXT_ROOT];
	root->total_ns = root->low_ns = root->high_ns = states_sum_ns(root->state_ns);
	for (ContextId id = 1; id < table->count; id++)
		finish_context(&summer, id);
	g_free(summer.evidence);
}

void latency_table_clear(LatencyTable *table)
{
	for (ContextId id = 0; id < table->count; id++)
		durations_clear(&table->contexts[id].durations);
	g_free(table->contexts);
	g_free(table->stack_ns);
}

const ContextLatency *latency_table_get(const LatencyTable *table, ContextId context)
{
	static const ContextLatency absent;
	return context < table->count ? &table->contexts[context] : &absent;
}
