#include "arch/x86_64/registers.h"

#include "arch/x86_64/kernel_words.h"

#include <asm/perf_regs.h>

static const struct {
	uint8_t kernel_word;
	uint8_t perf_bit;
} PLACES[CPU_REGISTER_COUNT] = {
	[CPU_R15] = { WORD_R15, PERF_REG_X86_R15 }, [CPU_R14] = { WORD_R14, PERF_REG_X86_R14 },
	[CPU_R13] = { WORD_R13, PERF_REG_X86_R13 }, [CPU_R12] = { WORD_R12, PERF_REG_X86_R12 },
	[CPU_RBP] = { WORD_BP, PERF_REG_X86_BP },   [CPU_RBX] = { WORD_BX, PERF_REG_X86_BX },
	[CPU_R11] = { WORD_R11, PERF_REG_X86_R11 }, [CPU_R10] = { WORD_R10, PERF_REG_X86_R10 },
	[CPU_R9] = { WORD_R9, PERF_REG_X86_R9 },    [CPU_R8] = { WORD_R8, PERF_REG_X86_R8 },
	[CPU_RAX] = { WORD_AX, PERF_REG_X86_AX },   [CPU_RCX] = { WORD_CX, PERF_REG_X86_CX },
	[CPU_RDX] = { WORD_DX, PERF_REG_X86_DX },   [CPU_RSI] = { WORD_SI, PERF_REG_X86_SI },
	[CPU_RDI] = { WORD_DI, PERF_REG_X86_DI },   [CPU_RIP] = { WORD_IP, PERF_REG_X86_IP },
	[CPU_RSP] = { WORD_SP, PERF_REG_X86_SP },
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
