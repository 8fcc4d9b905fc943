#include "runtime/hotspot/walk.h"

enum {
	WORD_SIZE = 8,
	/* Around some calls of stubs, compiled code pushes a few words that its frame's size leaves out. */
	MOST_PUSHED_WORDS = 4,
	/* The interpreter's frame, from its frame pointer. */
	RETURN_ADDRESS_AT = WORD_SIZE,
	CALLERS_STACK_AT = -1 * WORD_SIZE,
	METHOD_AT = -3 * WORD_SIZE,
	BYTECODE_POINTER_AT = -8 * WORD_SIZE,
	/* Its registers. During a call, r13 holds the caller's stack pointer instead, and then the return address. */
	METHOD_REGISTER = CPU_RBX,
	BYTECODE_REGISTER = CPU_R13,
	/* Arguments and local variables lie between the stack pointers of caller and callee. */
	MOST_LOCALS_SIZE = 4096,
	NOTABLE_VAGUE_SAMPLES = 200,
};

static const FrameShape FRAMELESS = { CPU_STACK_POINTER, WORD_SIZE, 0 };
static const FrameShape LINKED = { CPU_FRAME_POINTER, 2 * WORD_SIZE, -2 * WORD_SIZE };
/* The barrier at a compiled method's entry pushes -1 before it links its frame. */
static const FrameShape ENTRY_BARRIER = { CPU_FRAME_POINTER, 3 * WORD_SIZE, -3 * WORD_SIZE };

typedef struct {
	JavaProcess *process;
	Takeover *takeover;
	uint64_t pc, sp, fp;
} Step;

/* Who can have made a call. */
typedef enum {
	CALLER_OF_METHOD,
	CALLER_OF_STUB,
} CallerKind;

static uint64_t stack_word(const Step *step, uint64_t address)
{
	uint64_t word;
	return stack_read(step->takeover->input, address, &word) ? word : 0;
}

static uint64_t register_value(const Step *step, int which)
{
	uint64_t value;
	return frame_get(step->takeover->frame, which, &value) ? value : 0;
}

static void name_frame(const Step *step, UnwoundFrame frame)
{
	UnwoundStack *stack = step->takeover->stack;
	stack->frames[stack->count - 1] = frame;
}

static bool is_return_address(const Step *step, uint64_t address, CallerKind kind)
{
	const UnwindInput *input = step->takeover->input;
	Site site;
	if (address && address == step->process->call_stub_return)
		return true;
	if (!code_heaps_contain(step->process->heaps, address))
		return kind == CALLER_OF_STUB && input->find_region(address, input->data);
	if (!site_find(step->process, address, STOP_CALL, &site))
		return false;
	return site.kind == BLOB_INTERPRETER || site.is_safepoint || site.is_deoptimised ||
	       (site.follows_call && (kind == CALLER_OF_STUB || site.kind == BLOB_NATIVE_WRAPPER));
}

static bool return_to(const Step *step, uint64_t pc, uint64_t sp, uint64_t fp, CallerKind kind)
{
	bool moves_outward = sp > step->sp || (sp == step->sp && step->takeover->stop != STOP_CALL);
	if (!moves_outward || !is_return_address(step, pc, kind))
		return false;
	Frame *caller = step->takeover->caller;
	caller->registers.values[CPU_INSTRUCTION_POINTER] = pc;
	caller->registers.values[CPU_STACK_POINTER] = sp;
	caller->registers.values[CPU_FRAME_POINTER] = fp;
	caller->known = 1U << CPU_INSTRUCTION_POINTER | 1U << CPU_STACK_POINTER | 1U << CPU_FRAME_POINTER;
	return true;
}

static bool leave(const Step *step, FrameShape shape, CallerKind kind)
{
	uint64_t top = (shape.base == CPU_FRAME_POINTER ? step->fp : step->sp) + shape.size;
	return shape.size > 0 &&
	       return_to(step, stack_word(step, top - WORD_SIZE), top,
	                 shape.frame_pointer_at ? stack_word(step, top + shape.frame_pointer_at) : step->fp, kind);
}

static bool leave_compiled(const Step *step, Site site, bool may_have_pushed)
{
	bool is_interrupted = step->takeover->stop != STOP_CALL;
	Site original;
	if (site.is_deoptimised &&
	    site_find(step->process, stack_word(step, step->sp + site.original_pc_at), STOP_CALL, &original) &&
	    original.is_safepoint)
		site.frame = original.frame;
	name_frame(step, site.frame);
	if (is_interrupted && site.is_vague && ++step->process->vague_samples == NOTABLE_VAGUE_SAMPLES)
		runtime_caveat(step->process->build,
		               "The JVM says which inlined method is running only at safepoints, so CPU time may have "
		               "moved between methods that were compiled together. For exact lines, start it with "
		               "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints.");
	for (int pushed = 0; pushed <= (may_have_pushed ? MOST_PUSHED_WORDS : 0);
	     pushed++, site.shape.size += WORD_SIZE)
		if (leave(step, site.shape, CALLER_OF_METHOD))
			return true;
	return is_interrupted && leave(step, FRAMELESS, CALLER_OF_METHOD);
}

