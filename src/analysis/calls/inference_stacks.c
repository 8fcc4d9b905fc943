#include "analysis/calls/inference_stacks.h"

#include "timeline/ownership.h"
#include "timeline/waits.h"

#include <string.h>

void stacks_init(Stacks *stacks, const Timeline *timeline)
{
	*stacks = (Stacks){ timeline, order_new(timeline->trace), g_new0(StackFacts, timeline->trace->stacks->len) };
}

void stacks_clear(Stacks *stacks)
{
	order_free(stacks->order);
	g_free(stacks->facts);
}

static const char *function_of(const Trace *trace, StackId stack)
{
	return frame_locations(trace, stack_leaf(trace, stack))->function;
}

static bool is_system_frame(const Trace *trace, StackId stack)
{
	const Frame *frame = stack_leaf(trace, stack);
	const Module *module = trace_module(trace, frame->module);
	return stack && module->kind != MODULE_LABEL && !is_own_code(module, frame_locations(trace, frame));
}

/* The part of a user stack outside the system functions that make exactly one syscall. */
static StackId caller_of_wrapper(Stacks *stacks, StackId stack)
{
	const Trace *trace = stacks->timeline->trace;
	/* Some try again by themselves. Without the code, the one that is known to is glibc's __lll_lock_wait. */
	if (!is_system_frame(trace, stack) || strstr(function_of(trace, stack), "_lock_wait") ||
	    order_repetition(stacks->order, trace_stack(trace, stack)->frame) == REPETITION_LOOP)
		return stack;
	for (;;) {
		bool is_helper = strstr(function_of(trace, stack), "syscall_cancel");
		stack = trace_stack(trace, stack)->outer;
		if (!is_system_frame(trace, stack) ||
		    !(is_helper || g_str_has_suffix(function_of(trace, stack), "sleep")))
			return stack;
	}
}

/* The innermost frame has come to its address again. Unless a loop explains that, it is a new call, and so on up. */
static StackId frame_that_repeats(Stacks *stacks, StackId stack)
{
	const Trace *trace = stacks->timeline->trace;
	while (stack && order_repetition(stacks->order, trace_stack(trace, stack)->frame) == REPETITION_ONCE)
		stack = trace_stack(trace, stack)->outer;
	return stack;
}

static uint32_t depth_of(const Timeline *timeline, StackId stack)
{
	return context_get(timeline->contexts, timeline_context(timeline, stack))->depth;
}

void stacks_learn(Stacks *stacks, StackId stack)
{
	const Timeline *timeline = stacks->timeline;
	const Trace *trace = timeline->trace;
	StackId user = stack;
	while (user && trace_module(trace, stack_leaf(trace, user)->module)->kind == MODULE_KERNEL)
		user = trace_stack(trace, user)->outer;
	StackId caller = caller_of_wrapper(stacks, user);
	stacks->facts[stack] = (StackFacts){
		.context = timeline_context(timeline, stack),
		.depth = depth_of(timeline, stack),
		.user_stack = user,
		.user_depth = depth_of(timeline, user),
		.wrapper_depth = depth_of(timeline, caller),
		.repeat_depth = depth_of(timeline, frame_that_repeats(stacks, caller)),
		.cut = !stack_is_whole(trace, stack),
	};
}

/* Two addresses can lie in one call of a function, and of those inlined into it at the same lines. */
static uint32_t shared_locations(const Trace *trace, const Frame *before, const Frame *after)
{
	if (before->module != after->module)
		return 0;
	const Location *a = frame_locations(trace, before), *b = frame_locations(trace, after);
	uint32_t shared = 0, limit = MIN(before->location_count, after->location_count);
	while (shared < limit && a[shared].function == b[shared].function &&
	       (!shared || a[shared - 1].line == b[shared - 1].line))
		shared++;
	return shared;
}

uint32_t stacks_shared_depth(Stacks *stacks, StackId before, StackId after)
{
	const Trace *trace = stacks->timeline->trace;
	uint32_t depth = stacks_facts(stacks, before)->depth;
	FrameId left = 0, entered = 0;
	while (before != after) {
		if (before > after) {
			left = trace_stack(trace, before)->frame;
			depth -= trace_frame(trace, left)->location_count;
			before = trace_stack(trace, before)->outer;
		} else {
			entered = trace_stack(trace, after)->frame;
			after = trace_stack(trace, after)->outer;
		}
	}
	/* Below a frame whose address changed, every call is new, whatever its name. */
	uint32_t shared =
		left && entered ? shared_locations(trace, trace_frame(trace, left), trace_frame(trace, entered)) : 0;
	if (!shared || order_may_follow(stacks->order, left, entered))
		return depth + shared;
	return depth_of(stacks->timeline, frame_that_repeats(stacks, before));
}

bool stacks_can_skip_pause(Stacks *stacks, StackId site, StackId pause)
{
	const Trace *trace = stacks->timeline->trace;
	const Stack *call = trace_stack(trace, site), *other = trace_stack(trace, pause);
	if (order_repetition(stacks->order, call->frame) != REPETITION_LOOP)
		return false;
	while (other->depth > call->depth)
		other = trace_stack(trace, other->outer);
	return other != call && other->outer == call->outer &&
	       order_loops_without(stacks->order, call->frame, other->frame);
}

bool stacks_wait_ends_syscall(const Span *wait)
{
	return wait->state != SPAN_RUNNING && !wait_call_may_sleep_again(wait) &&
	       !(wait->flags & (SPAN_UNINTERRUPTIBLE | SPAN_STOPPED | SPAN_PREEMPTED));
}
