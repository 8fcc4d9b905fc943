/* Stacks at timer ticks, counter overflows and syscalls. */
#pragma once

#include "capture/bpf/budget.h"
#include "capture/bpf/calls.h"
#include "capture/bpf/identity.h"
#include "capture/bpf/stacks.h"

static __always_inline int send_sample(struct bpf_perf_event_data *context, struct raw_event event)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct raw_thread *thread = target_thread(task);
	struct raw_cpu *cpu = thread ? this_cpu() : 0;
	if (!cpu)
		return 0;
	note_goroutine(task, thread);
	event.time_ns = bpf_ktime_get_ns();
	event.thread = thread->key;
	cpu->samples += event.kind == EVENT_SAMPLE;

	bool in_user_code = context->registers[WORD_CS] & 3;
	if (event.kind == EVENT_SAMPLE && !in_user_code && !(task->flags & PF_EXITING)) {
		event.syscall = current_syscall(task);
		event.value = file_object(cpu, file_in_use(task, event.syscall), event.time_ns);
	}
	if (event.kind == EVENT_SAMPLE && task->se.sum_exec_runtime - thread->usage_sent_ns >= USAGE_INTERVAL_NS)
		send_usage(cpu, task, thread, false, event.time_ns);

	struct taken_stack taken = take_stack(context, cpu, task, thread, TAKE_USER | TAKE_KERNEL_OF_CONTEXT);
	/* A precise event names an earlier instruction than the one that was interrupted, whose stack we have. */
	if (taken.record && in_user_code && context->registers[WORD_IP] != taken.record->registers[WORD_IP])
		taken.record->precise_ip = context->registers[WORD_IP];
	if (taken.record)
		taken.record->registers[WORD_IP] =
			address_behind_uprobe(task, thread, taken.record->registers[WORD_IP], in_user_code);
	send_stack(cpu, taken, &event);
	return 0;
}

SEC("perf_event")
int on_timer(struct bpf_perf_event_data *context)
{
	return send_sample(context, (struct raw_event){ .kind = EVENT_SAMPLE, .count = context->sample_period });
}

/* An event that a child inherits keeps its program but not its cookie, so each counter has a program. */
#define ON_COUNTER(index)                                                                                              \
	SEC("perf_event")                                                                                              \
	int on_counter_##index(struct bpf_perf_event_data *context)                                                    \
	{                                                                                                              \
		struct raw_event event = { .kind = EVENT_COUNTER_SAMPLE,                                               \
			                   .detail = (index),                                                          \
			                   .value = context->sample_period };                                          \
		return send_sample(context, event);                                                                    \
	}

ON_COUNTER(0)
ON_COUNTER(1)
ON_COUNTER(2)
ON_COUNTER(3)

SEC("tp_btf/sys_enter")
int BPF_PROG(on_sys_enter)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct raw_thread *thread = target_thread(task);
	struct raw_cpu *cpu = thread ? this_cpu() : 0;
	if (!cpu)
		return 0;
	struct raw_event event = {
		.kind = EVENT_SYSCALL_STACK,
		.time_ns = bpf_ktime_get_ns(),
		.thread = thread->key,
		.count = ++thread->skipped_syscalls,
		.syscall = current_syscall(task),
	};
	if (!budget_allows(cpu, cpu->syscall_spent_ns, event.time_ns)) {
		cpu->losses[LOSS_THINNED]++;
		return 0;
	}
	thread->skipped_syscalls = 0;
	budget_charge(&cpu->syscall_spent_ns, event.time_ns, send_own_stack(cpu, task, thread, &event), 10);
	return 0;
}
