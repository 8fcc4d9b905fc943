#include "os/task_files.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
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
	unsigned user = -1, real_group = 0, group = 0;
	sscanf(field(text, "\nUid:"), "%*u %u", &user);
	sscanf(field(text, "\nGid:"), "%u %u", &real_group, &group);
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
		.parent = strtol(field(text, "\nPPid:"), NULL, 10),
		.user = user,
		.has_borrowed_group = group != real_group,
		.has_capabilities = strtoull(field(text, "\nCapPrm:"), NULL, 16) != 0,
		.mapped_bytes = strtoull(field(text, "\nVmSize:"), NULL, 10) << 10,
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
	if (!name_end || sscanf(name_end, ") %c %*s %*s %*s %*s %*s %u", &state, &flags) != 2)
		return false;
	activity->is_running = state == 'R';
	activity->is_exiting = flags & exiting_flag;
	return true;
}

int64_t task_cpu_ns(pid_t pid, pid_t tid)
{
	g_autoptr(GString) text = g_string_sized_new(64);
	return task_read(pid, tid, "schedstat", text) ? strtoll(text->str, NULL, 10) : 0;
}

uint64_t task_namespace(pid_t tid, const char *kind)
{
	g_autofree char *link = g_strdup_printf("/proc/%d/ns/%s", tid, kind);
	struct stat file;
	return stat(link, &file) == 0 ? file.st_ino : 0;
}

char *task_program_path(pid_t tid)
{
	g_autofree char *link = g_strdup_printf("/proc/%d/exe", tid);
	return g_file_read_link(link, NULL);
}

char *task_working_folder(pid_t tid)
{
	g_autofree char *link = g_strdup_printf("/proc/%d/cwd", tid);
	return g_file_read_link(link, NULL);
}

unsigned kernel_max_sample_rate(void)
{
	g_autofree char *text = NULL;
	g_file_get_contents("/proc/sys/kernel/perf_event_max_sample_rate", &text, NULL, NULL);
	return MAX(strtoul(text ?: "1000", NULL, 10), 1);
}
