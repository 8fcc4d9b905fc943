/* Where a thread really stands while the kernel handles a uprobe for it. */
#pragma once

#include "capture/bpf/kernel.h"
#include "capture/bpf/shared.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct uprobe_task {
	unsigned long vaddr;
	void *active_uprobe;
	unsigned long xol_vaddr;
};

struct task_struct___probed {
	struct uprobe_task *utask;
};

#pragma clang attribute pop

enum {
	BREAKPOINT = 0xcc,
	RETURN = 0xc3,
	FUNCTION_ALIGNMENT = 16,
	MAX_INSTRUCTION_SIZE = 15,
};

/* Some linkers fill the gaps between functions with breakpoints too. */
static __always_inline bool follows_probe(uint64_t ip)
{
	uint8_t before[2] = { 0 };
	bpf_probe_read_user(before, sizeof before, (void *)(ip - sizeof before));
	bool is_padding = ip % FUNCTION_ALIGNMENT == 0 && (before[0] == BREAKPOINT || before[0] == RETURN);
	return before[1] == BREAKPOINT && !is_padding;
}

/*
 * After the trap, the thread stands just past the breakpoint, which after a return is outside the function. The kernel
 * then moves it back, runs the marker program, and emulates the instruction or single-steps a copy in a page of its
 * own. `task` must be the current one.
 */
static __always_inline uint64_t address_behind_uprobe(struct task_struct *task, const struct raw_thread *thread,
                                                      uint64_t ip, bool in_user_code)
{
	struct task_struct___probed *probed = (void *)task;
	struct uprobe_task *state = bpf_core_field_exists(probed->utask) ? probed->utask : 0;
	if (!state)
		return ip;
	if (state->xol_vaddr && ip - state->xol_vaddr <= MAX_INSTRUCTION_SIZE)
		return state->vaddr + ip - state->xol_vaddr;
	const struct pt_regs *registers = user_registers(task);
	if (in_user_code || state->active_uprobe || (long)registers->orig_ax >= 0)
		return ip;
	int64_t stack_change = (int64_t)(registers->sp - thread->probe_sp);
	bool is_moved_back = ip == thread->probe_ip && !stack_change;
	bool has_pushed_or_popped = ip == thread->probe_ip + 1 && (stack_change == -8 || stack_change == 8);
	return ip - (!is_moved_back && !has_pushed_or_popped && follows_probe(ip));
}
