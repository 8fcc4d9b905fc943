/* What `record` and `burst` share: the flags that choose a target, and what is said while it runs. */
#pragma once

#include "cli/command.h"

#define LAUNCHER_ARGUMENTS "(-p PID | -- PROGRAM [ARGUMENT...])"

typedef struct {
	char *output;
	GStrv command;        /* NULL to attach to `pids`. */
	GArray *pids;         /* int32_t */
	GStrv cgroups, units; /* For a command's own flags. Parsing turns both into the folders of `cgroups`. */
	int frequency_hz;     /* Set it to the default before parsing. */
	gboolean as_root;
	gint64 duration_ns; /* 0 for no limit. */
} Launcher;

void launcher_clear(Launcher *launcher);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Launcher, launcher_clear)

/* `flags` are the command's own. */
bool launcher_parse(Launcher *launcher, const Command *command, const GOptionEntry *flags, char **argv, GError **error);

/* After attaching, says what goes on and how to stop it. `activity` is a word such as "recording". */
void launcher_announce(const Launcher *launcher, const char *activity);

/* For a launched program that has outlived the activity. */
void launcher_announce_wait(const Launcher *launcher, const char *activity);

/* Our own trouble does not change the exit status of a launched program. */
int launcher_exit_status(const Launcher *launcher, int target_status, const GError *problem);
