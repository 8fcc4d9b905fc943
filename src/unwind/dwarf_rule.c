#include "unwind/dwarf_rule.h"

#include <dwarf.h>
#include <stdlib.h>

static void set_expression(Rule *rule, int index, const Dwarf_Op *operations, size_t count)
{
	if (!rule->expressions)
		rule->expressions = g_new0(Expression, CPU_REGISTER_COUNT + 1);
	rule->expressions[index] = (Expression){ operations, count };
}

static bool read_cfa(Dwarf_Frame *frame, Rule *rule)
{
	Dwarf_Op *operations;
	size_t count;
	if (dwarf_frame_cfa(frame, &operations, &count) != 0 || count == 0)
		return false;
	if (count == 1 && operations->atom == DW_OP_bregx) {
		rule->cfa_register = operations->number;
		rule->cfa_offset = operations->number2;
		return operations->number < CPU_REGISTER_COUNT;
	}
	rule->cfa_register = CPU_REGISTER_COUNT;
	set_expression(rule, CPU_REGISTER_COUNT, operations, count);
	return true;
}

/* Returns false if the register is undefined. libdw spells the simple rules as expressions in the caller's array. */
static bool read_register(Dwarf_Frame *frame, CpuRegister which, Rule *rule)
{
	Dwarf_Op simple[3], *operations;
	size_t count;
	if (dwarf_frame_register(frame, which, simple, &operations, &count) != 0)
		return true;
	if (count == 0)
		return !operations;

	if (operations != simple) {
		set_expression(rule, which, operations, count);
		rule_save(rule, which, SAVED_BY_EXPRESSION, which);
	} else if (simple[0].atom == DW_OP_regx && simple[0].number < CPU_REGISTER_COUNT) {
		rule_save(rule, which, SAVED_IN_REGISTER, simple[0].number);
	} else if (simple[0].atom == DW_OP_call_frame_cfa && simple[count - 1].atom != DW_OP_stack_value) {
		rule_save(rule, which, SAVED_AT_OFFSET, count > 1 ? simple[1].number : 0);
	} else {
		rule->kept &= ~(1U << which);
	}
	return true;
}

bool dwarf_rule_find(Dwarf_CFI *table, uint64_t elf_address, Rule *rule)
{
	Dwarf_Frame *frame;
	if (!table || dwarf_cfi_addrframe(table, elf_address, &frame) != 0)
		return false;
	bool is_signal;
	if (dwarf_frame_info(frame, NULL, NULL, &is_signal) != CPU_INSTRUCTION_POINTER || !read_cfa(frame, rule)) {
		rule->kind = RULE_DEAD_END;
	} else {
		rule->kind = is_signal ? RULE_SIGNAL : RULE_EXACT;
		/* libdw calls an unmentioned %rbx undefined, so the ABI decides what is kept. */
		rule->kept = CPU_CALLEE_SAVED;
		for (CpuRegister which = 0; which < CPU_REGISTER_COUNT; which++)
			if (!read_register(frame, which, rule) && which == CPU_INSTRUCTION_POINTER)
				rule->kind = RULE_OUTERMOST;
	}
	free(frame);
	return true;
}
