#include "analysis/calls/inference.h"

#include "analysis/calls/inference_step.h"
#include "analysis/calls/thresholds.h"

static ContextId open_context(const Inference *inference, uint32_t depth)
{
	return depth ? inference->open[depth - 1].call.context : CONTEXT_ROOT;
}

static ContextId context_of(Inference *inference, StackId stack)
{
	const StackFacts *facts = stacks_facts(&inference->stacks, stack);
	if (!facts->cut || !inference->walk.in_cut_run)
		return facts->context;
	return context_append_stack(inference->timeline->contexts, open_context(inference, inference->walk.graft_depth),
	                            inference->timeline->trace, stack);
}

static void charge_time(const Inference *inference, ContextId context, const Observation *observation)
{
	inference->visitor->time(
		&(InferredTime){ context, observation->stack, observation->span, observation->state_ns },
		inference->visitor->data);
}

/* Lost stacks are charged to the calls that stayed open around them. */
static void charge_missing_time(Inference *inference, uint32_t depth)
{
	int64_t *missing_ns = inference->walk.missing_ns;
	if (!(missing_ns[SPAN_RUNNING] | missing_ns[SPAN_RUNNABLE] | missing_ns[SPAN_BLOCKED]))
		return;
	const Timeline *timeline = inference->timeline;
	ContextId context = context_append_stack(timeline->contexts, open_context(inference, depth), timeline->trace,
	                                         STACK_MISSING);
	inference->visitor->time(&(InferredTime){ context, STACK_MISSING, NULL, missing_ns }, inference->visitor->data);
	memset(missing_ns, 0, sizeof inference->walk.missing_ns);
}

static void note_last_seen(const Walk *walk, InferredCall *call, int64_t next_ns)
{
	call->last_seen_ns = walk->last.to_ns;
	call->end_ns = MIN(walk->last.reach_to_ns, next_ns);
}

/* A second call would have shown if the code cannot go from where this one was last seen to where it was first. */
static bool may_be_batch(Inference *inference, const Step *step, uint32_t index)
{
	const OpenCall *open = &inference->open[index];
	return open->batch_depth > step->kept_depth && !inference->walk.in_cut_run &&
	       stacks_shared_depth(&inference->stacks, inference->walk.stack, open->first_stack) > index;
}

static void close_calls(Inference *inference, Step *step, CallFlags flags)
{
	Walk *walk = &inference->walk;
	const Observation *observation = step->observation;
	int64_t next_ns = observation ? observation->from_ns : walk->thread->end_ns;
	while (walk->depth > step->kept_depth) {
		uint32_t index = --walk->depth;
		OpenCall *open = &inference->open[index];
		InferredCall *call = &open->call;
		if (index < walk->seen_depth)
			note_last_seen(walk, call, next_ns);
		if (index < walk->seen_depth && step->interval)
			call->end_ns += interval_part_ns(step->interval, step->interval->with_before, index,
			                                 next_ns - call->last_seen_ns);
		call->first_absent_ns = observation ? next_ns : call->last_seen_ns;
		call->latest_ns = MAX(next_ns, walk->next_whole_ns);
		call->sure_ns = index < walk->anchored_depth ? walk->sure_ns - open->sure_before_ns : 0;
		call->flags |= flags | (open->repeats >= MIN_REPEATS ? CALL_REPEATS : 0) |
		               (inference->evidence - open->evidence_before == EVIDENCE_CHANCE ? CALL_GLIMPSED : 0);
		call->flags |= may_be_batch(inference, step, index) ? CALL_MAY_BE_BATCH : 0;
		step->boundary_ns = call->end_ns;
		g_array_index(inference->left_at, uint64_t, call->context) = inference->evidence;
		inference->visitor->call(call, inference->visitor->data);
	}
	walk->anchored_depth = MIN(walk->anchored_depth, walk->depth);
}

