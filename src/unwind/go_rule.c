#include "unwind/go_rule.h"

enum {
	WORD_SIZE = 8
};

static bool is_outermost(const GoFunction *function, StopKind stop)
{
	/* These leave the goroutine for good, and start the scheduler on an empty stack. */
	if (g_str_equal(function->name, "runtime.mcall") || g_str_equal(function->name, "runtime.morestack"))
		return stop == STOP_CALL;
	/* Go's own tracebacks end at its signal handler, but the kernel's frame lies beyond. */
	return function->is_top_frame && !g_str_equal(function->name, "runtime.sigtramp");
}

bool go_rule_find(const GoTable *table, uint64_t elf_address, StopKind stop, Rule *rule)
{
	GoFunction function;
	if (!go_table_find(table, elf_address, &function))
		return false;
	if (is_outermost(&function, stop)) {
		rule->kind = RULE_OUTERMOST;
	} else if (function.switches_stack && stop != STOP_SYSCALL) {
		rule->kind = function.frame_size > 0 ? RULE_NONE : RULE_DEAD_END;
	} else {
		/* A signal handler makes it look as if the preempted instruction had called asyncPreempt. */
		rule->kind = g_str_equal(function.name, "runtime.asyncPreempt") ? RULE_SIGNAL : RULE_EXACT;
		rule->cfa_register = CPU_STACK_POINTER;
		rule->cfa_offset = function.frame_size + WORD_SIZE;
		rule->kept = 1U << CPU_FRAME_POINTER;
		rule_save(rule, CPU_INSTRUCTION_POINTER, SAVED_AT_OFFSET, -WORD_SIZE);
		if (function.frame_size)
			rule_save(rule, CPU_FRAME_POINTER, SAVED_AT_OFFSET, -2 * WORD_SIZE);
	}
	return true;
}
