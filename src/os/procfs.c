#include "os/procfs.h"

#include "base/units.h"
#include "os/open_regular.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static char *read_entry(int32_t pid, const char *name, gsize *size)
{
	g_autofree char *path = pid ? g_strdup_printf("/proc/%d/%s", pid, name) : g_strconcat("/proc/", name, NULL);
	char *text = NULL;
	return g_file_get_contents(path, &text, size, NULL) ? text : g_strdup("");
}

/* The rest of the line that starts with `key`, or "". The key includes the newline before it. */
static char *read_field(int32_t pid, const char *name, const char *key)
{
	g_autofree char *text = read_entry(pid, name, NULL);
	const char *line = strstr(text, key);
	const char *value = line ? line + strlen(key) : "";
	value += strspn(value, "\t :");
	return g_strndup(value, strcspn(value, "\n"));
}

/* Steps over `count` words. */
static uint64_t number_after(const char *text, int count)
{
	for (; count; count--) {
		text += strspn(text, " ");
		text += strcspn(text, " ");
	}
	return g_ascii_strtoull(text, NULL, 10);
}

static GArray *numeric_entries(const char *path)
{
	GArray *ids = g_array_new(FALSE, FALSE, sizeof(int32_t));
	g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
	for (const char *name; folder && (name = g_dir_read_name(folder));) {
		int32_t id = (int32_t)g_ascii_strtoll(name, NULL, 10);
		if (id > 0)
			g_array_append_val(ids, id);
	}
	return ids;
}

GArray *procfs_threads(int32_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
	return numeric_entries(path);
}

bool procfs_status(int32_t tid, TaskStatus *status)
{
	enum {
		PARENT_WORD = 1,
		FLAGS_WORD = 6,
		START_WORD = 19,
		CODE_WORD = 23,
		STACK_WORD = 25,
		DATA_WORD = 42,
		FLAG_EXITING = 4,
		FLAG_KERNEL_THREAD = 0x200000,
	};
	g_autofree char *name = g_strdup_printf("task/%d/stat", tid);
	g_autofree char *text = read_entry(tid, name, NULL);
	char *opening = strchr(text, '('), *closing = strrchr(text, ')');
	if (!opening || !closing || !closing[1])
		return false;
	*closing = 0;
	g_strlcpy(status->name, opening + 1, sizeof status->name);
	status->state = closing[2];
	status->is_exiting = number_after(closing + 2, FLAGS_WORD) & FLAG_EXITING;
	status->is_kernel_thread = number_after(closing + 2, FLAGS_WORD) & FLAG_KERNEL_THREAD;
	status->parent = (int32_t)number_after(closing + 2, PARENT_WORD);
	status->start_ticks = number_after(closing + 2, START_WORD);
	status->code_start = number_after(closing + 2, CODE_WORD);
	status->code_end = number_after(closing + 2, CODE_WORD + 1);
	status->data_size = number_after(closing + 2, DATA_WORD + 1) - number_after(closing + 2, DATA_WORD);
	status->stack_start = number_after(closing + 2, STACK_WORD);
	return true;
}

/* When the main thread has exited, the process's own entries are empty and only another thread's will do. */
static int32_t living_thread(int32_t pid)
{
	TaskStatus status;
	if (!procfs_status(pid, &status) || status.state != 'Z')
		return pid;
	g_autoptr(GArray) threads = procfs_threads(pid);
	return threads->len ? g_array_index(threads, int32_t, threads->len - 1) : pid;
}

int procfs_open_root(int32_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/root", living_thread(pid));
	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

char *procfs_program_link(int32_t pid)
{
	return g_strdup_printf("/proc/%d/exe", living_thread(pid));
}

char *procfs_own_program(void)
{
	return g_file_read_link("/proc/self/exe", NULL);
}

GArray *procfs_processes_running(int fd)
{
	struct stat own, other;
	GArray *pids = g_array_new(FALSE, FALSE, sizeof(int32_t));
	if (fstat(fd, &own) != 0)
		return pids;
	g_autoptr(GArray) everyone = numeric_entries("/proc");
	for (guint i = 0; i < everyone->len; i++) {
		g_autofree char *link = g_strdup_printf("/proc/%d/exe", g_array_index(everyone, int32_t, i));
		if (stat(link, &other) == 0 && other.st_dev == own.st_dev && other.st_ino == own.st_ino)
			g_array_append_val(pids, g_array_index(everyone, int32_t, i));
	}
	return pids;
}

int procfs_open_mapped(int32_t pid, uint64_t start, uint64_t end, const char *path)
{
	g_autofree char *link = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, start, end);
	g_autofree char *mapped = g_file_read_link(link, NULL);
	return mapped && g_str_has_prefix(mapped, path) ? open_regular_file(-1, link) : -1;
}

