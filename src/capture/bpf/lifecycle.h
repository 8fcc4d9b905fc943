/* How threads join the target: at launch, by fork, or by being there when we attach. */
#pragma once

#include "capture/bpf/schedule.h"

uint32_t last_key = 0;
uint32_t launched_pid = 0;
uint32_t recorder_pid = 0;
uint32_t attached_pid = 0;
uint64_t signalled_ns[RAW_SIGNAL_COUNT] = { 0 }; /* When the launched process was last sent each signal by another. */

static __always_inline void enrol(struct raw_cpu *cpu, struct task_struct *task, struct raw_thread *thread,
                                  uint64_t stack_top, uint64_t now_ns)
{
	thread->pid = visible_id(task->group_leader);
	thread->address_space = (uint64_t)task->mm;
	thread->space_id = task->mm->context.ctx_id;
	thread->stack_top = stack_top;
	thread->wanted_wait_ns = 0;
	uint32_t key = thread->carrier_key ?: thread->key ?: __sync_fetch_and_add(&last_key, 1) + 1;
	struct raw_event identity = { .time_ns = now_ns, .thread = key, .value = join_key(task, thread) };
	send_identity(cpu, task, &identity, task->comm);
	thread->key = key;
	thread->carrier_key = thread->goroutine_slot = 0;
}

/* Unlike sched_process_fork, this fires for the threads of io_uring too. */
SEC("tp_btf/task_newtask")
int BPF_PROG(on_task_newtask, struct task_struct *new_task)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct raw_thread *parent = target_thread(task);
	struct raw_cpu *cpu = parent ? this_cpu() : 0;
	if (!cpu)
		return 0;
	struct raw_thread *child = bpf_task_storage_get(&threads, new_task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!child) {
		cpu->losses[LOSS_EVENTS]++;
		return 0;
	}

	uint64_t now_ns = bpf_ktime_get_ns(), sp = user_registers(new_task)->sp;
	enrol(cpu, new_task, child, sp == user_registers(task)->sp ? parent->stack_top : sp, now_ns);
	child->interrupted_sp = parent->interrupted_sp;
	bool is_process = new_task->tgid != task->tgid;
	child->parent_pid = is_process ? task->tgid : parent->parent_pid;
	parent->vfork_child =
		is_process && child->space_id == parent->space_id ? BPF_CORE_READ(inner_id(new_task), nr) : 0;
	send_event(cpu, &(struct raw_event){
				.kind = EVENT_FORK, .time_ns = now_ns, .thread = child->key, .other = parent->key });
	send_waker_stack(cpu, task, parent, child->key, BASE_QUANTUM_NS, now_ns);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_sched_process_exec, struct task_struct *task)
{
	struct raw_thread *thread = bpf_task_storage_get(&threads, task, 0, 0);
	struct raw_cpu *cpu = thread ? this_cpu() : 0;
	if (!cpu)
		return 0;
	uint64_t now_ns = bpf_ktime_get_ns();
	bool is_launch = !thread->key;
	enrol(cpu, task, thread, user_registers(task)->sp, now_ns);
	send_command(cpu, (struct user){ task, false }, thread->key, now_ns);
	if (is_launch) {
		send_usage(cpu, task, thread, true, now_ns);
		launched_pid = thread->pid;
		send_event(cpu, &(struct raw_event){ .kind = EVENT_PRESENT,
		                                     .time_ns = now_ns,
		                                     .thread = thread->key,
		                                     .cpu = bpf_get_smp_processor_id() });
	}
	return 0;
}

SEC("tp_btf/task_rename")
int BPF_PROG(on_task_rename, struct task_struct *task, const char *name)
{
	struct raw_thread *thread = target_thread(task);
	struct raw_cpu *cpu = thread ? this_cpu() : 0;
	if (!cpu)
		return 0;
	struct raw_event identity = { .time_ns = bpf_ktime_get_ns(),
		                      .thread = thread->carrier_key ?: thread->key,
		                      .detail = BPF_CORE_READ_BITFIELD_PROBED(task, in_execve) ? IDENTITY_IN_EXEC : 0 };
	send_identity(cpu, task, &identity, name);
	return 0;
}

SEC("tp_btf/signal_deliver")
int BPF_PROG(on_signal_deliver)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct raw_thread *thread = target_thread(task);
	uint64_t sp = user_registers(task)->sp;
	if (thread && !on_signal_stack(task, sp))
		thread->interrupted_sp = sp;
	return 0;
}

