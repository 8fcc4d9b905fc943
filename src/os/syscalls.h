/* The one table of syscalls. Numbers are those of x86-64 Linux. */
#pragma once

#include "os/syscall_row.h"

#include <glib.h>

/* What a thread does in a syscall, as far as any analysis cares. */
typedef enum {
	SYSCALL_OTHER,
	SYSCALL_FUTEX,
	SYSCALL_SEMAPHORE,
	SYSCALL_FILE_LOCK,
	SYSCALL_CHILD, /* Waits for one. */
	SYSCALL_SLEEP,
	SYSCALL_SIGNAL, /* Waits for one. */
	SYSCALL_POLL,
	SYSCALL_ACCEPT,
	SYSCALL_CONNECT,
	SYSCALL_INPUT,
	SYSCALL_OUTPUT,
	SYSCALL_SYNC,
	SYSCALL_SPAWN, /* Makes a thread or a process, or runs a program. */
	SYSCALL_YIELD,
	SYSCALL_MEMORY, /* Maps memory, or gives it back. */
} SyscallKind;

extern const SyscallRow SYSCALL_ROWS[SYSCALL_LIMIT];

/* SYSCALL_OTHER for a number that is unknown or negative. */
SyscallKind syscall_kind(long number);

/* Indexed by number, and ended by NULL. An unused number has "". */
const char *const *syscall_names(void);

/* NULL for a number that is unknown or negative. */
const char *syscall_name(long number);

/* Gives the number of each syscall of a 32-bit process, or SYSCALL_UNKNOWN. */
void syscall_map_32_bit(uint16_t numbers[SYSCALL_LIMIT]);
