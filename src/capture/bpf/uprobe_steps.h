/* Where a thread really stands while the kernel handles a uprobe for it. */
#pragma once

#include "capture/bpf/kernel.h"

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
	MAX_INSTRUCTION_SIZE = 15,
};

/*
 * The kernel single-steps a copy of the probed instruction in a page of its own. Before that, the thread stands just
 * past the breakpoint, which after a return is outside the function. `task` must be the current one.
 */
static __always_inline uint64_t address_behind_uprobe(struct task_struct *task, uint64_t ip, bool in_user_code)
{
	struct task_struct___probed *probed = (void *)task;
	struct uprobe_task *state = bpf_core_field_exists(probed->utask) ? BPF_CORE_READ(probed, utask) : 0;
	if (!state)
		return ip;
	if (BPF_CORE_READ(state, active_uprobe)) {
		uint64_t progress = ip - BPF_CORE_READ(state, xol_vaddr);
		return progress <= MAX_INSTRUCTION_SIZE ? BPF_CORE_READ(state, vaddr) + progress : ip;
	}
	if (in_user_code)
		return ip;
	uint8_t before = 0;
	bpf_probe_read_user(&before, sizeof before, (void *)(ip - 1));
	return ip - (before == BREAKPOINT && (long)user_registers(task)->orig_ax < 0);
}
