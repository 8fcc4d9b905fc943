/* The kernel's struct pt_regs on x86-64, as an array of words. The BPF programs include this too. */
#pragma once

typedef enum {
	WORD_R15,
	WORD_R14,
	WORD_R13,
	WORD_R12,
	WORD_BP,
	WORD_BX,
	WORD_R11,
	WORD_R10,
	WORD_R9,
	WORD_R8,
	WORD_AX,
	WORD_CX,
	WORD_DX,
	WORD_SI,
	WORD_DI,
	WORD_ORIG_AX, /* The number of the syscall in progress, or negative. */
	WORD_IP,
	WORD_CS,
	WORD_FLAGS,
	WORD_SP,
	WORD_SS,
	KERNEL_WORD_COUNT,
	WORD_GOROUTINE = WORD_R14,
} KernelWord;

enum {
	USER_32_BIT_CS = 0x23
};
