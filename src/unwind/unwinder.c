#include "unwind/unwinder.h"

#include "unwind/expression.h"
#include "unwind/takeover.h"

enum {
	CACHE_BITS = 14,
	WORD_SIZE = 8,
	/* The dynamic loader's entry code pops the argument count, which leaves it above the first stack pointer. */
	STACK_TOP_SLACK = 16,
};

typedef struct {
	const Cfi *cfi;
	uint64_t elf_address;
	const Rule *rule;
	StopKind stop;
} CachedRule;

struct Unwinder {
	CachedRule cache[1 << CACHE_BITS];
};

/* Where a frame stands in the code. */
typedef struct {
	CodeRegion region;
	StopKind stop;
	const Rule *rule;
} Place;

static const Rule GENERATED_CODE = { .kind = RULE_NONE, .is_plausible = true };

static const Rule FRAME_POINTER_CHAIN = {
	.kind = RULE_INFERRED,
	.cfa_register = CPU_FRAME_POINTER,
	.cfa_offset = 2 * WORD_SIZE,
	.saved_count = 2,
	.saved = { { CPU_FRAME_POINTER, SAVED_AT_OFFSET, -2 * WORD_SIZE },
	           { CPU_INSTRUCTION_POINTER, SAVED_AT_OFFSET, -WORD_SIZE } },
};

Unwinder *unwinder_new(void)
{
	return g_new0(Unwinder, 1);
}

void unwinder_free(Unwinder *unwinder)
{
	g_free(unwinder);
}

static inline const Rule *find_rule(Unwinder *unwinder, Cfi *cfi, uint64_t elf_address, StopKind stop)
{
	uint64_t hash = (elf_address + (uintptr_t)cfi) * UINT64_C(0x9e3779b97f4a7c15);
	CachedRule *cached = &unwinder->cache[(hash >> (64 - CACHE_BITS)) ^ stop];
	if (G_UNLIKELY(cached->cfi != cfi || cached->elf_address != elf_address || cached->stop != stop))
		*cached = (CachedRule){ cfi, elf_address, cfi_rule(cfi, elf_address, stop), stop };
	return cached->rule;
}

/* Moves `place` to an address. False if no frame can stand there. */
static inline bool locate(Unwinder *unwinder, const UnwindInput *input, uint64_t address, StopKind stop, Place *place)
{
	uint64_t inside = address - (stop != STOP_INTERRUPTED);
	if (inside < place->region.start || inside >= place->region.end) {
		const CodeRegion *region = input->find_region(inside, input->data);
		if (!region)
			return false;
		place->region = *region;
	}
	place->stop = stop;
	place->rule = place->region.cfi ? find_rule(unwinder, place->region.cfi, address - place->region.bias, stop)
	                                : &GENERATED_CODE;
	return place->rule->is_plausible;
}

static inline bool recover(const UnwindInput *input, const Rule *rule, SavedRegister saved, const Frame *frame,
                           uint64_t cfa, uint64_t *value)
{
	if (G_LIKELY(saved.how == SAVED_AT_OFFSET))
		return stack_read(input, cfa + saved.operand, value);
	if (saved.how == SAVED_IN_REGISTER)
		return frame_get(frame, saved.operand, value);
	g_assert(rule->expressions);
	Expression expression = rule->expressions[saved.operand];
	return expression_evaluate(expression, input, frame, cfa, value) &&
	       (expression_gives_value(expression) || stack_read(input, *value, value));
}

/* Computes the caller's registers. False if its instruction or stack pointer is out of reach. */
static inline bool apply(const UnwindInput *input, const Rule *rule, const Frame *frame, Frame *caller)
{
	uint64_t cfa;
	if (!frame_get(frame, rule->cfa_register, &cfa) &&
	    !(rule->cfa_register == CPU_REGISTER_COUNT &&
	      expression_evaluate(rule->expressions[CPU_REGISTER_COUNT], input, frame, 0, &cfa)))
		return false;
	cfa += rule->cfa_offset;

	caller->registers = frame->registers;
	caller->registers.values[CPU_STACK_POINTER] = cfa;
	uint32_t known = (frame->known & rule->kept) | 1U << CPU_STACK_POINTER;
	for (uint32_t i = 0; i < rule->saved_count; i++) {
		SavedRegister saved = rule->saved[i];
		if (recover(input, rule, saved, frame, cfa, &caller->registers.values[saved.which]))
			known |= 1U << saved.which;
		else
			known &= ~(1U << saved.which);
	}
	caller->known = known;
	return (known >> CPU_STACK_POINTER & 1) && (known >> CPU_INSTRUCTION_POINTER & 1);
}

/* Stacks grow down. Only a function that holds its return address in a register, like vfork, can have no frame. */
static inline bool moves_outward(const Rule *rule, StopKind stop, uint64_t from, uint64_t to)
{
	if (rule == &FRAME_POINTER_CHAIN)
		return to % WORD_SIZE == 0 && to >= from + 2 * WORD_SIZE;
	return to > from || rule->kind == RULE_SIGNAL || (to == from && stop != STOP_CALL);
}

static inline bool step_by(Unwinder *unwinder, const UnwindInput *input, const Rule *rule, StopKind stop,
                           const Frame *frame, Frame *caller, Place *place)
{
	return apply(input, rule, frame, caller) &&
	       moves_outward(rule, stop, frame->registers.values[CPU_STACK_POINTER],
	                     caller->registers.values[CPU_STACK_POINTER]) &&
	       locate(unwinder, input, caller->registers.values[CPU_INSTRUCTION_POINTER],
	              rule->kind == RULE_SIGNAL ? STOP_INTERRUPTED : STOP_CALL, place);
}

