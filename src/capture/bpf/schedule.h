/* Switches and wake-ups, with the stacks of waits and wakers. */
#pragma once

#include "capture/bpf/budget.h"
#include "capture/bpf/disk.h"
#include "capture/bpf/interrupts.h"
#include "capture/bpf/stacks.h"
#include "capture/bpf/waits.h"

enum {
	FOLLOWED_SWITCHES = 64
};

static __always_inline bool is_throttled(struct task_struct *task)
{
	if (bpf_core_field_exists(task->throttled))
		return task->throttled;
	return bpf_core_field_exists(struct cfs_rq, throttle_count) && task->se.cfs_rq->throttle_count > 0;
}

static __always_inline ThreadState off_cpu_state(struct task_struct *task, unsigned int state)
{
	if (!state)
		return is_throttled(task) ? THREAD_THROTTLED : THREAD_PREEMPTED;
	if (state & TASK_DEAD)
		return THREAD_DEAD;
	if (state & TASK_STOPPED_OR_TRACED)
		return THREAD_STOPPED;
	if (state & TASK_UNINTERRUPTIBLE)
		return BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait) ? THREAD_IO_WAIT : THREAD_UNINTERRUPTIBLE;
	return THREAD_SLEEPING;
}

/* Apart from its caller, or the two would need more stack than Linux 6.1 allows. */
static __noinline void send_own_wait(struct raw_cpu *cpu, struct task_struct *task, struct raw_thread *thread,
                                     struct raw_event *change)
{
	send_wait(cpu, (struct user){ task, false }, thread, change, &cpu->scratch);
}

static __always_inline void begin_wait(struct raw_cpu *cpu, struct task_struct *task, struct raw_thread *thread,
                                       const struct raw_event *change)
{
	uint64_t now_ns = change->time_ns;
	thread->off_since_ns = now_ns;
	thread->state = change->detail;
	thread->stack_deferred = false;
	if (change->detail == THREAD_IO_WAIT)
		note_disk_use(now_ns);
	if (change->detail == THREAD_DEAD || !settings.schedule_stacks)
		return;

	struct raw_event event = {
		.kind = EVENT_WAIT_STACK, .time_ns = now_ns, .value = now_ns, .thread = thread->key
	};
	if (budget_allows(cpu, cpu->eager_spent_ns, now_ns))
		charge_eager(cpu, now_ns, send_own_stack(cpu, task, thread, &event));
	else if (settings.resumes_anywhere || change->syscall)
		thread->stack_deferred = true;
	else if (budget_allows(cpu, cpu->deferred_spent_ns, now_ns))
		charge_deferred(cpu, now_ns, send_own_stack(cpu, task, thread, &event));
	else
		cpu->losses[LOSS_THINNED]++;
}

/* The sleeper's kernel stack can be read now. Its user stack must wait until its address space is back. */
static __always_inline void end_wait(struct raw_cpu *cpu, struct task_struct *task, struct raw_thread *thread,
                                     uint64_t now_ns)
{
	uint64_t since_ns = thread->off_since_ns, length_ns = now_ns - since_ns;
	thread->off_since_ns = 0;
	if (!since_ns || !settings.schedule_stacks)
		return;

	uint32_t quantum_ns = current_quantum_ns(cpu, now_ns);
	bool is_long = length_ns >= quantum_ns;
	if (is_long && thread->state >= THREAD_SLEEPING) {
		struct raw_event event = {
			.kind = RAW_WAIT_KERNEL_STACK, .time_ns = now_ns, .value = since_ns, .thread = thread->key
		};
		charge_deferred(cpu, now_ns,
		                send_stack(cpu, take_stack(0, cpu, task, thread, TAKE_KERNEL_OF_TASK), &event));
	}
	if (!thread->stack_deferred)
		return;
	/* When one syscall waits several times before its stack can be taken, a long wait keeps its claim. */
	bool claimed = thread->wanted_wait_ns && !thread->wanted_weight_ns;
	if (is_long || (!claimed && bpf_get_prandom_u32() % quantum_ns < length_ns)) {
		thread->wanted_wait_ns = since_ns;
		thread->wanted_weight_ns = is_long ? 0 : quantum_ns;
	} else {
		cpu->losses[LOSS_THINNED]++;
	}
}