static void open_call(Inference *inference, const Step *step, uint32_t index, ContextId context, CallFlags flags)
{
	Walk *walk = &inference->walk;
	const Observation *observation = step->observation;
	OpenCall *open = &inference->open[index];
	open->evidence_before = inference->evidence;
	open->repeats = open->batch_depth = 0;
	open->first_stack = observation->stack;

	InferredCall *call = &open->call;
	call->thread = walk->thread->id;
	call->context = context;
	call->first_seen_ns = observation->from_ns;
	call->earliest_ns = walk->last_whole_ns;
	call->start_ns = observation->reach_from_ns;
	if (step->interval)
		call->start_ns -= interval_part_ns(step->interval, step->interval->with_after, index,
		                                   observation->from_ns - walk->last.to_ns);
	call->start_ns = MAX(call->start_ns, step->boundary_ns);
	call->flags = flags | (walk->thinned ? CALL_THINNED : 0) | (walk->in_cut_run ? CALL_CALLERS_CUT : 0) |
	              (!walk->stack && walk->thread->spans[0].flags & SPAN_BEGAN_EARLIER ? CALL_BEGAN_EARLIER : 0);

	uint64_t left_at = g_array_index(inference->left_at, uint64_t, context);
	if (left_at <= walk->first_evidence)
		return;
	bool same_caller = index && index == step->kept_depth && left_at > open[-1].evidence_before;
	bool by_luck = inference->evidence - left_at == EVIDENCE_CHANCE ||
	               (inference->evidence == left_at && index < step->lucky_depth);
	if (by_luck && index < step->parted_depth)
		call->flags |= CALL_BARELY_APART;
	else if (same_caller && !step->may_have_gone_on)
		call->flags |= CALL_RECURS;
	if (same_caller && left_at < inference->evidence)
		open[-1].repeats++;
}

static uint32_t depth_parted_by_syscall(const Step *step)
{
	return step->observation->kind == OBSERVED_PREEMPTION ? UINT32_MAX : step->parted_depth;
}

/* `site` ends in the place where the outermost new call is made, or in the call itself if that is inlined. */
static void note_batch(Inference *inference, const Step *step, StackId site, uint32_t depth)
{
	if (depth == step->kept_depth || step->kept_depth >= depth_parted_by_syscall(step) ||
	    !(inference->open[step->kept_depth].call.flags & (CALL_RECURS | CALL_BARELY_APART)) ||
	    !stacks_can_skip_pause(&inference->stacks, site, inference->walk.stack))
		return;
	for (uint32_t index = step->kept_depth; index < depth; index++)
		inference->open[index].batch_depth = step->kept_depth + 1;
}

static void open_calls(Inference *inference, const Step *step, ContextId context)
{
	const ContextTree *tree = inference->timeline->contexts;
	uint32_t depth = context_get(tree, context)->depth;
	if (depth > inference->open_capacity) {
		inference->open_capacity = 2 * depth;
		inference->open = g_renew(OpenCall, inference->open, inference->open_capacity);
	}
	if (context >= inference->left_at->len)
		g_array_set_size(inference->left_at, context_count(tree));
	const Trace *trace = inference->timeline->trace;
	StackId id = step->observation->stack, site = STACK_NONE;
	const Stack *stack = trace_stack(trace, id);
	for (uint32_t index = depth; index > step->kept_depth;) {
		uint32_t count = trace_frame(trace, stack->frame)->location_count;
		site = count > index - step->kept_depth ? id : stack->outer;
		id = stack->outer;
		stack = trace_stack(trace, id);
		bool from_loop = order_repetition(inference->stacks.order, stack->frame) == REPETITION_LOOP;
		while (count-- && index > step->kept_depth) {
			ContextId caller = context_get(tree, context)->parent;
			open_call(inference, step, --index, context,
			          from_loop && !count && context_get(tree, caller)->own ? CALL_FROM_LOOP : 0);
			context = caller;
		}
	}
	note_batch(inference, step, site, depth);
	inference->walk.depth = inference->walk.seen_depth = depth;
}

