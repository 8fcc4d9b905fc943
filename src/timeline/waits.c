#include "timeline/waits.h"

#include "os/syscalls.h"
#include "timeline/search.h"

static Blocker holder_at(const Lock *lock, int64_t time_ns)
{
	const LockTurn *turns = (const LockTurn *)lock->turns->data;
	uint32_t next = count_before(turns, sizeof *turns, lock->turns->len, time_ns + 1);
	return (Blocker){ next ? turns[next - 1].holder : 0,
		          next < lock->turns->len ? turns[next].start_ns : INT64_MAX };
}

Blocker wait_blocker_at(const Timeline *timeline, ThreadId waiter, const Span *blocked, int64_t time_ns)
{
	LockId lock = span_wait(timeline, blocked)->lock;
	if (!lock)
		return (Blocker){ blocked->blocker, span_end_ns(blocked) };
	Blocker holder = holder_at(timeline_lock(timeline, lock), time_ns);
	return (Blocker){ holder.thread && holder.thread != waiter ? holder.thread : blocked->blocker,
		          MIN(holder.until_ns, span_end_ns(blocked)) };
}

ThreadId wait_last_blocker(const Timeline *timeline, const Span *blocked)
{
	const Wait *wait = span_wait(timeline, blocked);
	if (!wait->endless)
		return 0;
	return wait->lock ? holder_at(timeline_lock(timeline, wait->lock), span_end_ns(blocked) - 1).thread
	                  : blocked->blocker;
}

bool wait_call_may_sleep_again(const Span *span)
{
	SyscallKind kind = syscall_kind(span->syscall - SYSCALL_ID(0));
	return kind == SYSCALL_OTHER || kind == SYSCALL_CONNECT || kind >= SYSCALL_OUTPUT;
}

const char *state_name(State state)
{
	static const char *const names[] = {
		"running",    "runnable", "throttled",    "timer",   "disk",
		"page fault", "network",  "outside task", "unknown", "thread",
	};
	return names[state];
}

const char *state_key(State state)
{
	return state == STATE_PAGE_FAULT ? "page_fault" : state == STATE_OUTSIDE ? "outside_task" : state_name(state);
}
