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
} ThreadStatus;

typedef struct {
	bool is_running; /* Or ready to run. */
	bool is_exiting;
	uint64_t user_ticks;
	uint64_t kernel_ticks;
} TaskActivity;

/* Reads /proc/PID/task/TID/NAME into `text`. */
bool task_read(pid_t pid, pid_t tid, const char *name, GString *text);

ThreadStatus task_status_parse(const char *text);
bool task_read_status(pid_t pid, pid_t tid, ThreadStatus *status);
bool task_read_activity(pid_t pid, pid_t tid, TaskActivity *activity);

/* Returns -1 on failure, like open(). */
int task_open(pid_t pid, pid_t tid, const char *name, int flags);