/* Switches among other tasks matter only while they may be keeping the target from this CPU. */
static __always_inline bool follows_outsiders(struct raw_cpu *cpu, struct task_struct *next)
{
	if (!cpu->switches_to_follow)
		return false;
	cpu->switches_to_follow = next->pid ? cpu->switches_to_follow - 1 : 0;
	return true;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_sched_switch, bool preempted, struct task_struct *previous, struct task_struct *next,
             unsigned int state)
{
	struct raw_cpu *cpu = this_cpu();
	if (!cpu)
		return 0;
	struct raw_thread *leaving = previous->pid ? target_thread(previous) : 0;
	struct raw_thread *entering = next->pid ? target_thread(next) : 0;
	if (leaving)
		note_goroutine(previous, leaving);
	uint64_t now_ns = bpf_ktime_get_ns(), last_ns = cpu->last_switch_ns;
	cpu->last_switch_ns = now_ns;
	cpu->current_id = next->pid;
	cpu->hard_cause = cpu->soft_cause = 0;
	cpu->resume_wanted = false;
	/* The compiler would test both pointers with one OR, which older verifiers refuse. */
	uint64_t leaving_key = leaving ? leaving->key : 0, entering_key = entering ? entering->key : 0;
	OPAQUE(leaving_key);
	OPAQUE(entering_key);
	if (!leaving_key && !entering_key && !follows_outsiders(cpu, next)) {
		cpu->switches_skipped = true;
		return 0;
	}

	struct raw_event event = {
		.kind = EVENT_SWITCH,
		.time_ns = now_ns,
		.value = cpu->switches_skipped && !leaving ? now_ns - last_ns : 0,
		.thread = leaving ? leaving->key : outsider_key(cpu, previous, now_ns),
		.other = entering ? entering->key : outsider_key(cpu, next, now_ns),
		.cpu = bpf_get_smp_processor_id(),
	};
	cpu->switches_skipped = false;
	if (leaving) {
		/* A preempted task is runnable whatever its state says. So is one that a signal kept from sleeping. */
		event.detail = off_cpu_state(previous, preempted || !previous->__state ? 0 : state);
		event.syscall = current_syscall(previous);
		cpu->switches_to_follow = event.detail == THREAD_PREEMPTED ? FOLLOWED_SWITCHES : 0;
		cpu->switches++;
		if (event.detail == THREAD_DEAD)
			send_usage(cpu, previous, leaving, false, now_ns);
	}
	if (leaving && event.detail >= THREAD_SLEEPING && event.detail != THREAD_DEAD)
		send_own_wait(cpu, previous, leaving, &event);
	else
		send_event(cpu, &event);

	if (leaving)
		begin_wait(cpu, previous, leaving, &event);
	if (entering) {
		end_wait(cpu, next, entering, now_ns);
		cpu->resume_wanted = entering->wanted_wait_ns != 0;
	}
	return 0;
}

/* A sleeper's user stack is the same when it resumes as when it left. */
static __always_inline int on_resumption(void)
{
	struct raw_cpu *cpu = this_cpu();
	if (!cpu || !cpu->resume_wanted)
		return 0;
	cpu->resume_wanted = false;
	struct task_struct *task = bpf_get_current_task_btf();
	struct raw_thread *thread = target_thread(task);
	if (!thread || !thread->wanted_wait_ns)
		return 0;

	struct raw_event event = {
		.kind = EVENT_WAIT_STACK,
		.time_ns = bpf_ktime_get_ns(),
		.value = thread->wanted_wait_ns,
		.thread = thread->key,
		.count = thread->wanted_weight_ns,
	};
	thread->wanted_wait_ns = 0;
	charge_deferred(cpu, event.time_ns, send_own_stack(cpu, task, thread, &event));
	return 0;
}

