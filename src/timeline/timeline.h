/*
 * What every thread did at every moment. A thread's spans are sorted and cover its life without gaps, so its running,
 * runnable and blocked time add up to that life. Times count from the trace's first event.
 */
#pragma once

#include "timeline/contexts.h"
#include "trace/trace.h"

typedef enum {
	SPAN_RUNNING,
	SPAN_RUNNABLE,
	SPAN_BLOCKED,
	SPAN_STATE_COUNT,
} SpanState;

typedef enum {
	/* `stack` was not seen here. It is drawn from like spans of the thread, so only totals over many are right. */
	SPAN_ESTIMATED = 1 << 0,
	SPAN_SAMPLED = 1 << 1,   /* Running, with timer samples inside. `stack` is the first; slices give all. */
	SPAN_PREEMPTED = 1 << 2, /* Runnable without having blocked. */
	SPAN_THROTTLED = 1 << 3, /* Runnable, and held back by a cgroup's CPU quota. */
	SPAN_IO_WAIT = 1 << 4,
	SPAN_UNINTERRUPTIBLE = 1 << 5,
	SPAN_STOPPED = 1 << 6,
	SPAN_BEGAN_EARLIER = 1 << 7, /* Before the recording or the window. */
} SpanFlags;

typedef uint32_t WaitId; /* See waits.h. */
typedef uint32_t NameId; /* Of a thread's name. */

/* It ends where the next begins, and may be empty. A blocked span and the runnable one after it share a stack. */
typedef struct {
	int64_t start_ns;
	StackId stack; /* Never STACK_NONE. */
	union {
		/* Blocked. The blocker is the thread that it waited for, or 0. For a lock, ask wait_blocker_at(). */
		struct {
			ThreadId blocker;
			WaitId wait;
		};
		/* Runnable after being blocked: the wake-up as it was recorded. */
		struct {
			ThreadId woken_by;
			union {
				StackId waker_stack; /* After WAKE_THREAD, or STACK_NONE. */
				uint32_t timeout_us; /* After WAKE_TIMER, or 0. */
			};
		};
	};
	union {
		uint16_t cpu;     /* Running. */
		uint16_t syscall; /* Runnable or blocked: a SYSCALL_ID. */
	};
	uint8_t state : 2; /* SpanState */
	/* The next four are for blocked spans. */
	uint8_t cause : 3;      /* The WakeCause that ended it. */
	uint8_t retry : 1;      /* It continues the thread's last wait, after a timeout, a signal or a lost race. */
	uint8_t holds_lock : 1; /* Another thread waits for a lock that this one holds. */
	uint8_t in_batch : 1;   /* The call that woke it seems to have woken another from the same object. */
	uint8_t flags;          /* SpanFlags */
} Span;

typedef struct {
	int64_t time_ns;
	StackId stack;
	uint32_t weight_ns : 31;
	uint32_t precise : 1;
} Sample;

/* A stack seen on a running thread at a moment that the thread chose. It proves presence, but says nothing of time. */
typedef struct {
	int64_t time_ns;
	StackId stack;
	uint16_t syscall;
	uint8_t kind;        /* EVENT_WAKER_STACK or EVENT_SYSCALL_STACK */
	bool after_thinning; /* Syscalls just before this one went without a stack. */
} Sighting;

typedef struct {
	const char *text;
	bool selected;
} ThreadName;

typedef struct {
	int64_t until_ns;
	NameId name;
} FormerName;

/* From `start_ns` until its next stay, a thread ran one goroutine that the trace does not follow, or none. */
typedef struct {
	int64_t start_ns;
	int64_t next_ns; /* The start of the same goroutine's next stay, on `next_thread`. That is 0 if it has none. */
	ThreadId next_thread;
	bool has_task;
} Stay;

typedef struct {
	ThreadId id;
	int32_t pid;
	int32_t tid;
	NameId name_id;
	const char *name; /* Its last. Slices have the name of their moment. */
	bool outside;     /* Not of the target. It has no spans. */
	bool kernel;      /* A kernel thread. */
	bool carried;     /* A goroutine, which real threads run in turn. */
	bool selected;    /* Of the target, alive in the window, and matched by --thread. Results cover these alone. */
	bool exited;
	bool main;            /* The first thread of the first process. */
	bool finishes;        /* It ends within the recording, and not by a signal. */
	bool sleeper;         /* Uses little CPU, and spends most of its life on timers. */
	bool heartbeat;       /* A sleeper that wakes often and delays nobody. It never counts as active. */
	bool partly_selected; /* Only while it has a selected name. */
	bool counted;         /* It has counter samples and is matched by --thread. Those give it no spans. */

	int64_t start_ns;
	int64_t end_ns;
	ThreadId creator; /* 0 if it was there first. */
	int64_t state_ns[SPAN_STATE_COUNT];

	Span *spans; /* One more than span_count: the last marks the end. NULL if there are none. */
	Sample *samples;
	Sighting *sightings;
	FormerName *former_names;
	Stay *stays;
	uint32_t span_count, sample_count, sighting_count, former_name_count, stay_count;
} Thread;

/* In CpuTurn.thread: tasks that the trace does not name. */
#define THREAD_UNKNOWN UINT32_MAX

/* From `start_ns` until the next turn, `thread` had the CPU. 0 is idle. */
typedef struct __attribute__((packed, aligned(4))) {
	int64_t start_ns;
	ThreadId thread;
} CpuTurn;

