/*
 * One thread under ptrace, for the length of a burst.
 *
 * It is never stopped from outside while it could be in a system call, which that would cut short. The first stop comes
 * from a signal that the scout raises in user mode. From then on every call stops it first.
 *
 * All calls must come from one thread. If tracee_release() returns false, that thread must end: the kernel then
 * detaches the tracee without disturbing it, which no ptrace request can do.
 */
#pragma once

#include "burst/translator/thread_state.h"
#include "os/task_files.h"

#include <signal.h>

typedef enum {
	STOP_NONE,   /* It runs, or has ended. */
	STOP_TIMER,  /* The scout's signal, or tracee_interrupt(). */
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
	bool has_ended;
	bool stops_often; /* Set by the caller, so that waits with a deadline spin before they sleep, like the rest. */
	volatile uint32_t *timer_signal; /* Where the scout notes the signal that it has raised. May be NULL. */
} Tracee;

/* The thread that traces calls these at its start and end. */
bool tracer_begin(void);
void tracer_end(void);

/* Attaches without stopping the thread. */
bool tracee_seize(Tracee *tracee, pid_t pid, pid_t tid, volatile uint32_t *timer_signal, GError **error);

typedef enum {
	RESUME_FREELY,
	RESUME_TO_SYSCALL, /* Stops at both ends of each call. */
	RESUME_ONE_STEP,   /* For tests: the trap would kill a thread whose tracer has died. */
} Resume;

void tracee_resume(Tracee *tracee, Resume how);

/* Asks for a stop before its next instruction. Only with RESUME_TO_SYSCALL, and never inside a call. */
void tracee_interrupt(Tracee *tracee);

/* Makes changes to `registers` take effect now, so that they hold even if we are killed. */
void tracee_store_registers(Tracee *tracee);

/* Returns STOP_NONE if the thread ends, or if it has not stopped by `deadline_ns`. */
StopKind tracee_wait(Tracee *tracee, int64_t deadline_ns);

/* The same for a caller that will let go of it then: this waits longer if it has a signal to stop for. */
StopKind tracee_wait_or_give_up(Tracee *tracee, int64_t deadline_ns);

/* Whether the pending signal is a fault, which running the same instruction again will raise again. */
bool tracee_has_fault(const Tracee *tracee);

/* Whether the call that it is leaving was interrupted, so that the kernel may yet restart it. */
bool tracee_was_interrupted(const Tracee *tracee);

/* A word of its memory, or all ones. */
uint64_t tracee_peek(const Tracee *tracee, uint64_t address);

/* Bit 0 is signal 1. */
uint64_t tracee_blocked_signals(const Tracee *tracee);

bool tracee_is_in_rseq(const Tracee *tracee);
bool tracee_release(Tracee *tracee);
