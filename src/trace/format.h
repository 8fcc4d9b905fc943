/* Numbers and limits of the file format, which docs/internals/trace-format.md describes. */
#pragma once

#include <stdint.h>

enum {
	TRACE_FORMAT_VERSION = 2
};

typedef enum {
	CHUNK_DEFINITIONS = 1,
	CHUNK_EVENTS = 2,
	CHUNK_END = 3,
} ChunkKind;

typedef enum {
	RECORD_STRING = 1,
	RECORD_PROPERTY = 2,
	RECORD_MODULE = 3,
	RECORD_FRAME = 4,
	RECORD_STACK = 5,
	RECORD_THREAD = 6,
	RECORD_EVENTS = 7,
	RECORD_OBJECT = 8,
	RECORD_THREAD_SETTINGS = 9,
	/* Attachments: the reader keeps their bytes for the module that understands them. */
	RECORD_FIRST_ATTACHMENT = 32,
	RECORD_EDGES = 32,
	RECORD_BURSTS = 33,
	RECORD_CODE = 34,
	RECORD_ATTACHMENT_LIMIT = 64,
} RecordType;

typedef enum {
	MODULE_LABEL = 0, /* Frames that are not code, such as [truncated]. */
	MODULE_PROGRAM = 1,
	MODULE_LIBRARY = 2,
	MODULE_KERNEL = 3,
	MODULE_VDSO = 4,
	MODULE_GENERATED = 5, /* Executable memory without a file. Addresses are run-time ones. */
	MODULE_MANAGED = 6,   /* Functions that a runtime has named. Addresses only tell its frames apart. */
	MODULE_KIND_COUNT,
} ModuleKind;

/* The name of such a module, and of its frames that have no other. */
#define GENERATED_CODE_NAME "[generated]"

typedef enum {
	FRAME_SPINS = 1,  /* At or just after a pause instruction. */
	FRAME_ATOMIC = 2, /* At or just after a locked instruction. */
} FrameFlags;

typedef enum {
	THREAD_OUTSIDE = 1, /* Not part of the target: it only woke or displaced it. */
	THREAD_KERNEL = 2,
	THREAD_CARRIED = 4, /* A goroutine. Its id is made up, and it ends with its process at the latest. */
	THREAD_LEADS = 8,   /* It runs the main function, in place of the process's first thread. */
} ThreadFlags;

/* What a thread can wait on. Two objects are the same thing exactly if they have the same ObjectId. */
typedef enum {
	OBJECT_NONE = 0,
	OBJECT_FUTEX = 1,     /* pid, id: the address. If shared, pid is 0, and id tells words apart by their offset. */
	OBJECT_FILE = 2,      /* name: the path. */
	OBJECT_PIPE = 3,      /* id: the inode, which both ends share. name: the path of a FIFO. */
	OBJECT_SOCKET = 4,    /* One end. id: the inode. name: its address. peer_name, peer: the other end. */
	OBJECT_TASK = 5,      /* thread: the one whose end is awaited, or 0 for any child. */
	OBJECT_SEMAPHORE = 6, /* Of System V. */
	OBJECT_MEMORY = 7,    /* pid, id: the address. */
	OBJECT_OTHER = 8,     /* name: the kernel's, such as eventfd or timerfd. */
	OBJECT_KIND_COUNT,
} ObjectKind;

typedef enum {
	OBJECT_LISTENING = 1,
	OBJECT_ACCEPTED = 2,  /* The server's end of a connection. */
	OBJECT_CONNECTED = 4, /* The client's end. */
	OBJECT_PAIRED = 8,    /* From socketpair. */
	OBJECT_TERMINAL = 16,
	OBJECT_DEVICE = 32,
} ObjectFlags;

/* The names of the stacks from STACK_TRUNCATED on. */
#define TRACE_BUILTIN_LABELS "[truncated]", "[no stack]", "[starting]", "[exiting]"

enum {
	TRACE_MAX_CHUNK_SIZE = 16 << 20,
	TRACE_MAX_RECORD_SIZE = 4 << 20,
	TRACE_MAX_STRING_SIZE = 16 << 10,
	TRACE_MAX_INLINE_DEPTH = 256,
	TRACE_MAX_STACK_DEPTH = 4096,
	TRACE_MAX_STACK_FUNCTIONS = 16384, /* With those that are inlined. */
	TRACE_MAX_CPUS = 8192,
	/* A file may unpack to the allowance plus this many times its size. The writer packs less well to comply. */
	TRACE_MAX_EXPANSION = 16,
	TRACE_EXPANSION_ALLOWANCE = 1 << 20,
	/* Likewise for the functions that stacks add, since a record of a few bytes can add many inlined ones. */
	TRACE_MAX_FUNCTIONS_PER_BYTE = 8,
	TRACE_FUNCTION_ALLOWANCE = 1 << 20,
};

/* Times stay far from overflow, even when added up over many threads: about 104 days. */
#define TRACE_MAX_DURATION_NS (INT64_C(1) << 53)

/* Well-known properties. Labels for export are "label.KEY", and counters "counter.INDEX". */
#define PROPERTY_COMMAND "command"
#define PROPERTY_PRODUCER "producer" /* record, burst or import */
#define PROPERTY_VERSION "version"
#define PROPERTY_KERNEL "kernel"
#define PROPERTY_CPU_MODEL "cpu_model"
#define PROPERTY_CPU_COUNT "cpu_count"
#define PROPERTY_START_TIME "start_unix_ns"
#define PROPERTY_SAMPLE_PERIOD "sample_period_ns"
#define PROPERTY_SYSCALLS "knows_syscalls"     /* Present if switches say which syscall their thread is in. */
#define PROPERTY_OBJECTS "knows_objects"       /* Present if switches say what their thread waits on. */
#define PROPERTY_TRANSFERS "knows_transfers"   /* Present if reads and writes on connections are events. */
#define PROPERTY_REQUEST_NAMES "request_names" /* Present if they were asked for. */
#define PROPERTY_ATTACHED "attached"           /* The pids given to -p, parted by commas. */
#define PROPERTY_OUTCOME "outcome"             /* How the target ended, in words. */
#define PROPERTY_MARKERS "markers"             /* What an execution is, in words. */
#define PROPERTY_MARKER_KEY "marker_key"       /* As given to --key. */
#define PROPERTY_CGROUPS "cgroups"             /* The folders of those that were recorded. */
#define PROPERTY_LIMITATION "limitation."      /* Followed by a topic. A sentence on what this trace lacks. */
