#include "cpu/registers.h"

#include <asm/perf_regs.h>

static const struct {
	uint8_t kernel_word;
	uint8_t perf_bit;
} PLACES[CPU_REGISTER_COUNT] = {
	[CPU_R15] = { 0, PERF_REG_X86_R15 }, [CPU_R14] = { 1, PERF_REG_X86_R14 }, [CPU_R13] = { 2, PERF_REG_X86_R13 },
	[CPU_R12] = { 3, PERF_REG_X86_R12 }, [CPU_RBP] = { 4, PERF_REG_X86_BP },  [CPU_RBX] = { 5, PERF_REG_X86_BX },
	[CPU_R11] = { 6, PERF_REG_X86_R11 }, [CPU_R10] = { 7, PERF_REG_X86_R10 }, [CPU_R9] = { 8, PERF_REG_X86_R9 },
	[CPU_R8] = { 9, PERF_REG_X86_R8 },   [CPU_RAX] = { 10, PERF_REG_X86_AX }, [CPU_RCX] = { 11, PERF_REG_X86_CX },
	[CPU_RDX] = { 12, PERF_REG_X86_DX }, [CPU_RSI] = { 13, PERF_REG_X86_SI }, [CPU_RDI] = { 14, PERF_REG_X86_DI },
	[CPU_RIP] = { 16, PERF_REG_X86_IP }, [CPU_RSP] = { 19, PERF_REG_X86_SP },
};

Registers registers_from_kernel(const uint64_t *pt_regs)
{
	Registers registers;
	for (int i = 0; i < CPU_REGISTER_COUNT; i++)
		registers.values[i] = pt_regs[PLACES[i].kernel_word];
	return registers;
}

uint64_t registers_perf_mask(void)
{
	uint64_t mask = 0;
	for (int i = 0; i < CPU_REGISTER_COUNT; i++)
		mask |= UINT64_C(1) << PLACES[i].perf_bit;
	return mask;
}

Registers registers_from_perf(uint64_t mask, const uint64_t *values)
{
	Registers registers;
	for (int i = 0; i < CPU_REGISTER_COUNT; i++) {
		uint64_t bit = UINT64_C(1) << PLACES[i].perf_bit;
		registers.values[i] = mask & bit ? values[__builtin_popcountll(mask & (bit - 1))] : 0;
	}
	return registers;
}
