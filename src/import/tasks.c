#include "import/tasks.h"

Tasks tasks_begin(TraceWriter *writer)
{
	return (Tasks){ .writer = writer, .all = g_ptr_array_new_with_free_func(g_free) };
}

void tasks_clear(Tasks *tasks)
{
	g_ptr_array_unref(tasks->all);
	id_table_clear(&tasks->by_tid);
}

Task *tasks_add(Tasks *tasks, int32_t tid)
{
	Task *task = g_new0(Task, 1);
	task->tid = tid;
	task->id = trace_writer_add_thread(tasks->writer, 0, 0, NULL, THREAD_OUTSIDE);
	g_ptr_array_add(tasks->all, task);
	id_table_set(&tasks->by_tid, tid, 0, tasks->all->len);
	return task;
}

Task *tasks_find(const Tasks *tasks, int32_t tid)
{
	uint32_t number = tid > 0 ? id_table_find(&tasks->by_tid, tid, 0) : 0;
	Task *task = number ? tasks->all->pdata[number - 1] : NULL;
	return task && !task->dead ? task : NULL;
}

Task *tasks_get(Tasks *tasks, int32_t tid)
{
	return tid > 0 ? tasks_find(tasks, tid) ?: tasks_add(tasks, tid) : NULL;
}

void task_set_name(Task *task, const char *name, size_t size)
{
	size = size ? strnlen(name, MIN(size, TASK_NAME_SIZE - 1)) : 0;
	if (!task || !size)
		return;
	memmove(task->name, name, size);
	task->name[size] = 0;
}

/* Neither format says so, but these names are the kernel's own. */
bool task_is_kernel_thread(const Task *task)
{
	static const char *const prefixes[] = { "kworker/",     "ksoftirqd/", "migration/", "cpuhp/",     "watchdog/",
		                                "irq/",         "jbd2/",      "rcu_",       "rcuc/",      "rcuog/",
		                                "rcuop/",       "kswapd",     "kcompactd",  "khugepaged", "kthreadd",
		                                "idle_inject/", "swapper" };
	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
		if (g_str_has_prefix(task->name, prefixes[i]))
			return true;
	return false;
}

void tasks_finish(Tasks *tasks)
{
	for (guint i = 0; i < tasks->all->len; i++) {
		Task *task = tasks->all->pdata[i];
		int32_t tid = task->tid & ~TASK_FOREIGN;
		if (!*task->name)
			g_snprintf(task->name, sizeof task->name, ":%d", tid);
		ThreadFlags flags =
			(task->followed ? 0 : THREAD_OUTSIDE) | (task_is_kernel_thread(task) ? THREAD_KERNEL : 0);
		trace_writer_update_thread(tasks->writer, task->id, task->pid ? task->pid : tid, tid, task->name,
		                           flags);
	}
}
