/* Tells the recorder who a task is. */
#pragma once

#include "capture/bpf/rings.h"

/* The id that `ps` shows where the recorder runs, or 0 if the task is hidden from there. */
static __noinline uint32_t visible_id(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	uint32_t deepest = BPF_CORE_READ(pid, level);
	const struct upid *numbers = (void *)pid + bpf_core_field_offset(struct pid, numbers);
	for (uint32_t level = 0; level <= deepest && level <= MAX_PID_NS_LEVEL; level++) {
		const struct upid *number = (void *)numbers + level * bpf_core_type_size(struct upid);
		if (BPF_CORE_READ(number, ns, ns.inum) == settings.pid_namespace)
			return BPF_CORE_READ(number, nr);
	}
	return 0;
}

static __noinline bool send_identity(struct raw_cpu *cpu, struct task_struct *task, uint32_t key, const char *name,
                                     uint64_t now_ns)
{
	struct raw_event event = {
		.kind = RAW_IDENTITY,
		.detail = (task->flags & PF_KTHREAD) != 0,
		.time_ns = now_ns,
		.thread = key,
		.other = visible_id(task->group_leader),
		.count = visible_id(task),
	};
	uint32_t stamp = 0;
	struct raw_identity *record = reserve_event(cpu, sizeof *record, &stamp);
	if (!record)
		return false;
	bpf_probe_read_kernel_str(record->name, sizeof record->name, name);
	ring_commit(&record->event, &event, sizeof *record, stamp);
	return true;
}

/* The key of a task outside the target. Its id and name are all that we ever take from it. The idle task is 0. */
static __always_inline uint32_t outsider_key(struct raw_cpu *cpu, struct task_struct *task, uint64_t now_ns)
{
	uint32_t id = task->pid;
	if (!id)
		return 0;
	uint64_t fingerprint = (task->start_time + id) ^ *(const uint64_t *)task->comm;
	uint64_t *sent = &cpu->outsiders[id % RAW_OUTSIDER_CACHE_SIZE];
	if (*sent != fingerprint && send_identity(cpu, task, id | RAW_OUTSIDE_KEY, task->comm, now_ns))
		*sent = fingerprint;
	return id | RAW_OUTSIDE_KEY;
}
