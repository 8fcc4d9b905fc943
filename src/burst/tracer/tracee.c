#include "burst/tracer/tracee.h"

#include "base/error.h"
#include "base/units.h"
#include "os/clock.h"

#include <errno.h>
#include <linux/rseq.h>
#include <string.h>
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

enum {
	/* Going to sleep and being woken takes about this long in a virtual machine, and most stops come sooner. */
	SPIN_NS = 50 * NS_PER_US,
	/* A tracee that waits for our own CPU cannot stop while we spin. */
	MAX_VAIN_SPINS = 3,
	/* The first alarm may come just before the wait begins. */
	ALARM_REPEAT_NS = NS_PER_MS,
	/* No wake-up tells of a thread whose id another has taken over by an exec. */
	RECHECK_NS = 20 * NS_PER_MS,
};

static __thread timer_t alarm_timer;
static __thread unsigned vain_spins; /* In a row. */

static void ignore_signal(G_GNUC_UNUSED int signal)
{
}

bool tracer_begin(void)
{
	sigaction(SIGRTMIN, &(struct sigaction){ .sa_handler = ignore_signal }, NULL);
	sigset_t wanted;
	sigemptyset(&wanted);
	sigaddset(&wanted, SIGRTMIN);
	/* Each stop raises this. Unless it is blocked, the kernel drops it and wakes no other thread of ours. */
	sigaddset(&wanted, SIGCHLD);
	pthread_sigmask(SIG_UNBLOCK, &wanted, NULL);
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID,
		                  .sigev_signo = SIGRTMIN,
		                  ._sigev_un._tid = gettid() };
	return timer_create(CLOCK_MONOTONIC, &event, &alarm_timer) == 0;
}

void tracer_end(void)
{
	timer_delete(alarm_timer);
}

/* 0 turns it off. */
static void set_alarm(int64_t after_ns)
{
	struct itimerspec times = { { 0, ALARM_REPEAT_NS }, { after_ns / NS_PER_S, after_ns % NS_PER_S } };
	timer_settime(alarm_timer, 0, &times, NULL);
}

bool tracee_seize(Tracee *tracee, pid_t pid, pid_t tid, volatile uint32_t *timer_signal, GError **error)
{
	*tracee = (Tracee){ .pid = pid, .tid = tid };
	tracee->timer_signal = timer_signal;
	vain_spins = MIN(vain_spins, MAX_VAIN_SPINS - 1);
	/* Without this option, a thread whose tracer died during a system-call stop would get a SIGTRAP. */
	return ptrace(PTRACE_SEIZE, tid, NULL, PTRACE_O_TRACESYSGOOD) == 0 ||
	       fail_errno(error, "cannot attach to it with ptrace");
}

void tracee_interrupt(Tracee *tracee)
{
	ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL);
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
	bool is_timer =
		tracee->timer_signal && signal->si_signo == (int)*tracee->timer_signal && signal->si_code == SI_KERNEL;
	if (is_timer)
		*tracee->timer_signal = 0;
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
	if (report->si_status >> 8)
		return (report->si_status & 0xff) == SIGTRAP ? STOP_TIMER : STOP_SIGNAL;
	return classify_signal(tracee);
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

/* Returns whether there is news. WNOWAIT leaves a signal with the thread if we are killed, and a status with its
 * parent. */
static bool take_report(const Tracee *tracee, int flags, siginfo_t *report)
{
	*report = (siginfo_t){ 0 };
	int result = waitid(P_PID, tracee->tid, report, WEXITED | WSTOPPED | WNOWAIT | __WALL | flags);
	return result < 0 ? errno != EINTR : report->si_pid != 0;
}

static bool spin_for_report(const Tracee *tracee, int64_t deadline_ns, siginfo_t *report)
{
	if (take_report(tracee, WNOHANG, report))
		return true;
	if (vain_spins >= MAX_VAIN_SPINS || (deadline_ns != INT64_MAX && !tracee->stops_often))
		return false;
	for (int64_t end_ns = MIN(monotonic_ns() + SPIN_NS, deadline_ns); monotonic_ns() < end_ns;) {
		if (take_report(tracee, WNOHANG, report)) {
			vain_spins = 0;
			return true;
		}
	}
	vain_spins++;
	return false;
}

static bool sleep_for_report(const Tracee *tracee, int64_t deadline_ns, siginfo_t *report)
{
	bool has_news = false;
	set_alarm(deadline_ns == INT64_MAX ? RECHECK_NS : MAX(deadline_ns - monotonic_ns(), 1));
	while (!has_news && monotonic_ns() < deadline_ns)
		has_news = take_report(tracee, 0, report);
	set_alarm(0);
	return has_news;
}

StopKind tracee_wait(Tracee *tracee, int64_t deadline_ns)
{
	siginfo_t report;
	if (!spin_for_report(tracee, deadline_ns, &report) && !sleep_for_report(tracee, deadline_ns, &report))
		return STOP_NONE;
	tracee->stop = classify_stop(tracee, &report);
	tracee->has_ended = tracee->stop == STOP_NONE;
	return tracee->stop;
}

StopKind tracee_wait_or_give_up(Tracee *tracee, int64_t deadline_ns)
{
	for (int64_t end_ns = deadline_ns; tracee_wait(tracee, end_ns) == STOP_NONE && !tracee->has_ended;
	     end_ns += 10 * NS_PER_MS)
		if (end_ns - deadline_ns > NS_PER_S || !is_about_to_stop(tracee))
			return tracee_wait(tracee, monotonic_ns() + SPIN_NS);
	return tracee->stop;
}

bool tracee_has_fault(const Tracee *tracee)
{
	int number = tracee->signal.si_signo, code = tracee->signal.si_code;
	return code > 0 && (number == SIGSEGV || number == SIGILL || number == SIGFPE ||
	                    (number == SIGBUS && code != BUS_MCEERR_AO));
}

uint64_t tracee_blocked_signals(const Tracee *tracee)
{
	uint64_t blocked;
	return ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof blocked, &blocked) < 0 ? UINT64_MAX : blocked;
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

bool tracee_release(Tracee *tracee)
{
	if (tracee->stop == STOP_NONE)
		return false;
	/* A detach looks like a pending signal to a call that is about to begin. */
	if (tracee->stop == STOP_SYSCALL_ENTRY)
		thread_take_back_syscall(&tracee->registers);
	hide_interruption(tracee);
	let_go(tracee, PTRACE_DETACH);
	return true;
}
