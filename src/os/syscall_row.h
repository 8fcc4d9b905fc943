/* A row of the table of syscalls. The BPF programs get a copy of the table, so this includes nothing else. */
#pragma once

#include <stdint.h>

enum {
	SYSCALL_LIMIT = 512,
	SYSCALL_UNKNOWN = SYSCALL_LIMIT - 1,
	/* A 32-bit process may make all its calls on sockets through one, and they are numbered on from the other. */
	SYSCALL_SOCKETCALL_32_BIT = 102,
	SYSCALL_SOCKET_CALLS = SYSCALL_LIMIT - 21,
};

/* How the arguments say what a call waits for. */
typedef enum {
	SUBJECT_NONE,
	SUBJECT_DESCRIPTOR,  /* The first argument. */
	SUBJECT_LOCKED_FILE, /* Likewise. */
	SUBJECT_FUTEX,
	SUBJECT_FUTEX2,
	SUBJECT_FUTEX_LIST,
	SUBJECT_POLL_LIST,
	SUBJECT_SELECT_SETS,
	SUBJECT_EPOLL,
	SUBJECT_RING, /* Of io_uring: any of many descriptors, which the arguments do not list. */
	SUBJECT_CHILD_PID,
	SUBJECT_CHILD_ID, /* A type of id, and the id. */
	SUBJECT_NEW_CHILD,
	SUBJECT_SEMAPHORE,
} SyscallSubject;

typedef enum {
	TIMEOUT_NONE,
	TIMEOUT_MILLISECONDS,
	TIMEOUT_TIMESPEC,
	TIMEOUT_TIMEVAL,
	TIMEOUT_DEADLINE,     /* A timespec, on the clock that the next argument names. */
	TIMEOUT_BY_FLAGS,     /* A timespec. The first two arguments give its clock, and whether it is a deadline. */
	TIMEOUT_BY_OPERATION, /* Likewise, by the futex operation. */
	TIMEOUT_TO_RECEIVE,   /* The socket's own. */
	TIMEOUT_TO_SEND,
} SyscallTimeout;

typedef struct {
	uint8_t kind;    /* SyscallKind */
	uint8_t subject; /* SyscallSubject */
	uint8_t timeout; /* SyscallTimeout */
	uint8_t timeout_argument;
} SyscallRow;
