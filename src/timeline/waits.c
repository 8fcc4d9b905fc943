#include "timeline/waits.h"

#include "timeline/ownership.h"

#include <string.h>
#include <sys/syscall.h>

static WaitMechanism mechanism_of_syscall(uint16_t syscall)
{
	switch (syscall - SYSCALL_ID(0)) {
	case SYS_futex:
	case SYS_futex_waitv:
		return WAIT_FUTEX;
	case SYS_semop:
	case SYS_semtimedop:
		return WAIT_SEMAPHORE;
	case SYS_flock:
	case SYS_fcntl:
		return WAIT_FILE_LOCK;
	case SYS_wait4:
	case SYS_waitid:
	case SYS_vfork:
		return WAIT_CHILD;
	case SYS_nanosleep:
	case SYS_clock_nanosleep:
		return WAIT_SLEEP;
	case SYS_pause:
	case SYS_rt_sigsuspend:
	case SYS_rt_sigtimedwait:
		return WAIT_SIGNAL;
	case SYS_poll:
	case SYS_ppoll:
	case SYS_select:
	case SYS_pselect6:
	case SYS_epoll_wait:
	case SYS_epoll_pwait:
	case SYS_epoll_pwait2:
		return WAIT_POLL;
	case SYS_read:
	case SYS_readv:
	case SYS_pread64:
	case SYS_preadv:
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_recvmmsg:
	case SYS_accept:
	case SYS_accept4:
	case SYS_msgrcv:
	case SYS_mq_timedreceive:
		return WAIT_INPUT;
	case SYS_write:
	case SYS_writev:
	case SYS_pwrite64:
	case SYS_pwritev:
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_sendmmsg:
	case SYS_sendfile:
		return WAIT_OUTPUT;
	case SYS_fsync:
	case SYS_fdatasync:
	case SYS_sync:
	case SYS_syncfs:
	case SYS_msync:
	case SYS_sync_file_range:
		return WAIT_SYNC;
	default:
		return WAIT_OTHER;
	}
}

WaitTarget wait_target(const Timeline *timeline, const Span *blocked)
{
	const Thread *waker = &timeline->threads[blocked->waker];
	if (blocked->cause == WAKE_THREAD && !waker->outside)
		return WAIT_FOR_THREAD;

	/* Imported traces do not know the syscall, so only our own can show that there was none. */
	if (blocked->flags & SPAN_IO_WAIT && blocked->syscall == SYSCALL_NONE &&
	    trace_property(timeline->trace, PROPERTY_SYSCALLS))
		return WAIT_FOR_PAGE_FAULT;

	/* A journal commit, say, is disk work that a kernel thread finishes. */
	WaitMechanism mechanism = mechanism_of_syscall(blocked->syscall);
	bool file_work =
		mechanism == WAIT_SYNC || (waker->kernel && (mechanism == WAIT_OUTPUT || mechanism == WAIT_INPUT ||
	                                                     g_str_has_prefix(waker->name, "jbd2/")));
	if (blocked->flags & SPAN_IO_WAIT || blocked->cause == WAKE_DISK ||
	    (blocked->flags & SPAN_UNINTERRUPTIBLE && file_work))
		return WAIT_FOR_DISK;

	switch (blocked->cause) {
	case WAKE_THREAD:
		return WAIT_FOR_OUTSIDE;
	case WAKE_TIMER:
		return WAIT_FOR_TIMER;
	case WAKE_NETWORK:
		return WAIT_FOR_NETWORK;
	default:
		return mechanism == WAIT_SLEEP ? WAIT_FOR_TIMER : WAIT_FOR_UNKNOWN;
	}
}

const char *wait_target_name(WaitTarget target)
{
	static const char *const names[] = {
		"thread", "outside task", "timer", "disk", "page fault", "network", "unknown",
	};
	return names[target];
}

