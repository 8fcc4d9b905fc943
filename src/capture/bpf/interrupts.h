/* Tracks what each CPU is really doing when it wakes a thread. In an interrupt, the current task is a bystander. */
#pragma once

#include "capture/bpf/identity.h"

#define SET_ON(tracepoint, field, cause)                                                                               \
	SEC("tp_btf/" #tracepoint)                                                                                     \
	int on_##tracepoint(void)                                                                                      \
	{                                                                                                              \
		struct raw_cpu *cpu = this_cpu();                                                                      \
		if (cpu)                                                                                               \
			cpu->field = cause;                                                                            \
		return 0;                                                                                              \
	}

SET_ON(irq_handler_entry, hard_cause, WAKE_INTERRUPT)
SET_ON(irq_handler_exit, hard_cause, 0)
SET_ON(irq_work_entry, hard_cause, WAKE_INTERRUPT)
SET_ON(irq_work_exit, hard_cause, 0)
SET_ON(hrtimer_expire_entry, hard_cause, WAKE_TIMER)
SET_ON(hrtimer_expire_exit, hard_cause, 0)
SET_ON(softirq_exit, soft_cause, 0)

SEC("tp_btf/softirq_entry")
int BPF_PROG(on_softirq_entry, unsigned int vector)
{
	struct raw_cpu *cpu = this_cpu();
	if (!cpu)
		return 0;
	cpu->packet_is_local = false;
	cpu->ready_socket = 0;
	if (vector == NET_RX_SOFTIRQ)
		cpu->sender_pending = false;
	cpu->soft_cause = vector == TIMER_SOFTIRQ || vector == HRTIMER_SOFTIRQ   ? WAKE_TIMER
	                  : vector == NET_TX_SOFTIRQ || vector == NET_RX_SOFTIRQ ? WAKE_NETWORK
	                  : vector == BLOCK_SOFTIRQ                              ? WAKE_DISK
	                                                                         : WAKE_INTERRUPT;
	return 0;
}

/* Loopback and veth queue a packet here, to be delivered in a softirq on the sender's stack, or by ksoftirqd. */
SEC("tp_btf/netif_rx")
int BPF_PROG(on_netif_rx, struct sk_buff *packet)
{
	struct raw_cpu *cpu = this_cpu();
	if (!cpu)
		return 0;
	cpu->sent_packet = (uint64_t)packet;
	/* A reply made during delivery is still the work of the first sender. */
	if (!cpu->hard_cause && cpu->soft_cause == WAKE_NETWORK && cpu->packet_is_local)
		return 0;

	struct task_struct *task = bpf_get_current_task_btf();
	bool is_sole_sender =
		!cpu->hard_cause && !cpu->soft_cause && (!cpu->sender_pending || cpu->sender_id == (uint32_t)task->pid);
	struct raw_thread *thread = target_thread(task);
	cpu->sender_id = is_sole_sender ? task->pid : 0;
	cpu->sender_key = is_sole_sender && thread ? thread->key : 0;
	cpu->sender_pending = true;
	return 0;
}

SEC("tp_btf/netif_receive_skb")
int BPF_PROG(on_netif_receive_skb, struct sk_buff *packet)
{
	struct raw_cpu *cpu = this_cpu();
	if (!cpu)
		return 0;
	cpu->ready_socket = 0;
	cpu->packet_is_local = (uint64_t)packet == cpu->sent_packet || packet->dev->flags & IFF_LOOPBACK;
	if ((uint64_t)packet == cpu->sent_packet)
		cpu->sent_packet = 0;
	return 0;
}

/* For WAKE_THREAD, sets `*absent_waker` to the waker's key if that is not the current task. */
static __always_inline WakeCause wake_cause(const struct raw_cpu *cpu, struct task_struct *current,
                                            uint32_t *absent_waker)
{
	if (cpu->hard_cause)
		return cpu->hard_cause;
	if (!cpu->soft_cause)
		return current->pid ? WAKE_THREAD : WAKE_INTERRUPT;
	if (cpu->soft_cause != WAKE_NETWORK || !cpu->packet_is_local || !cpu->sender_id)
		return cpu->soft_cause;
	if (cpu->sender_id == (uint32_t)current->pid)
		return WAKE_THREAD;
	*absent_waker = cpu->sender_key;
	return cpu->sender_key ? WAKE_THREAD : WAKE_NETWORK;
}
