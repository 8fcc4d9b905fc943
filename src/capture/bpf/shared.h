/* The memory that the BPF programs and the recorder share. */
#pragma once

#include "arch/x86_64/kernel_words.h"
#include "capture/bpf/marker_sites.h"
#include "trace/event.h"
#include "trace/format.h"

enum {
	RAW_NAME_SIZE = 16,
	RAW_KERNEL_DEPTH = 64,
	RAW_PAGE_SIZE = 4096,
	RAW_RED_ZONE = 128,
	RAW_MAX_COPY = 136 << 10,    /* A stack up to this size is copied whole. */
	RAW_PARTIAL_COPY = 68 << 10, /* Of a larger one, or one whose top is unknown, this much. */
	RAW_MAX_COUNTERS = 4,
	RAW_OUTSIDER_CACHE_SIZE = 64,
	RAW_OBJECT_CACHE_BITS = 12,
	RAW_ARRIVAL_BITS = 16,
	RAW_UNREAD_SHIFT = 6, /* A raw EVENT_RECEIVE has its time unread in `count`, shifted right by this. */
	RAW_TEXT_SIZE = 512,  /* Of a path, a command line or a payload. */
	RAW_ADDRESS_SIZE = 112,
	RAW_ARGUMENT_SLOTS = 8, /* A power of two, so that the verifier can bound an index. */
	RAW_SIGNAL_COUNT = 32,
	RAW_MAX_NOTES = 64 << 10, /* Of a managed runtime, beside one stack. */
	RAW_NOTEBOOKS = 2,
	RAW_NOTEBOOK_SCRATCH = 1024,
	RAW_SENT_KEYS = 4096,
	/* A record runs on past the end of its ring instead of wrapping. */
	RAW_EVENT_SLACK = RAW_PAGE_SIZE,
	RAW_STACK_SLACK = 2 * RAW_MAX_COPY + RAW_MAX_NOTES + 4 * RAW_PAGE_SIZE,
};

/* A key names a thread for its whole life, whatever becomes of its id. Other tasks have this bit and their id. */
#define RAW_OUTSIDE_KEY (1U << 31)

/* Kinds beyond those of the trace. */
enum {
	RAW_IDENTITY = 128,    /* struct raw_identity */
	RAW_WAIT_KERNEL_STACK, /* The kernel's half of an EVENT_WAIT_STACK. */
	RAW_VOID,              /* Withdrawn after its room was reserved. */
	RAW_OBJECT,            /* struct raw_object */
	RAW_COMMAND,           /* struct raw_command */
	RAW_USAGE,             /* struct raw_usage */
	RAW_GOROUTINE,         /* `thread` is a new key, for a goroutine in the process of `other`. */
};

/* A ThreadState beyond those of the trace: the thread runs a goroutine, and goes by its key meanwhile. */
enum {
	RAW_THREAD_LENT = 128
};

/* In a raw EVENT_WAIT_TERMS, `cpu` is one of these, and says what `count` is. `syscall` is a deadline's clock. */
typedef enum {
	HOLDER_THREAD,      /* A thread's id in the waiter's PID namespace, or any other number. */
	HOLDER_PROCESS,     /* A process's id in the kernel. */
	HOLDER_SOLE_THREAD, /* Likewise, but a thread holds the object, and the kernel does not know which. */
} HolderKind;

/*
 * An Event, with keys for threads. In a wait's stack, `value` is the time at which the wait began. Where the Event has
 * an ObjectId, `value` is the key of a raw_object that came before.
 */
struct raw_event {
	uint32_t stamp; /* Written last. See raw_stamp(). */
	uint16_t words; /* The whole record's size, in units of 8 bytes. */
	uint8_t kind;
	uint8_t detail;
	uint64_t time_ns;
	uint64_t value;
	uint32_t thread;
	uint32_t other;
	uint32_t count;
	uint16_t syscall;
	uint16_t cpu;
};

/*
 * other: the process id. count: the thread id. detail: RawIdentityFlags. value: the key of the futex on which a join
 * would wait.
 */
struct raw_identity {
	struct raw_event event;
	char name[RAW_NAME_SIZE];
	uint32_t pid_namespace; /* The thread's own. These four are 0 for a task outside the target. */
	uint32_t inner_id;      /* In that namespace. */
	uint32_t kernel_id;
	uint32_t kernel_pid;
};

