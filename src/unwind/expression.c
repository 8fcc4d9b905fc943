#include "unwind/expression.h"

#include <dwarf.h>

enum {
	MAX_DEPTH = 32,
	MAX_STEPS = 256,
	BRANCH_SIZE = 3,
};

typedef struct {
	uint64_t values[MAX_DEPTH];
	size_t depth;
	bool failed;
} Machine;

static void push(Machine *machine, uint64_t value)
{
	if (machine->depth < MAX_DEPTH)
		machine->values[machine->depth++] = value;
	else
		machine->failed = true;
}

static uint64_t peek(Machine *machine, uint64_t below_top)
{
	if (below_top < machine->depth)
		return machine->values[machine->depth - 1 - below_top];
	machine->failed = true;
	return 0;
}

static uint64_t pop(Machine *machine)
{
	uint64_t value = peek(machine, 0);
	machine->depth -= machine->depth > 0;
	return value;
}

static uint64_t combine(Machine *machine, uint8_t atom)
{
	uint64_t b = pop(machine), a = pop(machine);
	switch (atom) {
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_and:
		return a & b;
	case DW_OP_or:
		return a | b;
	case DW_OP_xor:
		return a ^ b;
	case DW_OP_shl:
		return b < 64 ? a << b : 0;
	case DW_OP_shr:
		return b < 64 ? a >> b : 0;
	case DW_OP_shra:
		return (int64_t)a >> MIN(b, 63);
	case DW_OP_eq:
		return a == b;
	case DW_OP_ne:
		return a != b;
	case DW_OP_lt:
		return (int64_t)a < (int64_t)b;
	case DW_OP_le:
		return (int64_t)a <= (int64_t)b;
	case DW_OP_gt:
		return (int64_t)a > (int64_t)b;
	case DW_OP_ge:
		return (int64_t)a >= (int64_t)b;
	default:
		machine->failed = true;
		return 0;
	}
}

static void execute(Machine *machine, const Dwarf_Op *operation, const UnwindInput *input, const Frame *frame,
                    uint64_t cfa)
{
	uint64_t value = 0;
	switch (operation->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		value = operation->atom - DW_OP_lit0;
		break;
	case DW_OP_const1u ... DW_OP_consts:
		value = operation->number;
		break;
	case DW_OP_call_frame_cfa:
		value = cfa;
		break;
	case DW_OP_breg0 ... DW_OP_breg31:
		machine->failed |= !frame_get(frame, operation->atom - DW_OP_breg0, &value);
		value += operation->number;
		break;
	case DW_OP_bregx:
		machine->failed |= !frame_get(frame, operation->number, &value);
		value += operation->number2;
		break;
	case DW_OP_deref:
		if (!stack_read(input, pop(machine), &value))
			machine->failed = true;
		break;
	case DW_OP_plus_uconst:
		value = pop(machine) + operation->number;
		break;
	case DW_OP_neg:
		value = -pop(machine);
		break;
	case DW_OP_not:
		value = ~pop(machine);
		break;
	case DW_OP_dup:
	case DW_OP_over:
		value = peek(machine, operation->atom == DW_OP_over);
		break;
	case DW_OP_pick:
		value = peek(machine, operation->number);
		break;
	case DW_OP_swap: {
		uint64_t top = pop(machine);
		value = pop(machine);
		push(machine, top);
		break;
	}
	case DW_OP_drop:
		pop(machine);
		return;
	case DW_OP_nop:
	case DW_OP_stack_value:
		return;
	default:
		value = combine(machine, operation->atom);
	}
	push(machine, value);
}

/* The index of the operation that a branch leads to. */
static size_t branch_target(Expression expression, const Dwarf_Op *branch)
{
	uint64_t offset = branch->offset + BRANCH_SIZE + (int16_t)branch->number;
	size_t index = 0;
	while (index < expression.count && expression.operations[index].offset != offset)
		index++;
	return index;
}

bool expression_evaluate(Expression expression, const UnwindInput *input, const Frame *frame, uint64_t cfa,
                         uint64_t *result)
{
	Machine machine = { .failed = expression.count > MAX_STEPS };
	for (size_t index = 0, steps = 0; index < expression.count && !machine.failed; steps++) {
		const Dwarf_Op *operation = &expression.operations[index++];
		if (operation->atom != DW_OP_skip && operation->atom != DW_OP_bra)
			execute(&machine, operation, input, frame, cfa);
		else if (operation->atom == DW_OP_skip || pop(&machine))
			index = branch_target(expression, operation);
		machine.failed |= steps == MAX_STEPS;
	}
	*result = pop(&machine);
	return !machine.failed;
}

bool expression_gives_value(Expression expression)
{
	return expression.operations[expression.count - 1].atom == DW_OP_stack_value;
}