/* Waits and syscalls come at moments that the program chose, so only a sample vouches for the time around it. */
static void count_sure_time(Inference *inference, const Observation *observation)
{
	Walk *walk = &inference->walk;
	if (!observation->span)
		return;
	int64_t gap_ns = observation->from_ns - walk->anchor.to_ns;
	bool guessed = walk->graft_depth > 0;
	if (!guessed && (observation->kind == OBSERVED_SAMPLE || walk->anchor.kind == OBSERVED_SAMPLE) &&
	    walk->anchor.reach_to_ns == observation->reach_from_ns &&
	    gap_ns <= MAX_SURE_PERIODS * inference->timeline->sample_period_ns)
		walk->sure_ns += gap_ns;
	for (; walk->anchored_depth < walk->seen_depth; walk->anchored_depth++)
		inference->open[walk->anchored_depth].sure_before_ns = walk->sure_ns;
	walk->sure_ns += guessed ? 0 : observation->to_ns - observation->from_ns;
	walk->anchor = *observation;
}

/* Short waits and sightings never have kernel frames, so those calls may be going on unseen. */
static bool hide_kernel_calls(Inference *inference, const Step *step, const StackFacts *facts)
{
	Walk *walk = &inference->walk;
	const Observation *observation = step->observation;
	uint32_t depth = step->kept_depth;
	if (observation->kind == OBSERVED_SAMPLE || observation->kind == OBSERVED_SYSCALL || depth == walk->depth ||
	    depth != walk->graft_depth + facts->depth ||
	    stacks_facts(&inference->stacks, walk->stack)->user_stack != observation->stack)
		return false;
	for (uint32_t index = depth; index < walk->seen_depth; index++)
		note_last_seen(walk, &inference->open[index].call, observation->from_ns);
	walk->seen_depth = depth;
	walk->anchored_depth = MIN(walk->anchored_depth, depth);
	return true;
}

static void note_thinning(Walk *walk)
{
	walk->thinned = true;
	walk->interval_stack = STACK_NONE;
}

/* Lengths that share a class differ by a quarter at most. */
static uint64_t length_class(const Observation *wait)
{
	uint64_t length_ns = wait->reach_to_ns - wait->from_ns;
	unsigned shift = MAX(g_bit_storage(length_ns), 3) - 3;
	return length_ns >> shift << shift;
}

static void take_observation(Inference *inference, const Observation *observation)
{
	Walk *walk = &inference->walk;
	const StackFacts *facts = stacks_facts(&inference->stacks, observation->stack);
	if (observation->after_thinning)
		note_thinning(walk);
	Step step = inference_judge_step(inference, observation, facts);
	charge_missing_time(inference, step.kept_depth);
	if (!facts->cut) {
		walk->in_cut_run = false;
		walk->graft_depth = 0;
	}

	ContextId context = facts->cut ? context_of(inference, observation->stack) : facts->context;
	if (!hide_kernel_calls(inference, &step, facts)) {
		close_calls(inference, &step, 0);
		open_calls(inference, &step, context);
		walk->stack = observation->stack;
	}
	for (uint32_t index = depth_parted_by_syscall(&step); index < walk->depth; index++)
		inference->open[index].batch_depth = 0;
	count_sure_time(inference, observation);
	if (observation->span && inference->visitor->time)
		charge_time(inference, context, observation);

	bool certain = (observation->kind == OBSERVED_WAIT ||
	                (observation->kind == OBSERVED_SYSCALL && walk->sees_syscalls)) &&
	               !walk->thinned;
	inference->evidence += certain ? EVIDENCE_CERTAIN : EVIDENCE_CHANCE;
	if (observation->kind == OBSERVED_WAIT && observation->span && walk->thinned && !facts->cut)
		id_table_set(&walk->recent_waits, span_call_class(observation->span), length_class(observation),
		             observation->stack);
	walk->thinned = false;
	walk->last_whole_ns = facts->cut ? walk->last_whole_ns : observation->to_ns;
	if (!observation_is_echo(observation, walk->last.stack))
		walk->stack_before_last = walk->last.stack;
	walk->last = *observation;
}

