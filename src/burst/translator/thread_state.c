#include "burst/translator/thread_state.h"

#include <string.h>

enum {
	SYSCALL_INSTRUCTION_SIZE = 2
};

bool thread_is_ordinary(const ThreadRegisters *registers)
{
	const uint64_t user_64_bit_code = 0x33, trap_flag = 1 << 8, alignment_flag = 1 << 18;
	return registers->cs == user_64_bit_code && !(registers->eflags & (trap_flag | alignment_flag));
}

Syscall thread_syscall(const ThreadRegisters *registers)
{
	return (Syscall){ (long)registers->orig_rax,
		          { registers->rdi, registers->rsi, registers->rdx, registers->r10, registers->r8,
		            registers->r9 } };
}

int64_t thread_syscall_result(const ThreadRegisters *registers)
{
	return registers->rax;
}

void thread_set_syscall_result(ThreadRegisters *registers, int64_t result)
{
	registers->rax = result;
}

void thread_forget_syscall(ThreadRegisters *registers)
{
	registers->orig_rax = -1;
}

void thread_take_back_syscall(ThreadRegisters *registers)
{
	registers->rip -= SYSCALL_INSTRUCTION_SIZE;
	registers->rax = registers->orig_rax;
	thread_forget_syscall(registers);
}

void thread_prepare_syscall(ThreadRegisters *registers, const Syscall *call, uint64_t stub_address,
                            uint8_t stub[SYSCALL_STUB_SIZE])
{
	const struct {
		uint8_t movabs[2];
		unsigned long long *reg;
		uint64_t value;
	} changes[] = {
		{ { 0x48, 0xb8 }, &registers->rax, call->number },
		{ { 0x48, 0xbf }, &registers->rdi, call->arguments[0] },
		{ { 0x48, 0xbe }, &registers->rsi, call->arguments[1] },
		{ { 0x48, 0xba }, &registers->rdx, call->arguments[2] },
		{ { 0x49, 0xba }, &registers->r10, call->arguments[3] },
		{ { 0x49, 0xb8 }, &registers->r8, call->arguments[4] },
		{ { 0x49, 0xb9 }, &registers->r9, call->arguments[5] },
		{ { 0x48, 0xb9 }, &registers->rcx, 0 },
		{ { 0x49, 0xbb }, &registers->r11, 0 },
	};
	memset(stub, 0, SYSCALL_STUB_SIZE);
	uint8_t *at = mempcpy(stub, (uint8_t[]){ 0x0f, 0x05 }, 2); /* syscall */
	for (size_t i = 0; i < sizeof changes / sizeof *changes; i++) {
		at = mempcpy(at, changes[i].movabs, 2);
		at = mempcpy(at, changes[i].reg, 8);
		*changes[i].reg = changes[i].value;
	}
	at = mempcpy(at, (uint8_t[]){ 0xff, 0x25, 0, 0, 0, 0 }, 6); /* jmp to the word that follows */
	memcpy(at, &registers->rip, 8);
	registers->rip = stub_address;
	thread_forget_syscall(registers);
}

void thread_enter_syscall(ThreadRegisters *registers)
{
	registers->rip += SYSCALL_INSTRUCTION_SIZE;
	registers->orig_rax = registers->rax;
}

uint64_t thread_read_ticks(void)
{
	return __builtin_ia32_rdtsc();
}
