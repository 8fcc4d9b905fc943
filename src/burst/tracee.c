#include "burst/tracee.h"

#include "base/error.h"
#include "base/units.h"
#include "os/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <linux/rseq.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Results that the kernel shows to tracers alone. */
enum {
	RESTART_FIRST = 512,
	RESTART_UNLESS_HANDLED = 514,
	RESTART_LAST = 516,
};

static bool has_signal(uint64_t set, int signal)
{
	return set >> (signal - 1) & 1;
}

int tracee_choose_signal(const ThreadStatus *status)
{
	/* C libraries keep this one unblocked for themselves, and their handlers ignore other senders. */
	const int library_signal = 33;
	uint64_t ignored = ~status->blocked_signals & ~status->caught_signals;
	uint64_t caught = ~status->blocked_signals & status->caught_signals;
	if (has_signal(ignored, SIGURG))
		return SIGURG;
	if (has_signal(ignored, SIGWINCH))
		return SIGWINCH;
	/* With a full queue, the kernel would send the fatal SIGIO in its place. */
	if (has_signal(caught, library_signal) && status->can_queue_signals)
		return library_signal;
	return has_signal(caught, SIGWINCH) ? SIGWINCH : 0;
}

static bool open_timer(Tracee *tracee, GError **error)
{
	struct perf_event_attr attributes = {
		.size = sizeof attributes,
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_TASK_CLOCK,
		.sample_period = NS_PER_S,
		.disabled = true,
		.exclude_kernel = true,
		.remove_on_exec = true,
	};
	int fd = syscall(SYS_perf_event_open, &attributes, tracee->tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (fd < 0)
		return fail_errno(error, "cannot set a timer on it with perf_event_open");
	struct f_owner_ex owner = { .type = F_OWNER_TID, .pid = tracee->tid };
	if (fcntl(fd, F_SETOWN_EX, &owner) < 0 || fcntl(fd, F_SETSIG, tracee->timer_signal) < 0 ||
	    fcntl(fd, F_SETFL, O_ASYNC) < 0) {
		fail_errno(error, "cannot direct a timer at it");
		close(fd);
		return false;
	}
	tracee->timer_fd = fd;
	return true;
}

static void close_timer(Tracee *tracee)
{
	if (tracee->timer_fd >= 0)
		close(tracee->timer_fd);
	tracee->timer_fd = -1;
}

bool tracee_seize(Tracee *tracee, pid_t pid, pid_t tid, int timer_signal, GError **error)
{
	*tracee = (Tracee){ .pid = pid, .tid = tid, .timer_fd = -1, .timer_signal = timer_signal };
	if (timer_signal && !open_timer(tracee, error))
		return false;
	/* Without this option, a thread whose tracer died during a system-call stop would get a SIGTRAP. */
	if (ptrace(PTRACE_SEIZE, tid, NULL, PTRACE_O_TRACESYSGOOD) == 0)
		return true;
	fail_errno(error, "cannot attach to it with ptrace");
	close_timer(tracee);
	return false;
}

bool tracee_set_timer(Tracee *tracee, int64_t cpu_ns)
{
	return ioctl(tracee->timer_fd, PERF_EVENT_IOC_PERIOD, &cpu_ns) == 0 &&
	       ioctl(tracee->timer_fd, PERF_EVENT_IOC_REFRESH, 1) == 0;
}

int64_t tracee_timer_ns(const Tracee *tracee)
{
	int64_t cpu_ns;
	return read(tracee->timer_fd, &cpu_ns, sizeof cpu_ns) == sizeof cpu_ns ? cpu_ns : 0;
}

bool tracee_was_interrupted(const Tracee *tracee)
{
	int64_t code = -thread_syscall_result(&tracee->registers);
	return thread_syscall(&tracee->registers).number >= 0 &&
	       (code == EINTR || (code >= RESTART_FIRST && code <= RESTART_LAST));
}

/*
 * A traced thread is woken even by signals that it ignores, and calls like epoll_wait then fail with EINTR. With
 * this result the kernel restarts the call, and turns it back into EINTR only if a handler runs.
 */
static void hide_interruption(Tracee *tracee)
{
	long number = thread_syscall(&tracee->registers).number;
	if (number >= 0 && number != SYS_close && number != SYS_connect &&
	    thread_syscall_result(&tracee->registers) == -EINTR)
		thread_set_syscall_result(&tracee->registers, -RESTART_UNLESS_HANDLED);
}

void tracee_store_registers(Tracee *tracee)
{
	if (memcmp(&tracee->registers, &tracee->kernel_registers, sizeof tracee->registers) != 0)
		ptrace(PTRACE_SETREGS, tracee->tid, NULL, &tracee->registers);
	tracee->kernel_registers = tracee->registers;
}

static void let_go(Tracee *tracee, enum __ptrace_request request)
{
	tracee_store_registers(tracee);
	/* These fail only for a thread that was killed, which the next wait reports. */
	ptrace(request, tracee->tid, NULL, tracee->signal.si_signo);
	tracee->stop = STOP_NONE;
}

void tracee_resume(Tracee *tracee, Resume how)
{
	tracee->is_in_syscall = tracee->stop == STOP_SYSCALL_ENTRY && how == RESUME_TO_SYSCALL;
	tracee->is_stepping = how == RESUME_ONE_STEP;
	let_go(tracee, how == RESUME_FREELY ? PTRACE_CONT : tracee->is_stepping ? PTRACE_SINGLESTEP : PTRACE_SYSCALL);
}

static StopKind classify_signal(Tracee *tracee)
{
	siginfo_t *signal = &tracee->signal;
	if (ptrace(PTRACE_GETSIGINFO, tracee->tid, NULL, signal) < 0)
		return STOP_NONE;
	hide_interruption(tracee);
	bool is_timer = signal->si_signo == tracee->timer_signal && signal->si_code >= POLL_IN &&
	                signal->si_code <= POLL_HUP && signal->si_fd == tracee->timer_fd;
	bool is_step = tracee->is_stepping && signal->si_signo == SIGTRAP && signal->si_code != SI_KERNEL &&
	               signal->si_code > 0;
	if (!is_timer && !is_step)
		return STOP_SIGNAL;
	signal->si_signo = 0;
	return is_timer ? STOP_TIMER : STOP_STEP;
}

static StopKind classify_stop(Tracee *tracee, const siginfo_t *report)
{
	tracee->signal.si_signo = 0;
	if (report->si_code != CLD_TRAPPED || ptrace(PTRACE_GETREGS, tracee->tid, NULL, &tracee->registers) < 0)
		return STOP_NONE;
	tracee->kernel_registers = tracee->registers;
	if (report->si_status == (SIGTRAP | 0x80))
		return tracee->is_in_syscall ? STOP_SYSCALL_EXIT : STOP_SYSCALL_ENTRY;
	return report->si_status >> 8 ? STOP_SIGNAL : classify_signal(tracee);
}

/* Such a thread only lacks a CPU. The signal may have interrupted its call, which we can hide only at its stop. */
static bool is_about_to_stop(const Tracee *tracee)
{
	ThreadStatus status;
	TaskActivity activity;
	return task_read_status(tracee->pid, tracee->tid, &status) &&
	       status.pending_signals & ~status.blocked_signals &&
	       task_read_activity(tracee->pid, tracee->tid, &activity) && activity.is_running;
}

StopKind tracee_wait(Tracee *tracee, int64_t deadline_ns)
{
	/* WNOWAIT leaves a pending signal with the thread if we are killed, and an exit status with its parent. */
	siginfo_t report = { 0 };
	while (waitid(P_PID, tracee->tid, &report, WEXITED | WSTOPPED | WNOWAIT | __WALL) < 0 && errno == EINTR)
		if (monotonic_ns() >= deadline_ns &&
		    (monotonic_ns() - deadline_ns > NS_PER_S || !is_about_to_stop(tracee)))
			return STOP_NONE;
	tracee->stop = classify_stop(tracee, &report);
	return tracee->stop;
}

bool tracee_has_fault(const Tracee *tracee)
{
	int number = tracee->signal.si_signo, code = tracee->signal.si_code;
	return code > 0 && (number == SIGSEGV || number == SIGILL || number == SIGFPE ||
	                    (number == SIGBUS && code != BUS_MCEERR_AO));
}

bool tracee_blocks_timer(const Tracee *tracee)
{
	uint64_t blocked;
	return ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof blocked, &blocked) < 0 ||
	       has_signal(blocked, tracee->timer_signal);
}