typedef struct {
	CpuTurn *turns;
	uint32_t turn_count;
} Cpu;

/* A read or a write on a connection. */
typedef struct {
	int64_t time_ns;
	int64_t ready_ns; /* When the bytes came, or left. That may be well before the call returned. */
	ThreadId thread;
	ObjectId socket : 25;
	uint32_t flags : 6; /* TransferFlags */
	uint32_t is_write : 1;
} Transfer;

/* Scheduler or marker events were lost somewhere in this stretch. */
typedef struct {
	int64_t start_ns;
	int64_t end_ns;
} Gap;

typedef struct {
	Trace *trace;
	ContextTree *contexts; /* Shared by all analyses. It grows on use, even through a const Timeline. */

	int64_t start_ns; /* The window. Spans, samples and sightings are clipped to it. */
	int64_t end_ns;
	int64_t recorded_ns; /* The length of the whole recording. */
	int64_t sample_period_ns;
	bool has_schedule; /* False for samples alone. The time between them then stands as blocked. */
	bool has_wakers;
	bool has_stacks;
	bool has_objects; /* If not, locks are told apart by the function that takes them. */

	Thread *threads; /* By ThreadId, so entry 0 is blank. */
	uint32_t thread_count;
	Cpu *cpus;
	uint32_t cpu_count;

	GArray *gaps;            /* Gap, sorted and disjoint. */
	GArray *markers;         /* Event, of the whole recording. */
	GArray *transfers;       /* Transfer, of the whole recording. */
	GArray *request_names;   /* StringId or 0, by the index of a transfer. It ends with the last name. */
	GArray *disk_requests;   /* Event, of the whole recording, by time of completion. */
	GArray *counter_samples; /* Event, within the window. */
	GArray *sampled_objects; /* Event: the samples that have an object, within the window. */
	GArray *usage;           /* Event, within the window. */
	GArray *names;           /* ThreadName, by NameId. */

	/* Read these through waits.h and stack_traits.h. */
	GPtrArray *titles;
	GArray *waits, *locks, *paces, *traits, *socket_waits;
	IdTable sampled_syscalls; /* By stack. */

	/* Of the whole recording. */
	uint64_t event_count;
	uint64_t stack_count;
	uint64_t cut_stacks;
	uint64_t losses[LOSS_KIND_COUNT];
	int64_t stolen_ns;
} Timeline;

/* Takes over the trace, even on failure. */
Timeline *timeline_new(Trace *trace, GError **error);
void timeline_free(Timeline *timeline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Timeline, timeline_free)

/* Narrows the window. */
bool timeline_clip(Timeline *timeline, int64_t from_ns, int64_t to_ns, GError **error);

/* Keeps selected only the threads whose id is in this NULL-terminated list, and others while their name is. */
bool timeline_select_threads(Timeline *timeline, const char *const *wanted, GError **error);

bool timeline_overlaps_gap(const Timeline *timeline, int64_t from_ns, int64_t to_ns);

/* The index of the last span that starts at or before the time, or 0 if there is none. */
uint32_t thread_span_at(const Thread *thread, int64_t time_ns);

/* The index of the first sample at or after the time. */
uint32_t thread_sample_from(const Thread *thread, int64_t time_ns);

NameId thread_name_at(const Thread *thread, int64_t time_ns);
bool thread_selected_at(const Timeline *timeline, const Thread *thread, int64_t time_ns);

/* NULL if it is not in the trace. */
const Thread *timeline_main_thread(const Timeline *timeline);

/* Whether the recorded command was ended by a signal. */
bool timeline_ended_by_signal(const Timeline *timeline);

/* The index of the last turn that starts at or before the time, or 0 if there is none. */
uint32_t cpu_turn_at(const Cpu *cpu, int64_t time_ns);

const char *span_state_name(SpanState state);

static inline int64_t span_end_ns(const Span *span)
{
	return span[1].start_ns;
}

static inline int64_t span_duration_ns(const Span *span)
{
	return span[1].start_ns - span->start_ns;
}

/* The task whose wake-up ended a blocked span, or 0. That need not be what the thread waited for. */
static inline ThreadId span_waker(const Span *blocked)
{
	return blocked->cause == WAKE_THREAD ? blocked[1].woken_by : 0;
}

static inline StackId span_waker_stack(const Span *blocked)
{
	return blocked->cause == WAKE_THREAD ? blocked[1].waker_stack : STACK_NONE;
}

/* A number that is equal for waits in the same kind of call, and 0 outside any. It has no other meaning. */
static inline uint16_t span_call_class(const Span *span)
{
	return span->state == SPAN_RUNNING ? 0 : span->syscall;
}

static inline const char *timeline_name(const Timeline *timeline, NameId id)
{
	return g_array_index(timeline->names, ThreadName, id).text;
}

static inline int64_t timeline_duration_ns(const Timeline *timeline)
{
	return timeline->end_ns - timeline->start_ns;
}

static inline ContextId timeline_context(const Timeline *timeline, StackId stack)
{
	return context_append_stack(timeline->contexts, CONTEXT_ROOT, timeline->trace, stack);
}

/* See Context.culprit. */
static inline ContextId timeline_culprit(const Timeline *timeline, StackId stack)
{
	return context_get(timeline->contexts, timeline_context(timeline, stack))->culprit;
}
