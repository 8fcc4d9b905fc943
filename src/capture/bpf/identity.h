/* Tells the recorder who a task is, and what it has used. */
#pragma once

#include "capture/bpf/objects.h"
#include "capture/bpf/visible_ids.h"

enum {
	USAGE_INTERVAL_NS = 10000000
};

/* The id that `ps` shows where the recorder runs, or 0 if the task is hidden from there. */
static __always_inline uint32_t visible_id(struct task_struct *task)
{
	return id_in_namespace(task, settings.pid_namespace);
}

/* The id that the task knows itself by. */
static __always_inline struct upid *inner_id(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	return id_at_level(pid, BPF_CORE_READ(pid, level));
}

/* musl gives all threads the same word, on which it joins none. */
static __always_inline uint64_t join_key(struct task_struct *task, const struct raw_thread *thread)
{
	uint64_t word = (uint64_t)BPF_CORE_READ(task, clear_child_tid);
	return word && word != (uint64_t)BPF_CORE_READ(task, group_leader, clear_child_tid) ? futex_key(thread, word)
	                                                                                    : 0;
}

/* `event` comes with its time and key. `name` is a kernel address. */
static __noinline bool send_identity(struct raw_cpu *cpu, struct task_struct *task, struct raw_event *event,
                                     const char *name)
{
	event->kind = RAW_IDENTITY;
	event->detail |= task->flags & PF_KTHREAD ? IDENTITY_OF_KERNEL : 0;
	event->other = visible_id(task->group_leader);
	event->count = visible_id(task);
	uint32_t stamp = 0;
	struct raw_identity *record = reserve_event(cpu, sizeof *record, &stamp);
	if (!record)
		return false;
	bpf_probe_read_kernel_str(record->name, sizeof record->name, name);
	record->pid_namespace = record->inner_id = record->kernel_id = record->kernel_pid = 0;
	if (!(event->thread & RAW_OUTSIDE_KEY)) {
		struct upid *inner = inner_id(task);
		record->pid_namespace = BPF_CORE_READ(inner, ns, ns.inum);
		record->inner_id = BPF_CORE_READ(inner, nr);
		record->kernel_id = task->pid;
		record->kernel_pid = task->tgid;
	}
	ring_commit(&record->event, event, sizeof *record, stamp);
	return true;
}

static __noinline bool send_outsider(struct raw_cpu *cpu, struct task_struct *task, uint64_t now_ns)
{
	struct raw_event event = { .time_ns = now_ns, .thread = task->pid | RAW_OUTSIDE_KEY };
	return send_identity(cpu, task, &event, task->comm);
}

/* The key of a task outside the target. Its id and name are all that we ever take from it. The idle task is 0. */
static __always_inline uint32_t outsider_key(struct raw_cpu *cpu, struct task_struct *task, uint64_t now_ns)
{
	uint32_t id = task->pid;
	if (!id)
		return 0;
	uint64_t fingerprint = (task->start_time + id) ^ *(const uint64_t *)task->comm;
	uint64_t *sent = &cpu->outsiders[id % RAW_OUTSIDER_CACHE_SIZE];
	if (*sent != fingerprint && send_outsider(cpu, task, now_ns))
		*sent = fingerprint;
	return id | RAW_OUTSIDE_KEY;
}

static __always_inline void send_command(struct raw_cpu *cpu, struct user user, uint32_t key, uint64_t now_ns)
{
	uint64_t start = user.task->mm->arg_start, size = user.task->mm->arg_end - start;
	uint32_t stamp = 0;
	struct raw_command *record = reserve_event(cpu, sizeof *record, &stamp);
	if (!record)
		return;
	OPAQUE(size);
	if (size > sizeof record->arguments)
		size = sizeof record->arguments;
	struct raw_event event = { .kind = RAW_COMMAND, .time_ns = now_ns, .thread = key };
	event.count = read_user(user, record->arguments, size, start) ? size : 0;
	ring_commit(&record->event, &event, sizeof *record, stamp);
}

static __noinline void send_usage(struct raw_cpu *cpu, struct task_struct *task, struct raw_thread *thread,
                                  bool is_origin, uint64_t now_ns)
{
	uint32_t stamp = 0;
	struct raw_usage *record = reserve_event(cpu, sizeof *record, &stamp);
	if (!record)
		return;
	bool has_counters = bpf_core_field_exists(task->ioac.syscr);
	record->counts[USAGE_READS] = has_counters ? task->ioac.syscr : 0;
	record->bytes[USAGE_READS] = has_counters ? task->ioac.rchar : 0;
	record->counts[USAGE_WRITES] = has_counters ? task->ioac.syscw : 0;
	record->bytes[USAGE_WRITES] = has_counters ? task->ioac.wchar : 0;
	record->counts[USAGE_PAGE_FAULTS] = task->min_flt + task->maj_flt;
	record->bytes[USAGE_PAGE_FAULTS] = 0;
	record->nice = task->static_prio - NICE_0_PRIORITY;
	record->allowed_cpus = task->nr_cpus_allowed;
	thread->usage_sent_ns = task->se.sum_exec_runtime;
	struct raw_event event = {
		.kind = RAW_USAGE, .detail = is_origin, .time_ns = now_ns, .thread = thread->carrier_key ?: thread->key
	};
	ring_commit(&record->event, &event, sizeof *record, stamp);
}
