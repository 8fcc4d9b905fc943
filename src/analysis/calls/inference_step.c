#include "analysis/calls/inference_step.h"

static void begin_cut_run(Inference *inference)
{
	Walk *walk = &inference->walk;
	walk->in_cut_run = true;
	walk->graft_depth = 0;
	walk->next_whole_ns = walk->thread->end_ns;
	Observations ahead = walk->observations;
	for (Observation observation; observations_next(&ahead, &observation);) {
		if (observation.kind == OBSERVED_NONE || !stack_is_whole(inference->timeline->trace, observation.stack))
			continue;
		walk->graft_depth =
			walk->stack ? stacks_shared_depth(&inference->stacks, walk->stack, observation.stack) : 0;
		walk->next_whole_ns = observation.from_ns;
		break;
	}
}

static uint32_t depth_kept_by_stack(Inference *inference, const Observation *observation, const StackFacts *facts)
{
	Walk *walk = &inference->walk;
	if (facts->cut != walk->in_cut_run) {
		if (facts->cut)
			begin_cut_run(inference);
		return walk->graft_depth;
	}
	if (observation->stack == walk->stack || !walk->stack)
		return walk->depth;
	return walk->graft_depth + stacks_shared_depth(&inference->stacks, walk->stack, observation->stack);
}

static bool is_chance(const Observation *observation)
{
	return observation->kind == OBSERVED_SAMPLE || observation->kind == OBSERVED_PREEMPTION;
}

static uint32_t depth_kept_between(Inference *inference, StackId before, StackId after)
{
	Stacks *stacks = &inference->stacks;
	const Walk *walk = &inference->walk;
	if (!before || stacks_facts(stacks, before)->cut != walk->in_cut_run ||
	    stacks_facts(stacks, after)->cut != walk->in_cut_run)
		return 0;
	return walk->graft_depth + stacks_shared_depth(stacks, before, after);
}

/*
 * A sample in the brief entry or exit of a function proves a new call, but most such moments are missed. In a deep
 * recursion they add up, and are hit just often enough to pass for the pauses between all calls.
 */
static uint32_t depth_kept_without_luck(Inference *inference, const Observation *observation)
{
	const Walk *walk = &inference->walk;
	uint32_t depth =
		is_chance(&walk->last) ? depth_kept_between(inference, walk->stack_before_last, observation->stack) : 0;
	Observations ahead = walk->observations;
	for (Observation next; is_chance(observation) && observations_next(&ahead, &next);)
		if (next.kind != OBSERVED_NONE && !observation_is_echo(&next, observation->stack)) {
			uint32_t without_observation = depth_kept_between(inference, walk->stack, next.stack);
			return MAX(depth, without_observation);
		}
	return depth;
}

/* A second syscall proves a second call of its wrapper. Only their code can prove the same of the callers. */
static void apply_syscall(Inference *inference, Step *step, const StackFacts *facts)
{
	Walk *walk = &inference->walk;
	const Observation *observation = step->observation;
	walk->in_syscall &= step->kept_depth > walk->repeat_depth;
	uint16_t call_class = observation->kind == OBSERVED_WAIT ? span_call_class(observation->span) : 0;
	if (observation->kind != OBSERVED_SYSCALL && !call_class)
		return;

	bool is_new = observation->kind == OBSERVED_SYSCALL || walk->syscall_returns ||
	              (walk->call_class && call_class != walk->call_class);
	if (walk->in_syscall && is_new && facts->user_stack == walk->syscall_stack)
		step->kept_depth = MIN(step->kept_depth, walk->repeat_depth);
	walk->repeat_depth = step->parted_depth = (facts->cut ? walk->graft_depth : 0) + facts->repeat_depth;
	walk->syscall_stack = facts->user_stack;
	walk->in_syscall = true;
	walk->call_class = call_class;
	walk->syscall_returns = call_class && stacks_wait_ends_syscall(observation->span);
}

static void apply_interval(Inference *inference, Step *step, const StackFacts *facts)
{
	Walk *walk = &inference->walk;
	const Observation *observation = step->observation;
	if (observation->kind == OBSERVED_SAMPLE)
		return;
	const Interval *interval =
		!walk->interval_stack ? NULL
				      : intervals_find(&inference->intervals, walk->interval_stack, observation->stack,
	                                               observation->from_ns - walk->interval_start_ns);
	if (interval && interval->kept_depth < facts->user_depth)
		step->parted_depth = MIN(step->parted_depth, interval->kept_depth);
	if (interval && walk->last.kind != OBSERVED_SAMPLE) {
		step->interval = interval;
		if (interval->kept_depth < facts->user_depth)
			step->kept_depth = MIN(step->kept_depth, interval->kept_depth);
	}
	walk->interval_stack = observation->stack;
	walk->interval_start_ns = observation->to_ns;
}

static bool reenters(const Inference *inference, uint32_t index, ContextId context)
{
	const ContextTree *tree = inference->timeline->contexts;
	while (context_get(tree, context)->depth > index + 1)
		context = context_get(tree, context)->parent;
	return context == inference->open[index].call.context;
}

Step inference_judge_step(Inference *inference, const Observation *observation, const StackFacts *facts)
{
	const Walk *walk = &inference->walk;
	Step step = { observation, .parted_depth = UINT32_MAX, .boundary_ns = walk->last.to_ns };
	step.kept_depth = depth_kept_by_stack(inference, observation, facts);
	step.may_have_gone_on = walk->in_cut_run && !facts->cut && is_chance(observation);
	/* Only a context that is left and at once entered again has a use for this. */
	if (step.kept_depth < MIN(walk->depth, walk->graft_depth + facts->depth) &&
	    (facts->cut || reenters(inference, step.kept_depth, facts->context)))
		step.lucky_depth = depth_kept_without_luck(inference, observation);
	apply_syscall(inference, &step, facts);
	apply_interval(inference, &step, facts);
	return step;
}