int32_t procfs_innermost_pid(int32_t pid)
{
	g_autofree char *ids = read_field(pid, "status", "\nNStgid");
	const char *last = strrchr(ids, '\t');
	return (int32_t)number_after(last ? last + 1 : ids, 0);
}

int32_t procfs_process_of(int32_t tid)
{
	g_autofree char *id = read_field(tid, "status", "\nTgid");
	return (int32_t)number_after(id, 0);
}

int64_t procfs_birth_unix_s(int32_t pid)
{
	TaskStatus status = { 0 };
	struct timespec up;
	procfs_status(pid, &status);
	clock_gettime(CLOCK_BOOTTIME, &up);
	return time(NULL) - up.tv_sec + (int64_t)status.start_ticks / sysconf(_SC_CLK_TCK);
}

GArray *procfs_family(int32_t pid)
{
	g_autoptr(GArray) everyone = numeric_entries("/proc");
	g_autofree int32_t *parents = g_new0(int32_t, everyone->len);
	for (guint i = 0; i < everyone->len; i++) {
		TaskStatus status;
		int32_t candidate = g_array_index(everyone, int32_t, i);
		if (candidate != getpid() && candidate != pid && procfs_status(candidate, &status))
			parents[i] = status.parent;
	}

	GArray *family = g_array_new(FALSE, FALSE, sizeof(int32_t));
	g_array_append_val(family, pid);
	for (guint member = 0; member < family->len; member++)
		for (guint i = 0; i < everyone->len; i++)
			if (parents[i] == g_array_index(family, int32_t, member))
				g_array_append_val(family, g_array_index(everyone, int32_t, i));
	return family;
}

char *procfs_command_line(int32_t pid)
{
	gsize size = 0;
	char *text = read_entry(living_thread(pid), "cmdline", &size);
	/* A server that sets its title may have written over its environment, whose remains follow a gap. */
	for (gsize i = 0; i + 1 < size && (text[i] || text[i + 1]); i++)
		if (!text[i])
			text[i] = ' ';
	return g_strchomp(text);
}

static bool visit_mappings(int32_t pid, bool only_code, MappingVisitor visit, void *data)
{
	enum {
		RANGE,
		PERMISSIONS,
		OFFSET,
		DEVICE,
		INODE,
		PATH,
		FIELD_COUNT
	};
	int32_t tid = living_thread(pid);
	g_autofree char *link = g_strdup_printf("/proc/%d/exe", tid);
	g_autofree char *program = g_file_read_link(link, NULL);
	g_autofree char *text = read_entry(tid, "maps", NULL);
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	for (char **line = lines; *line && visit; line++) {
		g_auto(GStrv) fields = g_strsplit(*line, " ", FIELD_COUNT);
		if (g_strv_length(fields) < FIELD_COUNT || (only_code && !strchr(fields[PERMISSIONS], 'x')))
			continue;
		char *dash = NULL;
		MappedFile file = { .start = g_ascii_strtoull(fields[RANGE], &dash, 16),
			            .path = g_strchug(fields[PATH]) };
		file.end = g_ascii_strtoull(dash + 1, NULL, 16);
		file.file_offset = g_ascii_strtoull(fields[OFFSET], NULL, 16);
		file.inode = g_ascii_strtoull(fields[INODE], NULL, 10);
		visit(&file, !g_strcmp0(file.path, program), data);
	}
	return *text;
}

bool procfs_executable_mappings(int32_t pid, MappingVisitor visit, void *data)
{
	return visit_mappings(pid, true, visit, data);
}

bool procfs_all_mappings(int32_t pid, MappingVisitor visit, void *data)
{
	return visit_mappings(pid, false, visit, data);
}

int64_t procfs_stolen_ns(void)
{
	enum {
		STEAL_WORD = 8
	};
	g_autofree char *text = read_entry(0, "stat", NULL);
	return (int64_t)number_after(text, STEAL_WORD) * (NS_PER_S / sysconf(_SC_CLK_TCK));
}

char *procfs_cpu_model(void)
{
	return read_field(0, "cpuinfo", "\nmodel name");
}

int64_t procfs_kernel_setting(const char *name, int64_t if_absent)
{
	g_autofree char *path = g_strconcat("sys/kernel/", name, NULL);
	g_autofree char *text = read_entry(0, path, NULL);
	return *text ? g_ascii_strtoll(text, NULL, 10) : if_absent;
}
