/* What /proc says of one thread. Each reader fails once the thread has ended. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
	pid_t tracer;
	uint64_t blocked_signals; /* Bit 0 is signal 1. */
	uint64_t caught_signals;
	uint64_t pending_signals; /* For the thread or its process. */
	bool can_queue_signals;
	bool has_seccomp;
	unsigned seccomp_filters;
	bool has_shadow_stack;
	unsigned thread_count;
	pid_t parent;
	uid_t user; /* The effective one. */
	bool has_borrowed_group;
	bool has_capabilities;
	uint64_t mapped_bytes;
} ThreadStatus;

typedef struct {
	bool is_running; /* Or ready to run. */
	bool is_exiting;
} TaskActivity;

/* Reads /proc/PID/task/TID/NAME into `text`. */
bool task_read(pid_t pid, pid_t tid, const char *name, GString *text);

ThreadStatus task_status_parse(const char *text);
bool task_read_status(pid_t pid, pid_t tid, ThreadStatus *status);
bool task_read_activity(pid_t pid, pid_t tid, TaskActivity *activity);

/* The CPU time that it has used, which is exact while it is off the CPUs. 0 if unknown. */
int64_t task_cpu_ns(pid_t pid, pid_t tid);

/* A number that stands for its namespace of a kind such as "ipc", or 0. */
uint64_t task_namespace(pid_t tid, const char *kind);

/* The path of the program that it runs, or NULL. */
char *task_program_path(pid_t tid);

/* Likewise. */
char *task_working_folder(pid_t tid);

/* Returns -1 on failure, like open(). */
int task_open(pid_t pid, pid_t tid, const char *name, int flags);

/* How often a second the kernel lets one perf event fire before it throttles it. */
unsigned kernel_max_sample_rate(void);
