#include "capture/target/members.h"

#include "base/units.h"
#include "os/cgroups.h"
#include "os/clock.h"
#include "os/procfs.h"

#include <unistd.h>

#define LOOK_INTERVAL_NS (50 * NS_PER_MS)
#define LONGEST_INTERVAL_NS NS_PER_S
#define RESTART_NS NS_PER_S

enum {
	/* Listing a large tree of cgroups takes no more than about 1% of a CPU. */
	REST_FACTOR = 100,
};

struct Members {
	GStrv folders;
	GArray *first;
	GHashTable *refused; /* Ids that are not tried again. */
	GHashTable *doubted; /* At the last look. */
	TraceWriter *writer;
	int64_t looked_ns, next_look_ns;
	int64_t inhabited_ns;
};

static GHashTable *set_of(const GArray *pids)
{
	GHashTable *set = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < pids->len; i++)
		g_hash_table_add(set, GINT_TO_POINTER(g_array_index(pids, int32_t, i)));
	return set;
}

static bool check_cgroup(const char *folder, GArray *pids, GError **error)
{
	guint known = pids->len;
	cgroup_add_processes(folder, pids);
	for (guint i = known; i < pids->len; i++)
		if (g_array_index(pids, int32_t, i) == getpid())
			return fail_usage(error,
			                  "the cgroup %s holds whyslow itself, which cannot record itself. Name a "
			                  "cgroup below it, or start whyslow outside it",
			                  folder);
	return pids->len > known ||
	       fail(error, "the cgroup %s holds no process that can be seen from here; start the service first",
	            folder);
}

Members *members_new(char *const *folders, GError **error)
{
	g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(int32_t));
	for (char *const *folder = folders; *folder; folder++)
		if (!check_cgroup(*folder, pids, error))
			return NULL;
	Members *members = g_new(Members, 1);
	*members = (Members){ .folders = g_strdupv((char **)folders),
		              .first = g_array_new(FALSE, FALSE, sizeof(int32_t)),
		              .refused = g_hash_table_new(NULL, NULL),
		              .doubted = g_hash_table_new(NULL, NULL) };
	g_autoptr(GHashTable) all = set_of(pids), unlisted = set_of(pids);
	for (guint i = 0; i < pids->len; i++) {
		int32_t pid = g_array_index(pids, int32_t, i);
		TaskStatus status;
		if (procfs_status(pid, &status) && !g_hash_table_contains(all, GINT_TO_POINTER(status.parent)) &&
		    g_hash_table_remove(unlisted, GINT_TO_POINTER(pid)))
			g_array_append_val(members->first, pid);
	}
	if (!members->first->len)
		g_array_append_vals(members->first, pids->data, 1);
	return members;
}

void members_free(Members *members)
{
	g_strfreev(members->folders);
	g_array_unref(members->first);
	g_hash_table_unref(members->refused);
	g_hash_table_unref(members->doubted);
	g_free(members);
}

const GArray *members_first(const Members *members)
{
	return members->first;
}

GArray *members_now(const Members *members)
{
	GArray *pids = g_array_new(FALSE, FALSE, sizeof(int32_t));
	for (char **folder = members->folders; *folder; folder++)
		cgroup_add_processes(*folder, pids);
	return pids;
}

static bool is_alive(int32_t pid, TaskStatus *status)
{
	return procfs_status(pid, status) && !status->is_kernel_thread && (!status->is_exiting || status->state == 'Z');
}

static bool is_unknown(const Members *members, Capture *capture, int32_t pid)
{
	return pid != getpid() && !capture_follows(capture, pid) &&
	       !g_hash_table_contains(members->refused, GINT_TO_POINTER(pid));
}

/*
 * A recorded process's child has inherited its events, though news of that may still be on its way, and a second set
 * would double its samples. If none has come by the next look, it is an orphan that the process has only adopted.
 */
static bool is_newcomer(Members *members, Capture *capture, int32_t pid, GHashTable *were_doubted)
{
	TaskStatus status;
	if (!is_unknown(members, capture, pid) || !is_alive(pid, &status))
		return false;
	if (capture_follows(capture, status.parent) && !g_hash_table_contains(were_doubted, GINT_TO_POINTER(pid))) {
		g_hash_table_add(members->doubted, GINT_TO_POINTER(pid));
		return false;
	}
	capture_catch_up(capture);
	return is_unknown(members, capture, pid);
}

/* Goes on after a failure, and reports the first. */
static bool take_newcomers(Members *members, Capture *capture, const GArray *pids, GError **error)
{
	g_autoptr(GHashTable) were_doubted = members->doubted;
	members->doubted = g_hash_table_new(NULL, NULL);
	bool took_all = true;
	for (guint i = 0; i < pids->len; i++) {
		int32_t pid = g_array_index(pids, int32_t, i);
		g_autoptr(GError) problem = NULL;
		if (!is_newcomer(members, capture, pid, were_doubted) || capture_attach(capture, pid, &problem) ||
		    !is_alive(pid, &(TaskStatus){ 0 }))
			continue;
		g_hash_table_add(members->refused, GINT_TO_POINTER(pid));
		if (took_all)
			g_propagate_error(error, g_steal_pointer(&problem));
		took_all = false;
	}
	return took_all;
}

bool members_start(Members *members, Capture *capture, TraceWriter *writer, GError **error)
{
	members->writer = writer;
	members->inhabited_ns = monotonic_ns();
	g_autofree char *list = g_strjoinv(", ", members->folders);
	capture_lock(capture);
	trace_writer_set_property(writer, PROPERTY_CGROUPS, "%s", list);
	capture_unlock(capture);
	return take_newcomers(members, capture, members->first, error);
}

int64_t members_follow(Members *members, Capture *capture)
{
	int64_t now_ns = monotonic_ns();
	if (now_ns < members->next_look_ns)
		return members->next_look_ns;
	int64_t used_ns = thread_cpu_ns();
	g_autoptr(GArray) pids = members_now(members);
	used_ns = thread_cpu_ns() - used_ns;
	members->looked_ns = now_ns;
	if (pids->len)
		members->inhabited_ns = now_ns;
	g_autoptr(GError) error = NULL;
	if (!take_newcomers(members, capture, pids, &error)) {
		capture_lock(capture);
		trace_writer_set_property(members->writer, PROPERTY_LIMITATION "cgroup",
		                          "A process that joined the cgroup is not recorded: %s.", error->message);
		capture_unlock(capture);
	}
	return members->next_look_ns = now_ns + CLAMP(used_ns * REST_FACTOR, LOOK_INTERVAL_NS, LONGEST_INTERVAL_NS);
}

bool members_are_gone(const Members *members)
{
	return members->looked_ns - members->inhabited_ns > RESTART_NS;
}