/* Estimated stacks get the time right but not the count. Only waits of one length had the same chance of a stack. */
static void report_unseen_wrappers(Inference *inference, const Observation *observation)
{
	StackId stack = id_table_find(&inference->walk.recent_waits, span_call_class(observation->span),
	                              length_class(observation))
	                        ?: observation->stack;
	const StackFacts *facts = stacks_facts(&inference->stacks, stack);
	ContextId context = context_of(inference, stack);
	for (uint32_t depth = facts->depth; depth > facts->wrapper_depth; depth--) {
		inference->visitor->unseen_call(context, observation->reach_to_ns - observation->from_ns,
		                                inference->visitor->data);
		context = context_get(inference->timeline->contexts, context)->parent;
	}
}

static void pass_unseen_time(Inference *inference, const Observation *observation)
{
	Walk *walk = &inference->walk;
	const InferenceVisitor *visitor = inference->visitor;
	if (observation->span->state != SPAN_RUNNING) {
		note_thinning(walk);
		if (visitor->unseen_call && stacks_wait_ends_syscall(observation->span))
			report_unseen_wrappers(inference, observation);
	}
	if (!visitor->time)
		return;
	if (observation->stack != STACK_MISSING)
		charge_time(inference, context_of(inference, observation->stack), observation);
	else
		for (int state = 0; state < SPAN_STATE_COUNT; state++)
			walk->missing_ns[state] += observation->state_ns[state];
}

static bool sees_syscalls(const Thread *thread)
{
	uint64_t thinned = 0;
	for (uint32_t i = 0; i < thread->sighting_count; i++)
		thinned += thread->sightings[i].after_thinning;
	return 100 * thinned <= (uint64_t)MAX_THINNED_PERCENT * thread->sighting_count;
}

static void walk_thread(Inference *inference, const Thread *thread)
{
	Walk *walk = &inference->walk;
	*walk = (Walk){
		.thread = thread,
		.sees_syscalls = sees_syscalls(thread),
		.observations = observations_of(thread),
		.last = { .to_ns = thread->start_ns, .kind = OBSERVED_NONE },
		.anchor = { .reach_to_ns = -1, .kind = OBSERVED_NONE },
		.last_whole_ns = thread->start_ns,
		.first_evidence = inference->evidence,
	};
	for (Observation observation; observations_next(&walk->observations, &observation);) {
		if (observation.kind == OBSERVED_NONE)
			pass_unseen_time(inference, &observation);
		else
			take_observation(inference, &observation);
	}
	charge_missing_time(inference, 0);
	close_calls(inference, &(Step){ 0 }, thread->exited ? 0 : CALL_UNFINISHED);
	id_table_clear(&walk->recent_waits);
}

void inference_visit(const Timeline *timeline, const InferenceVisitor *visitor)
{
	Inference inference = { timeline, visitor, .left_at = g_array_new(FALSE, TRUE, sizeof(uint64_t)) };
	stacks_init(&inference.stacks, timeline);
	intervals_init(&inference.intervals, &inference.stacks);
	for (ThreadId id = 1; id < timeline->thread_count; id++)
		if (timeline->threads[id].selected)
			walk_thread(&inference, &timeline->threads[id]);
	intervals_clear(&inference.intervals);
	stacks_clear(&inference.stacks);
	g_array_unref(inference.left_at);
	g_free(inference.open);
}

void inference_visit_calls(const Timeline *timeline, CallVisitor visit, void *data)
{
	inference_visit(timeline, &(InferenceVisitor){ .call = visit, .data = data });
}