typedef enum {
	IDENTITY_OF_KERNEL = 1,
	IDENTITY_IN_EXEC = 2,
} RawIdentityFlags;

/* count: the size of the arguments, each of which ends in a zero. */
struct raw_command {
	struct raw_event event;
	char arguments[RAW_TEXT_SIZE];
};

/* A raw EVENT_RECEIVE that is longer than an event. It is only as long as its bytes need. */
struct raw_payload {
	struct raw_event event;
	uint32_t size;
	uint8_t bytes[RAW_TEXT_SIZE];
};

/* A thread's totals so far. detail: whether they only set the origin. */
struct raw_usage {
	struct raw_event event;
	uint64_t counts[USAGE_KIND_COUNT];
	uint64_t bytes[USAGE_KIND_COUNT];
	int32_t nice;
	uint32_t allowed_cpus;
};

struct raw_address {
	uint16_t size; /* 4 or 16 for the Internet. */
	uint16_t port;
	uint8_t bytes[RAW_ADDRESS_SIZE - 4];
};

/*
 * Says what the key in `value` stands for, from now on. detail: ObjectKind. count: ObjectFlags. other: the process id.
 * thread: who met it. The record is only as long as its kind needs.
 */
struct raw_object {
	struct raw_event event;
	uint64_t identity; /* Several keys may lead to one object. A socket's is its inode. */
	uint64_t id;
	uint64_t offset;
	uint64_t is_tentative; /* A later description may be better. */
	union {
		const void *module; /* The recorder's own note: the CodeModule in which a futex lies at `offset`. */
		struct {
			uint32_t family;
			uint32_t network;
			uint64_t peer_inode;
			struct raw_address local, remote;
		} socket;
		struct {
			uint32_t size;
			uint32_t is_whole;
			char names[RAW_TEXT_SIZE]; /* From the leaf to the root, each ending in a zero. */
		} path;
	};
};

struct raw_known_object {
	uint64_t fingerprint;
	uint64_t socket; /* Its struct sock, if it is one. */
};

struct raw_copy {
	uint64_t address;
	uint64_t missing_pages;
	uint32_t size;
	uint32_t offset; /* Into `bytes`. */
};

struct raw_stack {
	struct raw_event event;
	uint32_t pid;
	uint16_t root; /* A built-in stack that stands for the user frames, or STACK_NONE. */
	uint16_t kernel_depth;
	uint64_t stack_top;
	uint64_t precise_ip;                 /* The instruction that a counter blames, if not the one in `registers`. */
	uint64_t suspended_ip, suspended_sp; /* As UnwindInput.suspended. */
	uint64_t registers[KERNEL_WORD_COUNT];
	struct raw_copy copies[2];
	uint32_t notes_offset, notes_size; /* In `bytes`. */
	uint64_t kernel_frames[RAW_KERNEL_DEPTH];
	uint8_t bytes[];
};

struct raw_arguments {
	uint64_t at[RAW_ARGUMENT_SLOTS];
};

/* Room in which to work out a wait. Linux 6.1 leaves too little on the stack of the hook for switches. */
struct raw_scratch {
	struct raw_arguments arguments;
	struct raw_event terms;
};

/* See runtime_notes.h. */
struct raw_notebook {
	uint32_t is_open;
	uint32_t size;
	uint64_t edition;
	uint64_t scratch[RAW_NOTEBOOK_SCRATCH / 8];
	uint8_t bytes[RAW_MAX_NOTES];
	uint64_t
		sent[RAW_SENT_KEYS]; /* What the recorder has been told. Being last, it gives the verifier its slack. */
};

/* Positions only grow. Each has a cache line to itself, because different CPUs write them. */
struct raw_ring {
	uint64_t head;
	uint64_t unused_after_head[7];
	uint64_t tail;
	uint64_t unused_after_tail[7];
};

/* All that a hook writes belongs to its own CPU, so the hooks take no lock and share no cache line. */
struct raw_cpu {
	struct raw_ring events;
	struct raw_ring stacks;

	uint64_t losses[LOSS_KIND_COUNT];
	uint64_t switches;
	uint64_t samples;
	uint64_t last_switch_ns;

	/* Budgets, each kept as the time until which it is spent. */
	uint64_t eager_spent_ns;
	uint64_t deferred_spent_ns;
	uint64_t syscall_spent_ns;
	uint64_t quantum_changed_ns;
	uint32_t quantum_shift;

