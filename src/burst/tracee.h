/*
 * One thread under ptrace, for the length of a burst.
 *
 * It is never stopped from outside, which could cut a system call short. A timer on its own CPU time sends it a
 * harmless signal instead, and only if it is in user mode at that moment.
 *
 * All calls must come from one thread. If tracee_release() returns false, that thread must end: the kernel then
 * detaches the tracee without disturbing it, which no ptrace request can do.
 */
#pragma once

#include "burst/translator/thread_state.h"
#include "os/task_files.h"

#include <signal.h>

typedef enum {
	STOP_NONE, /* It runs, or has ended. */
	STOP_TIMER,
	STOP_SIGNAL, /* One of its own, or job control. */
	STOP_SYSCALL_ENTRY,
	STOP_SYSCALL_EXIT,
	STOP_STEP,
	STOP_MISS, /* Set by space_leave(): the thread has asked for code that the cache lacks. */
} StopKind;

typedef struct {
	pid_t pid;
	pid_t tid;
	StopKind stop;
	ThreadRegisters registers; /* While it is stopped. Changes take effect when it resumes. */
	ThreadRegisters kernel_registers;
	siginfo_t signal; /* Delivered when it resumes, unless si_signo is 0. */
	bool is_in_syscall;
	bool is_stepping;
	int timer_fd;
	int timer_signal;
} Tracee;

/* A signal that the thread would take, and that would do no harm if it arrived with no tracer. 0 if there is none. */
int tracee_choose_signal(const ThreadStatus *status);

/* Attaches without stopping the thread. With a `timer_signal` of 0 there is no timer. */
bool tracee_seize(Tracee *tracee, pid_t pid, pid_t tid, int timer_signal, GError **error);

/* Asks for one STOP_TIMER, after this much more CPU time or a multiple of it. */
bool tracee_set_timer(Tracee *tracee, int64_t cpu_ns);

/* CPU time that the thread used while a timer was set. */
int64_t tracee_timer_ns(const Tracee *tracee);

typedef enum {
	RESUME_FREELY,
	RESUME_TO_SYSCALL, /* Stops at both ends of each call. */
	RESUME_ONE_STEP,   /* For tests: the trap would kill a thread whose tracer has died. */
} Resume;

void tracee_resume(Tracee *tracee, Resume how);

/* Makes changes to `registers` take effect now, so that they hold even if we are killed. */
void tracee_store_registers(Tracee *tracee);

/* Returns STOP_NONE if the thread ends, or if a signal interrupts the wait after `deadline_ns`. */
StopKind tracee_wait(Tracee *tracee, int64_t deadline_ns);

/* Whether the pending signal is a fault, which running the same instruction again will raise again. */
bool tracee_has_fault(const Tracee *tracee);

/* Whether the call that it is leaving was interrupted, so that the kernel may yet restart it. */
bool tracee_was_interrupted(const Tracee *tracee);

/* A word of its memory, or all ones. */
uint64_t tracee_peek(const Tracee *tracee, uint64_t address);

bool tracee_blocks_timer(const Tracee *tracee);
bool tracee_is_in_rseq(const Tracee *tracee);
bool tracee_release(Tracee *tracee);