/* Some kernels run no program at a switch away from certain tasks. The thread that resumes then makes up for it. */
static __always_inline void send_unseen_switch(struct raw_cpu *cpu, struct task_struct *task)
{
	struct raw_event event = { .kind = EVENT_SWITCH,
		                   .time_ns = bpf_ktime_get_ns(),
		                   .thread = cpu->current_id | RAW_OUTSIDE_KEY,
		                   .cpu = bpf_get_smp_processor_id() };
	uint64_t last_ns = cpu->last_switch_ns;
	cpu->last_switch_ns = event.time_ns;
	cpu->current_id = task->pid;
	struct raw_thread *thread = target_thread(task);
	if (!thread || !thread->off_since_ns) {
		cpu->switches_skipped = true;
		return;
	}
	event.other = thread->key;
	event.value = cpu->switches_skipped && last_ns ? event.time_ns - last_ns : 0;
	cpu->switches_skipped = false;
	send_event(cpu, &event);
	end_wait(cpu, task, thread, event.time_ns);
	cpu->resume_wanted = thread->wanted_wait_ns != 0;
}

SEC("tp_btf/sched_exit_tp")
int BPF_PROG(on_sched_exit_tp)
{
	struct raw_cpu *cpu = this_cpu();
	struct task_struct *task = bpf_get_current_task_btf();
	if (cpu && cpu->current_id != (uint32_t)task->pid)
		send_unseen_switch(cpu, task);
	return on_resumption();
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_sys_exit)
{
	return on_resumption();
}

static __always_inline void send_waker_stack(struct raw_cpu *cpu, struct task_struct *task, struct raw_thread *waker,
                                             uint32_t woken_key, uint64_t waited_ns, uint64_t now_ns)
{
	struct raw_event event = {
		.kind = EVENT_WAKER_STACK, .time_ns = now_ns, .thread = waker->key, .other = woken_key
	};
	if (!settings.schedule_stacks)
		return;
	if (budget_allows(cpu, cpu->eager_spent_ns, now_ns))
		charge_eager(cpu, now_ns, send_own_stack(cpu, task, waker, &event));
	else if (waited_ns >= current_quantum_ns(cpu, now_ns))
		charge_deferred(cpu, now_ns, send_own_stack(cpu, task, waker, &event));
}

static __always_inline bool has_signal(struct task_struct *task)
{
	return (task->pending.signal.sig[0] | task->signal->shared_pending.signal.sig[0]) & ~task->blocked.sig[0];
}

SEC("tp_btf/sched_waking")
int BPF_PROG(on_sched_waking, struct task_struct *task)
{
	struct raw_thread *woken = target_thread(task);
	struct raw_cpu *cpu = woken ? this_cpu() : 0;
	if (!cpu)
		return 0;

	struct task_struct *current = bpf_get_current_task_btf();
	struct raw_event event = { .kind = EVENT_WAKE, .time_ns = bpf_ktime_get_ns(), .thread = woken->key };
	struct raw_thread *waker = 0;
	event.detail = wake_cause(cpu, current, &event.other);
	if (event.detail == WAKE_THREAD && !event.other) {
		waker = target_thread(current);
		event.other = waker ? waker->key : outsider_key(cpu, current, event.time_ns);
	}
	if (waker && wakes_one_thread(current))
		event.detail |= WAKE_SINGLE;
	if (is_throttled(task))
		event.detail |= WAKE_THROTTLED;

	/* A thread can be woken on its way to sleep, before its switch. */
	uint64_t since_ns = woken->off_since_ns;
	bool is_asleep = since_ns && since_ns < event.time_ns && woken->state >= THREAD_SLEEPING;
	if (is_asleep && event.time_ns - since_ns >= LONG_WAIT_NS)
		review_wait(cpu, task, woken, has_signal(task), event.time_ns);
	if (is_asleep && woken->wait.is_on_many && !has_signal(task))
		event.value = wait_ender(cpu, woken, &event, waker != 0);
	send_event(cpu, &event);
	if (waker && is_asleep)
		send_waker_stack(cpu, current, waker, woken->key, event.time_ns - since_ns, event.time_ns);
	return 0;
}