static WaitMechanism mechanism_of_function(const char *function)
{
	static const struct {
		const char *part;
		WaitMechanism mechanism;
	} marks[] = {
		{ "pthread_cond", WAIT_CONDITION },
		{ "condition_variable", WAIT_CONDITION },
		{ "Condvar", WAIT_CONDITION },
		{ "barrier", WAIT_BARRIER },
		{ "Barrier", WAIT_BARRIER },
		{ "rwlock", WAIT_RWLOCK },
		{ "shared_mutex", WAIT_RWLOCK },
		{ "RwLock", WAIT_RWLOCK },
		{ "mutex", WAIT_MUTEX },
		{ "Mutex", WAIT_MUTEX },
		{ "lll_lock_wait", WAIT_MUTEX },
		{ "sem_wait", WAIT_SEMAPHORE },
		{ "sem_timedwait", WAIT_SEMAPHORE },
		{ "join", WAIT_JOIN },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
		if (strstr(function, marks[i].part))
			return marks[i].mechanism;
	return WAIT_FUTEX;
}

/* The system functions outside the kernel that the program's own code called, outermost first. */
static GPtrArray *system_calls_of(const Trace *trace, StackId stack)
{
	GPtrArray *functions = g_ptr_array_new();
	for (; stack; stack = trace_stack(trace, stack)->outer) {
		const Frame *frame = stack_leaf(trace, stack);
		const Module *module = trace_module(trace, frame->module);
		if (module->kind == MODULE_KERNEL || module->kind == MODULE_LABEL)
			continue;
		for (int i = frame->location_count - 1; i >= 0; i--) {
			const Location *location = &frame_locations(trace, frame)[i];
			if (is_own_code(module, location))
				return functions;
			g_ptr_array_insert(functions, 0, (void *)location->function);
		}
	}
	return functions;
}

/* Values of Timeline.futex_endings. */
enum {
	ENDED_BY_EXITS_ALONE = 1,
	ENDED_OTHERWISE,
};

void waits_note_endings(Timeline *timeline, const Thread *thread)
{
	for (uint32_t i = 0; i < thread->span_count; i++) {
		const Span *span = &thread->spans[i];
		if (!span->waker_stack || span->stack < STACK_FIRST_FREE ||
		    mechanism_of_syscall(span->syscall) != WAIT_FUTEX)
			continue;
		if (trace_stack(timeline->trace, span->waker_stack)->root == STACK_EXITING)
			id_table_intern(&timeline->futex_endings, span->stack, 0, ENDED_BY_EXITS_ALONE);
		else if (span->waker_stack != STACK_MISSING)
			id_table_set(&timeline->futex_endings, span->stack, 0, ENDED_OTHERWISE);
	}
}

WaitMechanism wait_mechanism(const Timeline *timeline, StackId stack, uint16_t syscall)
{
	WaitMechanism mechanism = mechanism_of_syscall(syscall);
	if (mechanism != WAIT_FUTEX)
		return mechanism;
	g_autoptr(GPtrArray) functions = system_calls_of(timeline->trace, stack);
	for (guint i = 0; i < functions->len && mechanism == WAIT_FUTEX; i++)
		mechanism = mechanism_of_function(functions->pdata[i]);
	/* Without libc's debug symbols pthread_join has no name on the stack, but only a join is ended by an exit. */
	bool joins =
		mechanism == WAIT_FUTEX && id_table_find(&timeline->futex_endings, stack, 0) == ENDED_BY_EXITS_ALONE;
	return joins ? WAIT_JOIN : mechanism;
}

const char *wait_mechanism_phrase(WaitMechanism mechanism)
{
	static const char *const phrases[] = {
		[WAIT_MUTEX] = "for a mutex",
		[WAIT_RWLOCK] = "for a read-write lock",
		[WAIT_CONDITION] = "on a condition variable",
		[WAIT_BARRIER] = "at a barrier",
		[WAIT_SEMAPHORE] = "on a semaphore",
		[WAIT_JOIN] = "for a thread to end",
		[WAIT_FUTEX] = "on a futex",
		[WAIT_FILE_LOCK] = "for a file lock",
		[WAIT_CHILD] = "for a child process",
		[WAIT_SLEEP] = "in a sleep",
		[WAIT_SIGNAL] = "for a signal",
		[WAIT_POLL] = "for an event",
		[WAIT_INPUT] = "for input",
		[WAIT_OUTPUT] = "to write",
		[WAIT_SYNC] = "for data to reach the disk",
		[WAIT_OTHER] = NULL,
	};
	return phrases[mechanism];
}

const char *wait_entry_point(const Trace *trace, StackId stack)
{
	g_autoptr(GPtrArray) functions = system_calls_of(trace, stack);
	if (!functions->len)
		return NULL;
	StackPlace place = stack_culprit(trace, stack);
	bool has_own_code = is_own_code(trace_module(trace, stack_leaf(trace, place.stack)->module), place.location);
	return functions->pdata[has_own_code ? 0 : functions->len - 1];
}
