/* What a tracer reads from a stopped thread's registers, and how it has the thread make a system call. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/user.h>

typedef struct user_regs_struct ThreadRegisters;

enum {
	SYSCALL_STUB_SIZE = 128,
	RSEQ_SIGNATURE = 0x53053053,
};

typedef struct {
	long number;
	uint64_t arguments[6];
} Syscall;

static inline uint64_t thread_address(const ThreadRegisters *registers)
{
	return registers->rip;
}

static inline uint64_t thread_stack(const ThreadRegisters *registers)
{
	return registers->rsp;
}

/* Whether it runs 64-bit code, and checks neither alignment nor single steps. */
bool thread_is_ordinary(const ThreadRegisters *registers);

/* The call that the thread is entering or leaving. Its number is negative if there is none. */
Syscall thread_syscall(const ThreadRegisters *registers);
int64_t thread_syscall_result(const ThreadRegisters *registers);
void thread_set_syscall_result(ThreadRegisters *registers, int64_t result);

/* Keeps the kernel from taking the registers for those of a call that it should restart. */
void thread_forget_syscall(ThreadRegisters *registers);

/* For a thread that is stopped on entering a call: the kernel skips it, and the thread then makes it anew. */
void thread_take_back_syscall(ThreadRegisters *registers);

/*
 * Points the thread at a stub, to be placed at `stub_address`, that makes the call and then resumes the thread as it
 * was. The stub needs neither the stack nor a tracer.
 */
void thread_prepare_syscall(ThreadRegisters *registers, const Syscall *call, uint64_t stub_address,
                            uint8_t stub[SYSCALL_STUB_SIZE]);

/* Makes those registers fit a thread that is stopped on entering another call, which it then does not make. */
void thread_enter_syscall(ThreadRegisters *registers);

/* The clock of a CacheExit. */
uint64_t thread_read_ticks(void);
