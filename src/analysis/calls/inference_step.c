#include "analysis/calls/inference_step.h"

static void begin_cut_run(Inference *inference)
{
	Walk *walk = &inference->walk;
	walk->in_cut_run = true;
	walk->graft_depth = 0;
	walk->next_whole_ns = walk->thread->end_ns;
	Looks ahead = walk->looks;
	for (Look look; looks_next(&ahead, &look);) {
		if (look.kind == LOOK_NONE || !stack_is_whole(inference->timeline->trace, look.stack))
			continue;
		walk->graft_depth = walk->stack ? stacks_shared_depth(&inference->stacks, walk->stack, look.stack) : 0;
		walk->next_whole_ns = look.from_ns;
		break;
	}
}

static uint32_t depth_kept_by_stack(Inference *inference, const Look *look, const StackFacts *facts)
{
	Walk *walk = &inference->walk;
	if (facts->cut != walk->in_cut_run) {
		if (facts->cut)
			begin_cut_run(inference);
		return walk->graft_depth;
	}
	if (look->stack == walk->stack || !walk->stack)
		return walk->depth;
	return walk->graft_depth + stacks_shared_depth(&inference->stacks, walk->stack, look->stack);
}

static bool is_chance(const Look *look)
{
	return look->kind == LOOK_SAMPLE || look->kind == LOOK_PREEMPTION;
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
static uint32_t depth_kept_without_luck(Inference *inference, const Look *look)
{
	const Walk *walk = &inference->walk;
	uint32_t depth =
		is_chance(&walk->last) ? depth_kept_between(inference, walk->stack_before_last, look->stack) : 0;
	Looks ahead = walk->looks;
	for (Look next; is_chance(look) && looks_next(&ahead, &next);)
		if (next.kind != LOOK_NONE && !look_is_echo(&next, look->stack)) {
			uint32_t without_look = depth_kept_between(inference, walk->stack, next.stack);
			return MAX(depth, without_look);
		}
	return depth;
}

/* A second syscall proves a second call of its wrapper. Only their code can prove the same of the callers. */
static void apply_syscall(Inference *inference, Step *step, const StackFacts *facts)
{
	Walk *walk = &inference->walk;
	const Look *look = step->look;
	walk->in_syscall &= step->kept_depth > walk->repeat_depth;
	uint16_t syscall = look->kind == LOOK_WAIT ? look->span->syscall : SYSCALL_NONE;
	if (look->kind != LOOK_SYSCALL && !syscall)
		return;

	bool is_new =
		look->kind == LOOK_SYSCALL || walk->syscall_returns || (walk->syscall && syscall != walk->syscall);
	if (walk->in_syscall && is_new && facts->user_stack == walk->syscall_stack)
		step->kept_depth = MIN(step->kept_depth, walk->repeat_depth);
	walk->repeat_depth = step->parted_depth = (facts->cut ? walk->graft_depth : 0) + facts->repeat_depth;
	walk->syscall_stack = facts->user_stack;
	walk->in_syscall = true;
	walk->syscall = syscall;
	walk->syscall_returns = syscall && stacks_wait_ends_syscall(&inference->stacks, look->span);
}

static void apply_passage(Inference *inference, Step *step, const StackFacts *facts)
{
	Walk *walk = &inference->walk;
	const Look *look = step->look;
	if (look->kind == LOOK_SAMPLE)
		return;
	const Passage *passage = !walk->passage_stack
	                                 ? NULL
	                                 : passages_find(&inference->passages, walk->passage_stack, look->stack,
	                                                 look->from_ns - walk->passage_start_ns);
	if (passage && passage->kept_depth < facts->user_depth)
		step->parted_depth = MIN(step->parted_depth, passage->kept_depth);
	if (passage && walk->last.kind != LOOK_SAMPLE) {
		step->passage = passage;
		if (passage->kept_depth < facts->user_depth)
			step->kept_depth = MIN(step->kept_depth, passage->kept_depth);
	}
	walk->passage_stack = look->stack;
	walk->passage_start_ns = look->to_ns;
}

static bool reenters(const Inference *inference, uint32_t index, ContextId context)
{
	const ContextTree *tree = inference->timeline->contexts;
	while (context_get(tree, context)->depth > index + 1)
		context = context_get(tree, context)->parent;
	return context == inference->open[index].call.context;
}

Step inference_judge_step(Inference *inference, const Look *look, const StackFacts *facts)
{
	const Walk *walk = &inference->walk;
	Step step = { look, .parted_depth = UINT32_MAX, .boundary_ns = walk->last.to_ns };
	step.kept_depth = depth_kept_by_stack(inference, look, facts);
	step.may_have_gone_on = walk->in_cut_run && !facts->cut && is_chance(look);
	/* Only a context that is left and at once entered again has a use for this. */
	if (step.kept_depth < MIN(walk->depth, walk->graft_depth + facts->depth) &&
	    (facts->cut || reenters(inference, step.kept_depth, facts->context)))
		step.lucky_depth = depth_kept_without_luck(inference, look);
	apply_syscall(inference, &step, facts);
	apply_passage(inference, &step, facts);
	return step;
}
