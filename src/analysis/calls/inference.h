/*
 * Infers calls from stacks alone, after IntroPerf. Frames that two successive stacks of a thread share are the same
 * calls going on; the rest have returned or are new. Absent from a build with WHYSLOW_LATENCY set to 0.
 */
#pragma once

#include "timeline/timeline.h"

typedef enum {
	CALL_BEGAN_EARLIER = 1 << 0, /* Already open when the window began. */
	CALL_UNFINISHED = 1 << 1,    /* Still open when it ended. */
	CALL_GLIMPSED = 1 << 2,      /* Seen once and by chance, so others like it were missed. */
	CALL_BARELY_APART = 1 << 3,  /* One chance observation parts it from the last call in its context. */
	CALL_REPEATS = 1 << 4,       /* It came back to a callee: either it loops, or it is several calls. */
	CALL_FROM_LOOP = 1 << 5,     /* The program's own code calls it, from a place that lies in a loop. */
	CALL_RECURS = 1 << 6,        /* The same call of its caller made an earlier one, clearly apart from this. */
	CALL_THINNED = 1 << 7,       /* Waits or syscalls just before it went without stacks. */
	CALL_CALLERS_CUT = 1 << 8,   /* Its stack was cut, so it may be the inner part of a recursion. */
	CALL_MAY_BE_BATCH = 1 << 9,  /* Its caller can repeat it without the pause that was seen before it. */
	CALL_CUT_BY_WINDOW = CALL_BEGAN_EARLIER | CALL_UNFINISHED,
} CallFlags;

/* earliest <= start <= first seen <= last seen <= end <= latest. */
typedef struct {
	ThreadId thread;
	ContextId context; /* In timeline->contexts. Its last name is the function. */
	int64_t start_ns;  /* The best estimate. By these two, a thread's calls nest and never overlap. */
	int64_t end_ns;
	int64_t first_seen_ns;
	int64_t last_seen_ns;
	int64_t first_absent_ns; /* The next stack's time, or last_seen_ns if there is none. */
	int64_t earliest_ns;
	int64_t latest_ns;
	int64_t sure_ns; /* The part of the time from first to last seen that leaves no room for a likely return. */
	CallFlags flags;
} InferredCall;

typedef void (*CallVisitor)(const InferredCall *call, void *data);

/* Passes every call of the selected threads, thread by thread, in order of return: callees before their caller. */
void inference_visit_calls(const Timeline *timeline, CallVisitor visit, void *data);

typedef struct {
	ContextId context;
	StackId stack;
	const Span *span;        /* The first that it covers. NULL for time without a stack. */
	const int64_t *state_ns; /* By SpanState. */
} InferredTime;

typedef struct {
	CallVisitor call;
	/* Optional. Every moment of every thread, once. Unlike the calls, these sums are unbiased for short work. */
	void (*time)(const InferredTime *time, void *data);
	/* Optional. A call of a syscall wrapper whose wait was recorded, but whose stack is an estimate. */
	void (*unseen_call)(ContextId context, int64_t duration_ns, void *data);
	void *data;
} InferenceVisitor;

void inference_visit(const Timeline *timeline, const InferenceVisitor *visitor);

/* Fails, saying how to record better, if the selected threads have too few stacks to infer anything from. */
bool inference_check_stacks(const Timeline *timeline, GError **error);

/* Why a count of calls, and so the time per call, cannot be trusted. */
typedef enum {
	DOUBT_NONE,
	DOUBT_SHORT,  /* Many calls fall between samples. */
	DOUBT_MERGED, /* Many of the pauses between calls do. */
} CallDoubt;

typedef struct {
	uint64_t calls, glimpsed, thinned, barely_apart, may_follow, recurring, batches;
} CallEvidence;

static inline void call_evidence_add(CallEvidence *evidence, CallFlags flags)
{
	evidence->calls++;
	evidence->glimpsed += !!(flags & CALL_GLIMPSED);
	evidence->thinned += flags & CALL_GLIMPSED && flags & CALL_THINNED;
	evidence->barely_apart += !!(flags & CALL_BARELY_APART);
	evidence->may_follow += !!(flags & (CALL_FROM_LOOP | CALL_CALLERS_CUT));
	evidence->recurring += !!(flags & CALL_RECURS);
	evidence->batches += !!(flags & CALL_MAY_BE_BATCH);
}

static inline bool call_evidence_is_of_batches(const CallEvidence *evidence)
{
	return 2 * evidence->batches > evidence->calls;
}

CallDoubt inference_doubt(const CallEvidence *evidence, bool callers_merge);

/*
 * The function's full name if only its last components are given, as "handle" for "app::Server::handle", or else the
 * name as it is. Fails if several functions end so. The result is never freed.
 */
const char *inference_qualify_function(const Trace *trace, const char *function, GError **error);

/* Fails with near matches unless some context of the tree is a call of the function. */
bool inference_check_function(const ContextTree *tree, const char *function, GError **error);

typedef struct {
	GArray *calls; /* InferredCall, by start and then thread. Never empty. A recursive call counts once. */
	char *warning; /* NULL, or sentences on why these may not be the real calls, and the command to settle it. */
} FunctionCalls;

/* The calls of one function, in any context. Fails for an unknown name or too few stacks. */
FunctionCalls *inference_function_calls(const Timeline *timeline, const char *function, GError **error);
void function_calls_free(FunctionCalls *calls);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FunctionCalls, function_calls_free)

/* "whyslow record --execution FUNCTION ..." for the program of this trace. */
char *inference_record_command(const Timeline *timeline, const char *function);