/*
 * For a thread that is entering a method, through the interpreter or an adapter. It has the return address on top of
 * the stack or, while it makes room for local variables, in rax.
 */
static bool leave_entry(const Step *step)
{
	uint64_t callers_sp = register_value(step, BYTECODE_REGISTER);
	return callers_sp - step->sp <= MOST_LOCALS_SIZE &&
	       (return_to(step, register_value(step, CPU_RAX), callers_sp, step->fp, CALLER_OF_METHOD) ||
	        return_to(step, stack_word(step, step->sp), callers_sp, step->fp, CALLER_OF_METHOD));
}

static bool leave_stub(const Step *step, const Site *site)
{
	bool is_interrupted = step->takeover->stop != STOP_CALL;
	if (is_interrupted)
		name_frame(step, site->frame);
	else
		step->takeover->stack->count--;
	/* The interpreter's frame pointer outlasts a stub that has none, so the chain would skip a frame. */
	return leave(step, site->shape, CALLER_OF_STUB) ||
	       (is_interrupted && (leave(step, FRAMELESS, CALLER_OF_METHOD) || leave_entry(step))) ||
	       leave(step, stack_word(step, step->fp + WORD_SIZE) == UINT64_MAX ? ENTRY_BARRIER : LINKED,
	             CALLER_OF_STUB);
}

static bool is_in_bytecode(const JavaMethod *method, uint64_t address)
{
	return address - method->bytecode_address < method->bytecode_size;
}

/* A frame's bytecode pointer must lie in its method, which shows that the method is still the one it called. */
static void name_interpreted(const Step *step)
{
	bool has_method = step->sp <= step->fp + METHOD_AT, is_built = step->sp <= step->fp + BYTECODE_POINTER_AT;
	uint64_t address = has_method ? stack_word(step, step->fp + METHOD_AT) : register_value(step, METHOD_REGISTER);
	const JavaMethod *method = java_methods_find(step->process->methods, address, step->process->time_ns);
	int64_t bytecode_index = -1;
	if (method && method->bytecode_size && is_built) {
		uint64_t at = register_value(step, BYTECODE_REGISTER);
		at = is_in_bytecode(method, at) ? at : stack_word(step, step->fp + BYTECODE_POINTER_AT);
		bytecode_index = (int64_t)(at - method->bytecode_address);
		method = is_in_bytecode(method, at) ? method : NULL;
	}
	name_frame(step, site_of_method(step->process, method, bytecode_index));
}

static bool leave_interpreted(const Step *step)
{
	uint64_t r13 = register_value(step, BYTECODE_REGISTER);
	if (step->takeover->stop != STOP_CALL) {
		/* The frame pointer is the caller's until the frame is begun, and again once it is taken down. */
		bool is_begun = step->fp >= step->sp && step->fp < r13;
		if ((!is_begun && leave_entry(step)) ||
		    return_to(step, r13, register_value(step, METHOD_REGISTER), step->fp, CALLER_OF_METHOD)) {
			step->takeover->stack->count--;
			return true;
		}
	}
	name_interpreted(step);
	uint64_t callers_sp = step->sp == step->fp ? r13 : stack_word(step, step->fp + CALLERS_STACK_AT);
	return step->fp >= step->sp && callers_sp > step->fp &&
	       return_to(step, stack_word(step, step->fp + RETURN_ADDRESS_AT), callers_sp, stack_word(step, step->fp),
	                 CALLER_OF_METHOD);
}

TakeoverResult java_step(JavaProcess *process, Takeover *takeover)
{
	Step step = { .process = process, .takeover = takeover };
	step.pc = register_value(&step, CPU_INSTRUCTION_POINTER);
	step.sp = register_value(&step, CPU_STACK_POINTER);
	step.fp = register_value(&step, CPU_FRAME_POINTER);
	Site site;
	if (!site_find(process, step.pc, takeover->stop, &site)) {
		name_frame(&step, site_of_method(process, NULL, 0));
		return TAKEOVER_STUCK;
	}
	bool has_left = site.kind == BLOB_INTERPRETER ? leave_interpreted(&step)
	                : site.kind == BLOB_STUB
	                        ? leave_stub(&step, &site)
	                        : leave_compiled(&step, site, takeover->stop != STOP_CALL || !site.is_safepoint);
	return has_left ? TAKEOVER_STEPPED : TAKEOVER_STUCK;
}