static inline bool step(Unwinder *unwinder, const UnwindInput *input, const Frame *frame, Frame *caller, Place *place)
{
	const Rule *rule = place->rule;
	StopKind stop = place->stop;
	if (rule->kind == RULE_DEAD_END)
		return false;
	if (rule->kind != RULE_NONE && step_by(unwinder, input, rule, stop, frame, caller, place))
		return true;
	return (rule->kind == RULE_NONE || rule->kind == RULE_INFERRED) &&
	       step_by(unwinder, input, &FRAME_POINTER_CHAIN, stop, frame, caller, place);
}

static inline bool is_outermost(const UnwindInput *input, const Rule *rule, const Frame *frame)
{
	uint64_t result;
	if (rule->kind == RULE_CLONE && frame_get(frame, CPU_SYSCALL_RESULT, &result) && result == 0)
		return true;
	/* Without tables to go by, a frame at the very top of the stack has no room above it for a caller. */
	if (rule->kind != RULE_EXACT && input->stack_top &&
	    frame->registers.values[CPU_STACK_POINTER] - input->stack_top <= STACK_TOP_SLACK)
		return true;
	return rule->kind == RULE_OUTERMOST;
}

/* Zero, or one 16-bit pattern four times over, such as 0xdead. */
static bool is_filler(uint64_t word)
{
	return word == (word & 0xffff) * UINT64_C(0x0001000100010001);
}

/* Code that can be jumped to with a bare stack: the start of a function, or assembly without tables. */
static bool is_landing_place(Unwinder *unwinder, const UnwindInput *input, uint64_t address)
{
	Place place = { 0 };
	if (!locate(unwinder, input, address, STOP_INTERRUPTED, &place) || !place.region.cfi)
		return false;
	const Rule *rule = place.rule;
	return rule->kind != RULE_EXACT || (rule->cfa_register == CPU_STACK_POINTER && rule->cfa_offset == WORD_SIZE);
}

/*
 * For a frame whose caller was refused. A coroutine library enters a function without calling it, and plants a filler
 * or the address of its own clean-up code where the tables say that the return address is.
 */
static bool starts_coroutine(Unwinder *unwinder, const UnwindInput *input, const Rule *rule, const Frame *frame)
{
	Frame caller;
	if (rule->kind != RULE_EXACT || !apply(input, rule, frame, &caller))
		return false;
	uint64_t top = caller.registers.values[CPU_STACK_POINTER],
		 planted = caller.registers.values[CPU_INSTRUCTION_POINTER];
	return top % CPU_STACK_ALIGNMENT == 0 && top > frame->registers.values[CPU_STACK_POINTER] &&
	       (is_filler(planted) || is_landing_place(unwinder, input, planted));
}

static TakeoverResult offer(Unwinder *unwinder, Takeover *takeover, const Frame *frame, Frame *caller, Place *place)
{
	const UnwindInput *input = takeover->input;
	takeover->frame = frame;
	takeover->stop = place->stop;
	takeover->caller = caller;
	takeover->caller_stop = STOP_CALL;
	TakeoverResult result = input->take_over(takeover, input->take_over_data);
	if (result == TAKEOVER_STEPPED &&
	    !locate(unwinder, input, caller->registers.values[CPU_INSTRUCTION_POINTER], takeover->caller_stop, place))
		return TAKEOVER_STUCK;
	return result;
}

void unwinder_walk(Unwinder *unwinder, const UnwindInput *input, UnwoundStack *stack)
{
	Frame frames[2];
	frames[0] = (Frame){ .registers = input->registers, .known = (1U << CPU_REGISTER_COUNT) - 1 };
	Place place = { 0 };
	stack->count = 0;
	stack->whole = false;
	if (!locate(unwinder, input, input->registers.values[CPU_INSTRUCTION_POINTER],
	            input->in_syscall ? STOP_SYSCALL : STOP_INTERRUPTED, &place))
		return;

	Takeover takeover = { .input = input, .region = &place.region, .stack = stack };
	for (uint32_t depth = 0; depth < UNWIND_MAX_FRAMES; depth++) {
		const Frame *frame = &frames[depth % 2];
		uint64_t elf_address = frame->registers.values[CPU_INSTRUCTION_POINTER] - place.region.bias;
		bool is_past = place.stop != STOP_INTERRUPTED && !place.rule->is_trampoline;
		stack->stack_pointers[stack->count] = frame->registers.values[CPU_STACK_POINTER];
		stack->frames[stack->count++] = (UnwoundFrame){ place.region.module, elf_address - is_past };
		TakeoverResult taken = input->take_over
		                               ? offer(unwinder, &takeover, frame, &frames[(depth + 1) % 2], &place)
		                               : TAKEOVER_DECLINED;
		if (taken == TAKEOVER_STEPPED)
			continue;
		if (taken != TAKEOVER_DECLINED) {
			stack->whole = taken == TAKEOVER_OUTERMOST;
			return;
		}
		stack->whole = is_outermost(input, place.rule, frame);
		if (stack->whole)
			return;
		const Rule *rule = place.rule;
		if (!step(unwinder, input, frame, &frames[(depth + 1) % 2], &place)) {
			stack->whole = starts_coroutine(unwinder, input, rule, frame);
			return;
		}
	}
}
