/* The syscall that a task is in, and its arguments. */
#pragma once

#include "capture/bpf/kernel_files.h"
#include "capture/bpf/shared.h"
#include "os/syscall_row.h"

#include <asm/unistd_64.h>

const volatile SyscallRow syscall_rows[SYSCALL_LIMIT] = { 0 };
const volatile uint16_t syscalls_of_32_bit[SYSCALL_LIMIT] = { 0 };

static __always_inline bool is_in_32_bit_call(struct task_struct *task)
{
	return task->thread_info.status & TS_COMPAT;
}

static __always_inline uint16_t current_syscall(struct task_struct *task)
{
	/* A thread of io_uring has its creator's registers, and serves nothing but the ring. */
	if (task->flags & PF_IO_WORKER)
		return SYSCALL_ID(__NR_io_uring_enter);
	const struct pt_regs *registers = user_registers(task);
	uint64_t number = registers->orig_ax;
	if (is_in_32_bit_call(task) && number == SYSCALL_SOCKETCALL_32_BIT)
		number = SYSCALL_SOCKET_CALLS + (uint32_t)registers->bx;
	OPAQUE(number);
	if (number >= SYSCALL_LIMIT)
		return SYSCALL_NONE;
	return SYSCALL_ID(is_in_32_bit_call(task) ? syscalls_of_32_bit[number] : number);
}

/* A blank one for SYSCALL_NONE. */
static __always_inline const volatile SyscallRow *row_of(uint16_t syscall)
{
	uint64_t index = syscall - 1;
	OPAQUE(index);
	return &syscall_rows[index % SYSCALL_LIMIT];
}

static __always_inline void read_arguments(struct task_struct *task, struct raw_arguments *out)
{
	const struct pt_regs *saved = user_registers(task);
	*out = (struct raw_arguments){ { saved->di, saved->si, saved->dx, saved->r10, saved->r8, saved->r9 } };
	if (!is_in_32_bit_call(task))
		return;
	/* Those of a socketcall lie in memory. */
	uint32_t first = saved->orig_ax == SYSCALL_SOCKETCALL_32_BIT ? -1 : saved->bx;
	*out = (struct raw_arguments){ { first, (uint32_t)saved->cx, (uint32_t)saved->dx, (uint32_t)saved->si,
		                         (uint32_t)saved->di, (uint32_t)saved->bp } };
}

/* The file behind the descriptor on which the task's syscall works, or NULL. */
static __always_inline struct file *file_in_use(struct task_struct *task, uint16_t syscall)
{
	uint8_t subject = row_of(syscall)->subject;
	if (subject != SUBJECT_DESCRIPTOR && subject != SUBJECT_LOCKED_FILE)
		return 0;
	struct raw_arguments arguments;
	read_arguments(task, &arguments);
	return file_of_descriptor(task, arguments.at[0]);
}
