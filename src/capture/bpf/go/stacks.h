/* Finds the goroutine that a thread of a Go program carries. Go is known by its structures, so no hint is needed. */
#pragma once

#include "capture/bpf/rings.h"

enum {
	GO_SIGNAL_STACK_SIZE =
		32 << 10, /* Go gives each thread one. That spares nearly all other programs the search. */
	GO_TLS_OFFSET = -8,
	GO_CURRENT_OFFSET = 184, /* Of m.curg. It is one word more up to Go 1.24. */
	GO_SMALL_STACK = 16 << 10,
	/* Words of the runtime's struct g. */
	G_STACK_LOW = 0,
	G_STACK_TOP = 1,
	G_THREAD = 6,
	G_SAVED_SP = 7,
	G_SAVED_IP = 8,
};

static __always_inline uint64_t go_word(struct user user, uint64_t structure, uint64_t index)
{
	uint64_t word;
	read_user(user, &word, sizeof word, structure + index * sizeof word);
	return word;
}

static __always_inline bool may_be_go(const struct task_struct *task)
{
	return task->sas_ss_size == GO_SIGNAL_STACK_SIZE;
}

/* The m of what may be a g, or 0. An m begins with the g of its system stack, which points back. */
static __always_inline uint64_t go_thread_of(struct user user, uint64_t g)
{
	uint64_t m = g ? go_word(user, g, G_THREAD) : 0, system = m ? go_word(user, m, 0) : 0;
	return system && go_word(user, system, G_THREAD) == m ? m : 0;
}

static __always_inline void lower_to(struct raw_goroutine_stack *stack, uint64_t low, uint64_t address)
{
	if (address >= low && address < stack->from)
		stack->from = address;
}

/* Fills in `thread->go`. A sample that interrupts this finds the same. */
static __always_inline void find_goroutine(struct user user, struct raw_thread *thread)
{
	const struct pt_regs *registers = user_registers(user.task);
	struct raw_goroutine_stack *stack = &thread->go;
	uint64_t m = go_thread_of(user, go_word(user, user.task->thread.fsbase + GO_TLS_OFFSET, 0))
	                     ?: go_thread_of(user, registers->r14);
	uint64_t slot = m + GO_CURRENT_OFFSET, g = m ? go_word(user, slot, 0) : 0;
	if (m && (!g || go_word(user, g, G_THREAD) != m)) {
		slot += sizeof slot;
		g = go_word(user, slot, 0);
		g = g && go_word(user, g, G_THREAD) == m ? g : 0;
	}
	if (!g) {
		stack->top = 0;
		return;
	}
	thread->goroutine_slot = slot;
	uint64_t low = go_word(user, g, G_STACK_LOW);
	stack->from = stack->top = go_word(user, g, G_STACK_TOP);
	stack->low = low;
	stack->saved_sp = go_word(user, g, G_SAVED_SP);
	stack->saved_ip = go_word(user, g, G_SAVED_IP);
	/* A call of the vDSO saves no context. Registers still point into the stack that it left. */
	lower_to(stack, low, stack->top - low <= GO_SMALL_STACK ? low : stack->saved_sp);
	lower_to(stack, low, registers->bp);
	lower_to(stack, low, registers->r12);
}

/* Being global, it is verified once for each program. */
__noinline int find_own_goroutine(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct raw_thread *thread = target_thread(task);
	if (thread)
		find_goroutine((struct user){ task, false }, thread);
	return 0;
}

static __always_inline bool is_on_goroutine(const struct raw_thread *thread, uint64_t sp)
{
	return sp >= thread->go.low && sp <= thread->go.top;
}

/* Where goroutines are not followed, this at least shows when a thread has turned from one to another. */
__noinline int note_own_goroutine(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct raw_thread *thread = target_thread(task);
	if (!thread)
		return 0;
	if (!thread->goroutine_slot)
		find_own_goroutine();
	uint64_t g = thread->goroutine_slot ? go_word((struct user){ task, false }, thread->goroutine_slot, 0) : 0;
	struct raw_cpu *cpu = g != thread->carried ? this_cpu() : 0;
	if (!cpu)
		return 0;
	thread->carried = g;
	send_event(cpu,
	           &(struct raw_event){
			   .kind = EVENT_CARRIES, .time_ns = bpf_ktime_get_ns(), .thread = thread->key, .value = g });
	return 0;
}

/* For the current task, before the time of an event is read. */
static __always_inline void note_goroutine(const struct task_struct *task, const struct raw_thread *thread)
{
	if (may_be_go(task) && !thread->carrier_key)
		note_own_goroutine();
}
