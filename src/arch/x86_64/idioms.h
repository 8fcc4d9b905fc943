/* Fixed x86-64 instruction sequences that unwinding, naming and probing must recognise. */
#pragma once

#include "arch/x86_64/code_reader.h"
#include "arch/x86_64/registers.h"

#include <stdbool.h>
#include <stddef.h>

enum {
	IDIOM_STUB_ALIGNMENT = 8,
	IDIOM_STUB_MAX_SIZE = 16,
	IDIOM_REACH = 16,
	IDIOM_BREAKPOINT = 0xcc,
};

/* The bytes around an address, which is that of bytes[IDIOM_REACH]. Those that could not be read are 0. */
typedef struct {
	uint8_t bytes[2 * IDIOM_REACH];
} CodeWindow;

/* If a PLT stub begins at `code`, which lies at `address`, gives the address of the GOT slot it jumps through. */
bool idiom_stub_slot(const uint8_t *code, size_t size, uint64_t address, uint64_t *slot);

/* Whether a call instruction ends at the address. */
bool idiom_follows_call(const CodeWindow *window);

/* Whether the address is in the code that a signal handler returns to. */
bool idiom_is_signal_return(const CodeWindow *window);

/* Where the kernel saved a register, counted from the stack pointer in that code. */
int32_t idiom_signal_frame_offset(CpuRegister which);

/* Whether the address begins the code that a makecontext() function returns to. */
bool idiom_is_context_start(const CodeWindow *window);

/* Whether the address follows the call with which musl starts a thread, or a coroutine library its entry function. */
bool idiom_follows_first_call(const CodeWindow *window);

/* Whether the bytes before `code` could end a function or its padding. IDIOM_REACH of them must be readable. */
bool idiom_may_start_function(const uint8_t *code);

/* Whether the address lies between glibc's clone syscall and the branch that parts child from parent. */
bool idiom_follows_clone(const CodeWindow *window);

/* Whether a pause instruction starts or ends at the address. */
bool idiom_is_at_pause(uint64_t address, CodeReader read, const void *source);

/* If the bytes before the address could be a direct call, its target. Otherwise 0. */
uint64_t idiom_call_before(uint64_t address, CodeReader read, const void *source);

bool idiom_is_at_nop(uint64_t address, CodeReader read, const void *source);
