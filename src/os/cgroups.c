#include "os/cgroups.h"

#include <dirent.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/vfs.h>

static bool is_cgroup(const char *folder)
{
	struct statfs system;
	return statfs(folder, &system) == 0 &&
	       (system.f_type == CGROUP2_SUPER_MAGIC || system.f_type == CGROUP_SUPER_MAGIC) &&
	       g_file_test(folder, G_FILE_TEST_IS_DIR);
}

char *cgroup_find(const char *path, GError **error)
{
	/* Where systemd mounts its own hierarchy, in each of its three layouts. */
	static const char *const MOUNTS[] = { "", "/sys/fs/cgroup", "/sys/fs/cgroup/unified",
		                              "/sys/fs/cgroup/systemd" };
	for (size_t i = 0; *path && i < G_N_ELEMENTS(MOUNTS); i++) {
		g_autofree char *folder = g_build_filename(MOUNTS[i], path, NULL);
		if (is_cgroup(folder))
			return g_canonicalize_filename(folder, NULL);
	}
	fail(error,
	     "there is no cgroup '%s'. Give its folder under /sys/fs/cgroup, or the path that /proc/PID/cgroup shows",
	     path);
	return NULL;
}

char *cgroup_of_unit(const char *unit, GError **error)
{
	const char *command[] = { "systemctl", "show", "--property=LoadState,ControlGroup", "--", unit, NULL };
	g_autofree char *printed = NULL, *complaint = NULL;
	g_autoptr(GError) problem = NULL;
	int status = 0;
	if (!g_spawn_sync(NULL, (char **)command, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &printed, &complaint, &status,
	                  &problem) ||
	    !g_spawn_check_wait_status(status, &problem)) {
		fail(error, "systemctl cannot find the unit '%s': %s\nWithout systemd, use --cgroup or -p", unit,
		     complaint && *complaint ? g_strchomp(complaint) : problem->message);
		return NULL;
	}
	/* These are the NAME=VALUE lines of an environment. A pattern gives a set of them for each unit. */
	g_auto(GStrv) lines = g_strsplit(g_strchomp(printed), "\n", -1);
	const char *path = g_environ_getenv(lines, "ControlGroup"), *state = g_environ_getenv(lines, "LoadState");
	if (g_strv_contains((const char *const *)lines, ""))
		fail_usage(error, "'%s' stands for several units; give --unit for each", unit);
	else if (path && *path)
		return cgroup_find(path, error);
	else if (!state || g_str_equal(state, "not-found"))
		fail(error, "systemd knows no unit named '%s'; 'systemctl list-units' lists them", unit);
	else
		fail(error, "the unit '%s' is not running; 'systemctl status' says why", unit);
	return NULL;
}

void cgroup_add_processes(const char *folder, GArray *pids)
{
	g_autofree char *list = g_build_filename(folder, "cgroup.procs", NULL), *text = NULL;
	g_file_get_contents(list, &text, NULL, NULL);
	for (char *at = text, *end = NULL; at; at = end > at ? end : NULL) {
		/* A process in a PID namespace that we cannot see is listed as 0. */
		int32_t pid = (int32_t)strtol(at, &end, 10);
		if (pid > 0)
			g_array_append_val(pids, pid);
	}
	DIR *entries = opendir(folder);
	if (!entries)
		return;
	for (const struct dirent *entry; (entry = readdir(entries));) {
		if (entry->d_type != DT_DIR || g_str_equal(entry->d_name, ".") || g_str_equal(entry->d_name, ".."))
			continue;
		g_autofree char *child = g_build_filename(folder, entry->d_name, NULL);
		cgroup_add_processes(child, pids);
	}
	closedir(entries);
}
