#include "os/task_files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int task_open(pid_t pid, pid_t tid, const char *name, int flags)
{
	char path[96];
	snprintf(path, sizeof path, "/proc/%d/task/%d/%s", pid, tid, name);
	return open(path, flags | O_CLOEXEC);
}

bool task_read(pid_t pid, pid_t tid, const char *name, GString *text)
{
	int fd = task_open(pid, tid, name, O_RDONLY);
	if (fd < 0)
		return false;
	g_string_truncate(text, 0);
	char part[4096];
	ssize_t size;
	while ((size = read(fd, part, sizeof part)) > 0)
		g_string_append_len(text, part, size);
	close(fd);
	return size == 0;
}

/* The text after a label, which is "" if the kernel has no such line. */
static const char *field(const char *text, const char *label)
{
	const char *found = strstr(text, label);
	return found ? found + strlen(label) : "";
}

ThreadStatus task_status_parse(const char *text)
{
	char *slash;
	uint64_t queued = strtoull(field(text, "\nSigQ:"), &slash, 10);
	const char *features = field(text, "\nx86_Thread_features:");
	return (ThreadStatus){
		.tracer = strtol(field(text, "\nTracerPid:"), NULL, 10),
		.blocked_signals = strtoull(field(text, "\nSigBlk:"), NULL, 16),
		.caught_signals = strtoull(field(text, "\nSigCgt:"), NULL, 16),
		.pending_signals =
			strtoull(field(text, "\nSigPnd:"), NULL, 16) | strtoull(field(text, "\nShdPnd:"), NULL, 16),
		.can_queue_signals = *slash == '/' && queued < strtoull(slash + 1, NULL, 10) / 2,
		.has_seccomp = strtol(field(text, "\nSeccomp:"), NULL, 10) != 0,
		.seccomp_filters = strtol(field(text, "\nSeccomp_filters:"), NULL, 10),
		.has_shadow_stack = g_strstr_len(features, strcspn(features, "\n"), "shstk") != NULL,
		.thread_count = strtol(field(text, "\nThreads:"), NULL, 10),
	};
}

bool task_read_status(pid_t pid, pid_t tid, ThreadStatus *status)
{
	g_autoptr(GString) text = g_string_sized_new(2048);
	if (!task_read(pid, tid, "status", text))
		return false;
	*status = task_status_parse(text->str);
	return true;
}

bool task_read_activity(pid_t pid, pid_t tid, TaskActivity *activity)
{
	g_autoptr(GString) text = g_string_sized_new(512);
	const char *name_end = task_read(pid, tid, "stat", text) ? strrchr(text->str, ')') : NULL;
	const unsigned exiting_flag = 4;
	char state;
	unsigned flags;
	if (!name_end || sscanf(name_end, ") %c %*s %*s %*s %*s %*s %u %*s %*s %*s %*s %" SCNu64 " %" SCNu64, &state,
	                        &flags, &activity->user_ticks, &activity->kernel_ticks) != 4)
		return false;
	activity->is_running = state == 'R';
	activity->is_exiting = flags & exiting_flag;
	return true;
}
