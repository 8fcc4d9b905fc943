/* What happened, and when. The numbers in this file are part of the trace format: add to them, never change them. */
#pragma once

#include <stdint.h>

/* Ids count up from 1 in the order of definition. 0 means none; as a thread on a CPU, it is the idle task. */
typedef uint32_t StringId;
typedef uint32_t ModuleId;
typedef uint32_t FrameId;
typedef uint32_t StackId;
typedef uint32_t ThreadId;
typedef uint32_t ObjectId;

/* Every trace begins with these one-frame stacks. Each is the root of stacks whose outer frames are absent. */
enum {
	STACK_NONE,
	STACK_TRUNCATED, /* [truncated] */
	STACK_MISSING,   /* [no stack] */
	STACK_STARTING,  /* [starting]: a new thread that has not run yet, or a process inside exec. */
	STACK_EXITING,   /* [exiting]: the address space is already gone. */
	STACK_FIRST_FREE,
};

typedef enum {
	/* `thread`, if new, was there before recording began. detail: ThreadState. syscall, cpu, stack, count. */
	EVENT_PRESENT = 1,
	/* `other` created `thread`, which is now runnable. */
	EVENT_FORK = 2,
	/*
	 * On `cpu`, `thread` made way for `other`. detail: the ThreadState in which `thread` is left. syscall: the one
	 * that it is in. count: the ObjectId that it waits on. value: if switches on this CPU went unrecorded, how long
	 * ago the last of them was.
	 */
	EVENT_SWITCH = 3,
	/*
	 * `thread` was woken. detail: WakeCause, with its flags. other: the waker, for WAKE_THREAD. count: for a
	 * wait on many descriptors, the ObjectId that ended it, or after a timeout the socket on which it last sent.
	 */
	EVENT_WAKE = 4,
	/*
	 * A timer sample of `thread`. stack. count: the CPU time that it stands for. detail: SampleFlags. syscall: the
	 * one that it is in. value: the ObjectId of that syscall's descriptor, or of the memory that a locked
	 * instruction used.
	 */
	EVENT_SAMPLE = 5,
	/*
	 * The stack of the wait that `thread` was in at this time. It follows the switch that began the wait, by any
	 * distance, and replaces an earlier one. count: 0 if it was certain to be taken. Otherwise it was taken with
	 * the chance (length of the wait) / count, and stands for `count` nanoseconds of waiting.
	 */
	EVENT_WAIT_STACK = 6,
	/* The stack at which `thread` woke or created `other`. It has the time of that event, and follows it. */
	EVENT_WAKER_STACK = 7,
	/* `thread` entered `syscall` at `stack`. count: how many of its syscalls this one stands for. */
	EVENT_SYSCALL_STACK = 8,
	/* `thread` passed a marker. detail: MarkerFlags. value: the key. count: its page faults so far, modulo 2^32. */
	EVENT_MARKER = 9,
	/* A block request of `thread` completed. value: how long it took. count: the device. */
	EVENT_DISK_REQUEST = 10,
	/* An overflow of the counter named by the property "counter.DETAIL". thread, stack. value: the period. */
	EVENT_COUNTER_SAMPLE = 11,
	/* `count` things of LossKind `detail` went unrecorded in the last `value` nanoseconds. */
	EVENT_LOSS = 12,
	/* Recording went on until now. value: CPU time that a hypervisor took from the machine since the last one. */
	EVENT_CLOCK = 13,
	/*
	 * More on the wait that `thread` has just begun. It has the time of that switch or EVENT_PRESENT, and follows
	 * it. other: who holds the object, or alone holds a pipe's other end. value: the timeout, or the time left to
	 * the deadline. detail: WaitTerms.
	 */
	EVENT_WAIT_TERMS = 14,
	/* `thread` is in a long wait on the socket `count`, whose state is `detail`: SocketState. It follows the
	 * switch. */
	EVENT_SOCKET_STATE = 15,
	/* Since its last such event, `thread` did `count` things of UsageKind `detail`, which moved `value` bytes. */
	EVENT_USAGE = 16,
	/* Until now, `thread` had the name whose StringId is `count`. detail: RenameFlags. */
	EVENT_RENAME = 17,
	/* `thread` read from the connection `count`. detail: TransferFlags. value: how long the first byte lay unread.
	 */
	EVENT_RECEIVE = 18,
	/* `thread` wrote to the connection `count`. detail: TransferFlags. On loopback the peer may read it first. */
	EVENT_SEND = 19,
	/*
	 * `thread` was seen to run another task of its runtime, such as a goroutine, which the trace does not follow.
	 * value: a number for that task within the process, or 0 for none.
	 */
	EVENT_CARRIES = 20,
	/* It follows the EVENT_RECEIVE with which a request begins. count: the StringId of its name. */
	EVENT_REQUEST_NAME = 21,
	EVENT_KIND_COUNT,
} EventKind;

