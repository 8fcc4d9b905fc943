/* The x86-64 registers that unwinding needs, by their DWARF numbers. */
#pragma once

#include <stdint.h>

enum {
	CPU_STACK_ALIGNMENT = 16 /* Just before a call. */
};

typedef enum {
	CPU_RAX,
	CPU_RDX,
	CPU_RCX,
	CPU_RBX,
	CPU_RSI,
	CPU_RDI,
	CPU_RBP,
	CPU_RSP,
	CPU_R8,
	CPU_R9,
	CPU_R10,
	CPU_R11,
	CPU_R12,
	CPU_R13,
	CPU_R14,
	CPU_R15,
	CPU_RIP,
	CPU_REGISTER_COUNT,
	CPU_FRAME_POINTER = CPU_RBP,
	CPU_STACK_POINTER = CPU_RSP,
	CPU_INSTRUCTION_POINTER = CPU_RIP,
	CPU_SYSCALL_RESULT = CPU_RAX,
} CpuRegister;

/* One bit for each register that a called function must preserve. */
enum {
	CPU_CALLEE_SAVED = 1 << CPU_RBX | 1 << CPU_RBP | 1 << CPU_R12 | 1 << CPU_R13 | 1 << CPU_R14 | 1 << CPU_R15
};

typedef struct {
	uint64_t values[CPU_REGISTER_COUNT];
} Registers;

/* From the words of cpu/kernel_words.h. */
Registers registers_from_kernel(const uint64_t *pt_regs);

/* The sample_regs_user mask that asks perf_event for all of the above. */
uint64_t registers_perf_mask(void);

/* From a perf sample: one value for each bit of `mask`. Absent registers are 0. */
Registers registers_from_perf(uint64_t mask, const uint64_t *values);
