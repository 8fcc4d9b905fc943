#include "burst/census.h"

#include "base/units.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <unistd.h>

enum {
	/* Clock ticks, of 10 ms each, over which the share of user time is taken. */
	SHARE_WINDOW_TICKS = 20
};

struct Census {
	GPtrArray *processes;
	GPtrArray *active; /* The threads that ran between the last two updates. */
	GString *text;
	unsigned round;
	int64_t cpu_ns;
	int64_t recent_ns;
};

static void process_free(gpointer data)
{
	CensusProcess *process = data;
	g_clear_pointer(&process->space, space_free);
	g_hash_table_unref(process->threads);
	close(process->pidfd);
	g_free(process);
}

CensusProcess *census_add(Census *census, pid_t pid)
{
	for (guint i = 0; i < census->processes->len; i++)
		if (((CensusProcess *)census->processes->pdata[i])->pid == pid)
			return census->processes->pdata[i];
	CensusProcess process = { .pid = pid };
	if (pid == getpid() || clock_getcpuclockid(pid, &process.clock) != 0 ||
	    (process.pidfd = pidfd_open(pid, 0)) < 0)
		return NULL;
	process.threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_ptr_array_add(census->processes, g_memdup2(&process, sizeof process));
	return census->processes->pdata[census->processes->len - 1];
}

Census *census_new(pid_t pid, bool is_attached)
{
	Census *census = g_new(Census, 1);
	*census = (Census){
		.processes = g_ptr_array_new_with_free_func(process_free),
		.active = g_ptr_array_new(),
		.text = g_string_new(NULL),
	};
	census_add(census, pid);
	if (is_attached) {
		census_update(census);
		census->cpu_ns = 0;
	}
	return census;
}

void census_free(Census *census)
{
	g_ptr_array_unref(census->processes);
	g_ptr_array_unref(census->active);
	g_string_free(census->text, true);
	g_free(census);
}

const GPtrArray *census_processes(const Census *census)
{
	return census->processes;
}

int64_t census_cpu_ns(const Census *census)
{
	return census->cpu_ns;
}

static void add_children(Census *census, const CensusThread *parent)
{
	if (!task_read(parent->process->pid, parent->tid, "children", census->text))
		return;
	char *at = census->text->str;
	for (pid_t child; (child = strtol(at, &at, 10)) > 0;)
		census_add(census, child);
}

static void update_thread(Census *census, CensusProcess *process, pid_t tid)
{
	if (!task_read(process->pid, tid, "schedstat", census->text))
		return;
	int64_t cpu_ns = strtoll(census->text->str, NULL, 10);
	CensusThread *thread = g_hash_table_lookup(process->threads, GINT_TO_POINTER(tid));
	if (!thread) {
		thread = g_new(CensusThread, 1);
		*thread = (CensusThread){ .process = process, .tid = tid, .user_share = 1 };
		g_hash_table_insert(process->threads, GINT_TO_POINTER(tid), thread);
	}
	thread->last_seen = census->round;
	thread->recent_ns = cpu_ns - thread->cpu_ns;
	thread->cpu_ns = cpu_ns;
	if (thread->recent_ns <= 0)
		return;
	census->recent_ns += thread->recent_ns;
	g_ptr_array_add(census->active, thread);
	add_children(census, thread);
}

static gboolean has_gone(G_GNUC_UNUSED gpointer tid, gpointer thread, gpointer census)
{
	return ((CensusThread *)thread)->last_seen != ((Census *)census)->round;
}

/* Returns whether it still lives. */
static bool update_process(Census *census, CensusProcess *process)
{
	struct timespec used;
	if (clock_gettime(process->clock, &used) < 0 || poll(&(struct pollfd){ process->pidfd, POLLIN, 0 }, 1, 0) > 0)
		return false;
	int64_t cpu_ns = used.tv_sec * NS_PER_S + used.tv_nsec;
	if (cpu_ns == process->cpu_ns)
		return true;
	census->cpu_ns += cpu_ns - process->cpu_ns;
	process->cpu_ns = cpu_ns;

	g_autofree char *path = g_strdup_printf("/proc/%d/task", process->pid);
	g_autoptr(GDir) tasks = g_dir_open(path, 0, NULL);
	for (const char *name; tasks && (name = g_dir_read_name(tasks));)
		update_thread(census, process, strtol(name, NULL, 10));
	g_hash_table_foreach_remove(process->threads, has_gone, census);
	return true;
}

void census_update(Census *census)
{
	census->round++;
	census->recent_ns = 0;
	g_ptr_array_set_size(census->active, 0);
	for (guint i = 0; i < census->processes->len;) {
		if (update_process(census, census->processes->pdata[i]))
			i++;
		else
			g_ptr_array_remove_index(census->processes, i);
	}
}

CensusThread *census_draw(Census *census, double lot)
{
	double left_ns = lot * census->recent_ns;
	for (guint i = 0; i < census->active->len; i++) {
		CensusThread *thread = census->active->pdata[i];
		left_ns -= thread->recent_ns;
		if (left_ns < 0) {
			thread->owed_ns += census->recent_ns;
			return thread;
		}
	}
	return NULL;
}

bool census_is_running(CensusThread *thread)
{
	TaskActivity now;
	if (!task_read_activity(thread->process->pid, thread->tid, &now))
		return false;
	const TaskActivity *earlier = &thread->earlier_activity;
	int64_t user = now.user_ticks - earlier->user_ticks, all = user + (now.kernel_ticks - earlier->kernel_ticks);
	bool is_first_window = earlier->user_ticks + earlier->kernel_ticks == 0;
	if (all >= (is_first_window ? 1 : SHARE_WINDOW_TICKS))
		thread->user_share = CLAMP((double)user / all, 0, 1);
	if (all >= SHARE_WINDOW_TICKS)
		thread->earlier_activity = now;
	return now.is_running;
}

static gboolean is_running(G_GNUC_UNUSED gpointer tid, gpointer thread, G_GNUC_UNUSED gpointer data)
{
	return ((CensusThread *)thread)->recent_ns > 0 && census_is_running(thread);
}

CensusThread *census_find_running(const CensusProcess *process)
{
	return g_hash_table_find(process->threads, is_running, NULL);
}
