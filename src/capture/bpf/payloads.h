/* The first bytes of what the target has just read, for --request-names. */
#pragma once

#include "capture/bpf/calls.h"
#include "capture/bpf/rings.h"

/* Without it, the verifier removes all of this. */
const volatile bool reads_payloads = false;

/* The first buffer of the read in progress. Its size is 0 for a call that has none in its arguments. */
static __always_inline uint64_t read_buffer(uint64_t *size)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct pt_regs *registers = user_registers(task);
	uint16_t syscall = is_in_32_bit_call(task) ? SYSCALL_NONE : current_syscall(task);
	uint64_t vector[2] = { registers->si, registers->dx };
	if (syscall == SYSCALL_ID(__NR_recvmsg))
		bpf_probe_read_user(vector, sizeof vector[0], (uint64_t *)vector[0] + 2); /* msg_iov */
	if (syscall == SYSCALL_ID(__NR_recvmsg) || syscall == SYSCALL_ID(__NR_readv))
		bpf_probe_read_user(vector, sizeof vector, (void *)vector[0]);
	else if (syscall != SYSCALL_ID(__NR_read) && syscall != SYSCALL_ID(__NR_recvfrom))
		vector[1] = 0;
	*size = vector[1];
	return vector[0];
}

static __always_inline void send_with_payload(struct raw_cpu *cpu, const struct raw_event *event, uint64_t received)
{
	uint64_t size = 0, address = read_buffer(&size);
	size = size < received ? size : received;
	OPAQUE(size);
	if (size > RAW_TEXT_SIZE)
		size = RAW_TEXT_SIZE;
	uint32_t stamp = 0, whole = (__builtin_offsetof(struct raw_payload, bytes) + size + 7) & ~7U;
	struct raw_payload *record = reserve_event(cpu, whole, &stamp);
	if (!record)
		return;
	record->size = bpf_probe_read_user(record->bytes, size, (void *)address) ? 0 : size;
	ring_commit(&record->event, event, whole, stamp);
}
