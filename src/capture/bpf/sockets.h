/* What sockets add to a wait: which one ended a poll, which one owes an answer, and why TCP is holding data back. */
#pragma once

#include "capture/bpf/calls.h"
#include "capture/bpf/transfers.h"

static __always_inline int on_data_ready(struct sock *socket)
{
	struct raw_cpu *cpu = this_cpu();
	if (cpu)
		cpu->ready_socket = (uint64_t)socket;
	note_arrival(socket);
	return 0;
}

static __always_inline void read_destination(struct task_struct *task, struct raw_destination *out)
{
	struct raw_arguments arguments;
	read_arguments(task, &arguments);
	uint64_t address = arguments.at[4];
	uint16_t syscall = current_syscall(task);
	/* A message's header begins with the address of its destination. */
	if (syscall == SYSCALL_ID(__NR_sendmsg) || syscall == SYSCALL_ID(__NR_sendmmsg))
		bpf_probe_read_user(&address, sizeof address, (void *)arguments.at[1]);
	else if (syscall != SYSCALL_ID(__NR_sendto))
		address = 0;
	bpf_probe_read_user(out, sizeof *out, (void *)address);
}

static __always_inline int on_sent(struct sock *socket, int result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct raw_thread *thread = result > 0 ? target_thread(task) : 0;
	if (!thread)
		return 0;
	thread->asked_file = (uint64_t)socket->sk_socket->file;
	thread->asked_inode = socket->sk_socket->file->f_inode->i_ino;
	if (socket->sk_protocol == IPPROTO_UDP && !socket->__sk_common.skc_dport)
		read_destination(task, &thread->asked_peer);
	else
		thread->asked_peer.family = 0;
	send_transfer(thread, socket, EVENT_SEND, result);
	return 0;
}

static __always_inline int on_received(struct sock *socket, int result, int flags)
{
	bool takes_bytes = result >= 0 && !(flags & (MSG_PEEK | MSG_ERRQUEUE));
	struct raw_thread *thread = takes_bytes ? target_thread(bpf_get_current_task_btf()) : 0;
	if (!thread)
		return 0;
	if (thread->asked_file == (uint64_t)socket->sk_socket->file)
		thread->asked_file = 0;
	send_transfer(thread, socket, EVENT_RECEIVE, result);
	return 0;
}

SEC("tp_btf/sk_data_ready")
int BPF_PROG(on_sk_data_ready, struct sock *socket)
{
	return on_data_ready(socket);
}

SEC("tp_btf/sock_send_length")
int BPF_PROG(on_sock_send_length, struct sock *socket, int result)
{
	return on_sent(socket, result);
}

SEC("tp_btf/sock_recv_length")
int BPF_PROG(on_sock_recv_length, struct sock *socket, int result, int flags)
{
	return on_received(socket, result, flags);
}

/* Before Linux 6.3, functions stand in for those three. A stream's functions are called by pointer, so none is inlined.
 */
SEC("fentry/sock_def_readable")
int BPF_PROG(on_sock_def_readable, struct sock *socket)
{
	return on_data_ready(socket);
}

static __always_inline int result_of(void *context)
{
	unsigned long long result = -1;
	bpf_get_func_ret(context, &result);
	return (int)result;
}

#define ON_RETURN(function, parameters, ...)                                                                           \
	SEC("fexit/" #function)                                                                                        \
	int BPF_PROG(on_##function, parameters, void *message, uint64_t size, int flags)                               \
	{                                                                                                              \
		return __VA_ARGS__;                                                                                    \
	}

ON_RETURN(tcp_recvmsg, struct sock *socket, on_received(socket, result_of(ctx), flags))
ON_RETURN(tcp_sendmsg, struct sock *socket, on_sent(socket, result_of(ctx)))
ON_RETURN(tcp_sendpage, struct sock *socket, on_sent(socket, result_of(ctx)))
ON_RETURN(unix_stream_recvmsg, struct socket *outer, on_received(outer->sk, result_of(ctx), flags))
ON_RETURN(unix_stream_sendmsg, struct socket *outer, on_sent(outer->sk, result_of(ctx)))
ON_RETURN(unix_stream_sendpage, struct socket *outer, on_sent(outer->sk, result_of(ctx)))

/* The socket on which the thread last sent, unless it has since been answered or closed. */
static __always_inline struct sock *asked_socket(const struct raw_thread *thread)
{
	struct file *file = (struct file *)thread->asked_file;
	if (!file || BPF_CORE_READ(file, f_inode, i_ino) != thread->asked_inode)
		return 0;
	struct socket *socket = BPF_CORE_READ(file, private_data);
	return BPF_CORE_READ(socket, sk);
}

static __always_inline bool talks_to_this_machine(struct sock_common *socket)
{
	uint32_t remote = BPF_CORE_READ(socket, skc_daddr);
	if (BPF_CORE_READ(socket, skc_family) == AF_INET || !bpf_core_field_exists(socket->skc_v6_daddr))
		return (uint8_t)remote == LOOPBACK_NETWORK || remote == BPF_CORE_READ(socket, skc_rcv_saddr);
	uint64_t ends[2][2];
	bpf_core_read(ends[0], sizeof ends[0], &socket->skc_v6_daddr);
	bpf_core_read(ends[1], sizeof ends[1], &socket->skc_v6_rcv_saddr);
	return ends[0][0] == ends[1][0] && ends[0][1] == ends[1][1];
}

/* As the wait begins, since whatever holds data back is gone by its end. */
static __always_inline SocketState tcp_state(uint64_t address)
{
	/* A listener on this machine has answered a connect before it sleeps, unless it had no room. */
	if (READ_FIELD(struct sock, address, __sk_common.skc_state) == TCP_SYN_SENT)
		return talks_to_this_machine((struct sock_common *)address) ? SOCKET_ACCEPT_QUEUE_FULL : 0;
	return why_unsent(address);
}

static __always_inline void watch_socket(struct raw_wait *wait, struct sock *socket)
{
	if (!socket || READ_FIELD(struct sock, socket, sk_protocol) != IPPROTO_TCP)
		return;
	wait->socket = (uint64_t)socket;
	wait->socket_state = tcp_state(wait->socket);
	wait->retransmissions = READ_FIELD(struct tcp_sock, socket, total_retrans);
}

/* As a long wait ends, or the recording does. The recorder looks for proof of a full queue, by the process id. */
static __noinline void send_socket_state(struct raw_cpu *cpu, const struct raw_thread *thread, uint64_t now_ns)
{
	const struct raw_wait *wait = &thread->wait;
	struct sock *socket = (struct sock *)wait->socket;
	if (wait->is_on_many && socket != asked_socket(thread))
		return;
	struct raw_event event = {
		.kind = EVENT_SOCKET_STATE, .time_ns = now_ns, .thread = thread->key, .detail = wait->socket_state
	};
	if (BPF_CORE_READ((struct tcp_sock *)socket, total_retrans) != wait->retransmissions)
		event.detail |= SOCKET_RETRANSMITTED;
	if (!event.detail)
		return;
	event.count = thread->pid;
	event.value = socket_object(cpu, socket, now_ns);
	send_event(cpu, &event);
}