	uint32_t sender_id; /* The task that queued the pending loopback packet, or 0. */
	uint32_t sender_key;
	uint8_t sender_pending;
	uint8_t packet_is_local;
	uint8_t hard_cause; /* The WakeCause of the interrupt in progress, or 0. */
	uint8_t soft_cause;
	uint64_t sent_packet;
	uint8_t resume_wanted;
	uint8_t switches_skipped;
	uint8_t switches_to_follow; /* Among other tasks, since the target was displaced. */
	uint32_t current_id;        /* By the last switch that was seen. */
	uint64_t ready_socket;      /* The one to which the packet in hand brought data. */
	struct raw_scratch scratch;

	uint64_t outsiders[RAW_OUTSIDER_CACHE_SIZE]; /* Fingerprints of the tasks whose identity was sent. */
	struct raw_known_object objects[1 << RAW_OBJECT_CACHE_BITS]; /* Likewise. */
} __attribute__((aligned(64)));

/* What the end of a wait needs to know of its beginning. Addresses are the kernel's. */
struct raw_wait {
	uint64_t file; /* The one that it reads or writes, or the epoll instance. */
	uint64_t socket;
	uint32_t retransmissions;
	uint8_t socket_state; /* SocketState */
	uint8_t subject;      /* SyscallSubject */
	uint8_t is_on_many;
};

/* The start of a sockaddr_in or a sockaddr_in6. */
struct raw_destination {
	uint16_t family, port;
	uint8_t version_4[4], version_6[16];
};

/* Of the goroutine that a thread carries. `top` is 0 if there is none. */
struct raw_goroutine_stack {
	uint64_t low, top;
	uint64_t from; /* What is in use lies above, if the thread is on another stack. */
	uint64_t saved_ip, saved_sp;
};

/* Kept in each task of the target. */
struct raw_thread {
	uint32_t key; /* 0 while a launched program waits for its first exec. */
	uint32_t pid;
	uint64_t address_space;
	uint64_t stack_top;
	uint64_t interrupted_sp;     /* Where the main stack stood when the thread moved to its signal stack. */
	uint64_t probe_ip, probe_sp; /* At the last marker probe. */
	uint64_t off_since_ns;       /* 0 while running. */
	uint64_t wanted_wait_ns;     /* The start of the wait whose stack is due at resumption, or 0. */
	uint32_t wanted_weight_ns;
	uint32_t skipped_syscalls;
	uint8_t state; /* ThreadState */
	uint8_t stack_deferred;
	uint64_t space_id; /* Unlike the address of its address space, this is never reused. */
	struct raw_wait wait;
	uint64_t asked_file, asked_inode;  /* The socket on which it last sent, until it receives there. */
	struct raw_destination asked_peer; /* Where to, if that socket is not connected. */
	uint64_t usage_sent_ns;            /* Its CPU time at the last raw_usage. */
	uint32_t vfork_child;              /* By its id in this thread's namespace. */
	uint32_t parent_pid;               /* The kernel's id of the parent process, if that is in the target. */
	uint64_t runtime_state;            /* Where its managed runtime was last seen to keep the thread's state. */
	uint64_t runtime_misses;           /* Searches for that which have failed since. */
	uint64_t goroutine_slot;           /* Where Go keeps the goroutine that the thread carries, or 0. */
	uint64_t carried;                  /* As in its last EVENT_CARRIES. */
	struct raw_goroutine_stack go;
	struct raw_event go_event; /* Linux 6.1 leaves no room for this on a probe's stack. */
	uint32_t carrier_key;      /* Its own key, while `key` is that of a goroutine. Otherwise 0. */
	struct marker_call calls[MARKER_POINT_COUNT];
};

struct raw_settings {
	uint32_t event_ring_size; /* Powers of two. */
	uint32_t stack_ring_size;
	uint32_t secret;
	uint32_t pid_namespace;
	uint32_t stack_cost_ns;   /* Of a CPU's budget, which refills as time passes. */
	uint8_t schedule_stacks;  /* Take stacks of waits and wakers. */
	uint8_t resumes_anywhere; /* The kernel has sched_exit_tp. Without it, only syscalls show a resumption. */
};

/* A record is complete once it holds this. Old bytes in the ring cannot imitate it, being ignorant of the secret. */
static inline uint32_t raw_stamp(uint64_t position, uint32_t secret)
{
	return ((uint32_t)position ^ secret) | 1;
}