SEC("tp_btf/signal_generate")
int BPF_PROG(on_signal_generate, uint64_t number, void *information, struct task_struct *task)
{
	(void)information;
	struct raw_thread *thread = target_thread(task);
	OPAQUE(number);
	if (thread && thread->pid == launched_pid && number < RAW_SIGNAL_COUNT &&
	    visible_id(bpf_get_current_task_btf()->group_leader) != recorder_pid)
		signalled_ns[number] = bpf_ktime_get_ns();
	return 0;
}

/* glibc and musl keep a thread's control block at the top of its stack. */
static __always_inline uint64_t guess_stack_top(struct task_struct *task)
{
	uint64_t sp = user_registers(task)->sp, first = task->mm->start_stack, control_block = task->thread.fsbase;
	return first - sp < PLAUSIBLE_STACK_SIZE           ? first
	       : control_block - sp < PLAUSIBLE_STACK_SIZE ? control_block
	                                                   : 0;
}

static __always_inline bool is_on_cpu(struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

static __noinline void send_sleeper_stack(struct raw_cpu *cpu, struct task_struct *task, struct raw_thread *thread)
{
	uint64_t switches = task->nvcsw + task->nivcsw;
	struct raw_event event = { .time_ns = bpf_ktime_get_ns(),
		                   .value = thread->off_since_ns,
		                   .thread = thread->key };
	if (!event.value || is_on_cpu(task))
		return;
	struct taken_stack taken =
		take_stack(0, cpu, task, thread, TAKE_USER | TAKE_KERNEL_OF_TASK | TAKE_FROM_OTHER_TASK);
	bool stayed_asleep = !is_on_cpu(task) && switches == task->nvcsw + task->nivcsw;
	event.kind = stayed_asleep ? EVENT_WAIT_STACK : RAW_VOID;
	send_stack(cpu, taken, &event);
}

static __noinline void adopt(struct raw_cpu *cpu, struct task_struct *task, struct raw_thread *thread)
{
	/* Hooks record the thread from here on, so any change after the state is read below gets its own event. */
	enrol(cpu, task, thread, guess_stack_top(task), bpf_ktime_get_ns());
	struct user user = { task, true };
	thread->parent_pid = thread->pid != attached_pid ? BPF_CORE_READ(task, real_parent, tgid) : 0;
	send_command(cpu, user, thread->key, bpf_ktime_get_ns());
	send_usage(cpu, task, thread, true, bpf_ktime_get_ns());
	struct raw_event event = { .kind = EVENT_PRESENT, .time_ns = bpf_ktime_get_ns(), .thread = thread->key };
	if (is_on_cpu(task)) {
		event.cpu = task->thread_info.cpu;
	} else {
		thread->state = event.detail = off_cpu_state(task, task->__state);
		thread->off_since_ns = event.time_ns;
		event.syscall = current_syscall(task);
	}
	/* This program may sleep, and others then use the CPU's scratch. */
	struct raw_scratch scratch;
	if (event.detail >= THREAD_SLEEPING)
		send_wait(cpu, user, thread, &event, &scratch);
	else
		send_event(cpu, &event);
}

static __noinline void take_leave(struct raw_cpu *cpu, struct task_struct *task, struct raw_thread *thread)
{
	uint64_t now_ns = bpf_ktime_get_ns(), since_ns = thread->off_since_ns;
	send_usage(cpu, task, thread, false, now_ns);
	if (since_ns && since_ns + LONG_WAIT_NS < now_ns && thread->state >= THREAD_SLEEPING && task->__state)
		review_wait(cpu, task, thread, true, now_ns);
}

/* Set while the iterator below is confined to one process that the user named. */
bool adopting = false;

/* Takes the stacks of sleeping threads, at attach and at the end. Returning 1 asks to be run again for this task. */
SEC("iter.s/task")
int visit_task(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct raw_cpu *cpu = this_cpu();
	if (!task || !cpu || task->exit_state)
		return 0;
	struct raw_thread *thread = target_thread(task);
	if (adopting == !!thread)
		return 0;
	if (ring_used(&cpu->stacks) > settings.stack_ring_size / 2 ||
	    ring_used(&cpu->events) > settings.event_ring_size / 2)
		return 1;

	if (!thread) {
		thread = bpf_task_storage_get(&threads, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
		if (!thread)
			return 0;
		adopt(cpu, task, thread);
	} else {
		take_leave(cpu, task, thread);
	}
	if (settings.schedule_stacks)
		send_sleeper_stack(cpu, task, thread);
	return 0;
}