uint64_t tracee_peek(const Tracee *tracee, uint64_t address)
{
	return ptrace(PTRACE_PEEKDATA, tracee->tid, address, NULL);
}

bool tracee_is_in_rseq(const Tracee *tracee)
{
	struct __ptrace_rseq_configuration rseq = { 0 };
	if (ptrace(PTRACE_GET_RSEQ_CONFIGURATION, tracee->tid, sizeof rseq, &rseq) < 0 || !rseq.rseq_abi_pointer)
		return false;
	uint64_t section = tracee_peek(tracee, rseq.rseq_abi_pointer + offsetof(struct rseq, rseq_cs));
	if (!section)
		return false;
	uint64_t start = tracee_peek(tracee, section + offsetof(struct rseq_cs, start_ip));
	uint64_t size = tracee_peek(tracee, section + offsetof(struct rseq_cs, post_commit_offset));
	return thread_address(&tracee->registers) - start < size;
}

/* A seccomp filter would see the skipped call, and might fail it or kill the thread. */
static bool may_skip_syscall(const Tracee *tracee)
{
	ThreadStatus status;
	return task_read_status(tracee->pid, tracee->tid, &status) && !status.has_seccomp;
}

bool tracee_release(Tracee *tracee)
{
	/* Closing the timer is slow, so the thread does not wait for that. */
	if (tracee->stop != STOP_TIMER)
		ioctl(tracee->timer_fd, PERF_EVENT_IOC_DISABLE, 0);
	/* A detach looks like a pending signal to a call that is about to begin. */
	if (tracee->stop == STOP_SYSCALL_ENTRY && may_skip_syscall(tracee))
		thread_take_back_syscall(&tracee->registers);
	else if (tracee->stop == STOP_SYSCALL_ENTRY)
		tracee_resume(tracee, RESUME_FREELY);
	bool is_stopped = tracee->stop != STOP_NONE;
	if (is_stopped) {
		hide_interruption(tracee);
		let_go(tracee, PTRACE_DETACH);
	}
	close_timer(tracee);
	return is_stopped;
}