typedef enum {
	THREAD_RUNNING = 0,
	THREAD_PREEMPTED = 1,
	THREAD_THROTTLED = 2, /* Runnable, but its cgroup has used up its CPU quota. */
	THREAD_SLEEPING = 3,
	THREAD_UNINTERRUPTIBLE = 4,
	THREAD_IO_WAIT = 5,
	THREAD_STOPPED = 6, /* By a signal or a tracer. */
	THREAD_DEAD = 7,
} ThreadState;

typedef enum {
	WAKE_UNKNOWN = 0,
	WAKE_THREAD = 1,
	WAKE_TIMER = 2,
	WAKE_DISK = 3,
	WAKE_NETWORK = 4,
	WAKE_INTERRUPT = 5, /* Any other interrupt. */
	WAKE_NEVER = 6,     /* Only in a timeline: the thread was still blocked at the end. */
	WAKE_CAUSE_MASK = 7,
	WAKE_THROTTLED = 8,
	WAKE_SINGLE = 16, /* The waker's call asked for one thread only. */
} WakeCause;

typedef enum {
	TERMS_HOLDER_CERTAIN =
		1, /* The kernel says so. Otherwise `other` means something only if the object is a mutex. */
	TERMS_HAS_TIMEOUT = 2,
	TERMS_ABSOLUTE = 4,    /* The program gave a deadline, and not a length. */
	TERMS_ONLY_SLEEPS = 8, /* A poll or select of no descriptors. */
} WaitTerms;

typedef enum {
	SOCKET_NAGLE = 1, /* Bytes lie unsent until earlier ones are acknowledged. */
	SOCKET_WINDOW_CLOSED = 2,
	SOCKET_RETRANSMITTED = 4,
	SOCKET_ACCEPT_QUEUE_FULL = 8,
} SocketState;

typedef enum {
	TRANSFER_TIMED = 1,     /* New bytes, whose arrival was seen. */
	TRANSFER_LARGE = 2,     /* Enough to fill a packet, so the message may well go on. */
	TRANSFER_ENDS = 4,      /* No bytes: the other end, or for a write this one, has closed. */
	TRANSFER_LEFT_OVER = 8, /* The bytes were there already at the last read. */
	TRANSFER_ACCEPTED = 16, /* The object has OBJECT_ACCEPTED. This is for those who see the events alone. */
	TRANSFER_HELD = 32,     /* Nagle's rule keeps the end of this write back, and acknowledgements are slow. */
} TransferFlags;

enum {
	TRANSFER_LARGE_BYTES = 1200
};

typedef enum {
	USAGE_READS = 0,
	USAGE_WRITES = 1,
	USAGE_PAGE_FAULTS = 2,
	USAGE_KIND_COUNT,
} UsageKind;

typedef enum {
	RENAME_BY_EXEC = 1,
} RenameFlags;

typedef enum {
	SAMPLE_PRECISE = 1, /* The hardware reported the address without skid. */
} SampleFlags;

typedef enum {
	MARKER_BEGIN = 1,
	MARKER_END = 2,
	MARKER_KEYED = 4,     /* The key joins a begin to its end, on any thread. */
	MARKER_ABANDONED = 8, /* With MARKER_END: the real end was missed, and lies before this time. */
} MarkerFlags;

typedef enum {
	LOSS_EVENTS = 0,  /* Scheduler and marker events. */
	LOSS_STACKS = 1,  /* Wanted, but there was no room. */
	LOSS_THINNED = 2, /* Left out on purpose, to stay within the stack budget. */
	LOSS_MAPPINGS = 3,
	LOSS_KIND_COUNT,
} LossKind;

/* Syscalls are stored as their x86-64 number plus one. */
enum {
	SYSCALL_NONE = 0
};
#define SYSCALL_ID(number) ((number) + 1)

/* Fields that a kind does not name are 0. Events are in order of time, except for the stacks that follow theirs. */
typedef struct {
	int64_t time_ns;
	uint64_t value;
	ThreadId thread;
	ThreadId other;
	StackId stack;
	uint32_t count;
	uint16_t cpu;
	uint16_t syscall;
	uint8_t kind;
	uint8_t detail;
} Event;
