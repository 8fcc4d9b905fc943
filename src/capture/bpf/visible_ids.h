/* The ids that a task has in the PID namespaces above its own. */
#pragma once

#include "capture/bpf/kernel.h"

static __always_inline struct upid *id_at_level(struct pid *pid, uint64_t level)
{
	return (void *)pid + bpf_core_field_offset(struct pid, numbers) + level * bpf_core_type_size(struct upid);
}

struct id_search {
	struct pid *pid;
	uint32_t namespace;
	uint32_t id;
};

static long look_at_level(uint32_t level, struct id_search *search)
{
	struct upid *number = id_at_level(search->pid, level);
	if (BPF_CORE_READ(number, ns, ns.inum) != search->namespace)
		return 0;
	search->id = BPF_CORE_READ(number, nr);
	return 1;
}

__noinline uint32_t visible_number(uint64_t pid, uint32_t namespace)
{
	struct id_search search = { (struct pid *)pid, namespace, 0 };
	bpf_loop(BPF_CORE_READ((struct pid *)pid, level) + 1, look_at_level, &search, 0);
	return search.id;
}

/* 0 if the task is hidden from there. */
static __always_inline uint32_t id_in_namespace(struct task_struct *task, uint32_t namespace)
{
	return visible_number((uint64_t)BPF_CORE_READ(task, thread_pid), namespace);
}
