#include "cli/launcher.h"

#include "base/units.h"
#include "capture/perf/throttling.h"
#include "os/cgroups.h"
#include "os/output_file.h"

enum {
	MAX_FREQUENCY_HZ = 50000
};

void launcher_clear(Launcher *launcher)
{
	g_free(launcher->output);
	g_strfreev(launcher->command);
	g_strfreev(launcher->cgroups);
	g_strfreev(launcher->units);
	g_clear_pointer(&launcher->pids, g_array_unref);
}

/* `pidof` parts ids by spaces, and `pgrep` by lines. */
static bool parse_pids(Launcher *launcher, char **lists, GError **error)
{
	launcher->pids = g_array_new(FALSE, FALSE, sizeof(int32_t));
	for (; lists && *lists; lists++) {
		g_auto(GStrv) words = g_strsplit_set(*lists, ", \n", -1);
		guint known = launcher->pids->len;
		guint64 pid = 1;
		for (char **word = words; *word && pid; word++) {
			if (**word && g_ascii_string_to_unsigned(*word, 10, 1, INT32_MAX, &pid, NULL))
				g_array_append_val(launcher->pids, ((int32_t){ (int32_t)pid }));
			else if (**word)
				pid = 0;
		}
		if (!pid || launcher->pids->len == known)
			return fail_usage(error, "-p takes process ids, such as 1234 or 1234,5678; not '%s'", *lists);
	}
	return true;
}

static bool add_folders(GStrvBuilder *folders, char **names, char *(*find)(const char *, GError **), GError **error)
{
	for (; names && *names; names++) {
		g_autofree char *folder = find(*names, error);
		if (!folder)
			return false;
		g_strv_builder_add(folders, folder);
	}
	return true;
}

static bool find_cgroups(Launcher *launcher, GError **error)
{
	g_autoptr(GStrvBuilder) folders = g_strv_builder_new();
	if (!add_folders(folders, launcher->cgroups, cgroup_find, error) ||
	    !add_folders(folders, launcher->units, cgroup_of_unit, error))
		return false;
	g_strfreev(launcher->cgroups);
	launcher->cgroups = g_strv_builder_end(folders);
	return true;
}

/* `-o app.py -- python3 app.py` would destroy a script that no first bytes give away. */
static bool spares_arguments(const Launcher *launcher, GError **error)
{
	for (char **word = launcher->command; word && *word; word++)
		if (g_file_test(*word, G_FILE_TEST_IS_REGULAR) && output_file_is_same(launcher->output, *word))
			return fail_usage(error,
			                  "%s is a file that the command names; choose another for the trace with -o",
			                  *word);
	return true;
}

static void respect_rate_limit(Launcher *launcher)
{
	int allowed_hz = (int)throttling_safe_hz();
	if (launcher->frequency_hz <= allowed_hz)
		return;
	command_warn("the kernel would throttle %d samples a second, so %d are taken. Raise its limit with:\n "
	             " " THROTTLING_CURE,
	             launcher->frequency_hz, allowed_hz);
	launcher->frequency_hz = allowed_hz;
}

bool launcher_parse(Launcher *launcher, const Command *command, const GOptionEntry *flags, char **argv, GError **error)
{
	g_autofree char *duration = NULL;
	g_auto(GStrv) pids = NULL;
	g_autofree char *frequency_help =
		g_strdup_printf("Timer samples a second (default %d)", launcher->frequency_hz);
	const GOptionArg text = G_OPTION_ARG_FILENAME, number = G_OPTION_ARG_INT, none = G_OPTION_ARG_NONE;
	const GOptionEntry shared[] = {
		{ "output", 'o', 0, text, &launcher->output, "Write the trace here (default " DEFAULT_TRACE ")",
		  "FILE" },
		{ "pid", 'p', 0, G_OPTION_ARG_FILENAME_ARRAY, &pids,
		  "Attach to this process and its children; record takes several", "PID" },
		{ "duration", 0, 0, text, &duration, "Stop after this long; the program runs on", "TIME" },
		{ "frequency", 'F', 0, number, &launcher->frequency_hz, frequency_help, "HZ" },
		{ "as-root", 0, 0, none, &launcher->as_root, "Under sudo, run the program as root too", NULL },
		{ 0 },
	};
	g_auto(GStrv) words = command_parse(command, (const GOptionEntry *[]){ shared, flags, NULL }, argv, error);
	if (!words || !parse_pids(launcher, pids, error))
		return false;
	bool attaches = pids || launcher->cgroups || launcher->units;
	if (!attaches == !words[0])
		return fail_usage(error, "name either a program to run, after --, or a process with -p PID");
	if (launcher->frequency_hz < 1 || launcher->frequency_hz > MAX_FREQUENCY_HZ)
		return fail_usage(error, "-F must be between 1 and %d", MAX_FREQUENCY_HZ);
	launcher->command = attaches ? NULL : g_steal_pointer(&words);
	launcher->output = launcher->output ?: g_strdup(DEFAULT_TRACE);
	respect_rate_limit(launcher);
	return spares_arguments(launcher, error) && find_cgroups(launcher, error) &&
	       command_parse_span("--duration", duration, NS_PER_S, &launcher->duration_ns, error);
}

void launcher_announce(const Launcher *launcher, const char *activity)
{
	g_autoptr(GString) list = g_string_new(launcher->pids->len > 1 ? "processes"
	                                       : launcher->pids->len   ? "process"
	                                                               : "");
	for (guint i = 0; i < launcher->pids->len; i++)
		g_string_append_printf(list, "%s %d", i ? "," : "", g_array_index(launcher->pids, int32_t, i));
	for (char **folder = launcher->cgroups; *folder; folder++)
		g_string_append_printf(list, "%scgroup %s", list->len ? " and " : "", *folder);
	if (list->len)
		command_note("%s %s%s", activity, list->str, launcher->duration_ns ? "" : "; Ctrl-C stops");
}

void launcher_announce_wait(const Launcher *launcher, const char *activity)
{
	command_note("%s has ended; waiting for %s to exit", activity, launcher->command[0]);
}

int launcher_exit_status(const Launcher *launcher, int target_status, const GError *problem)
{
	return problem && !launcher->command ? STATUS_FAILED : target_status;
}
