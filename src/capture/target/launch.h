/*
 * Starts the target with our own streams, signal settings, limits and terminal. The child waits just before its exec
 * until it is released, and never runs if we die first.
 */
#pragma once

#include "base/error.h"

#include <signal.h>

enum {
	LAUNCH_NOT_EXECUTABLE = 126, /* As in the shell. */
	LAUNCH_NOT_FOUND = 127,
};

typedef struct {
	pid_t pid;
	int pidfd; /* Readable once the whole process has ended. */
	char *program;
	int channel;
	bool released;
	int status; /* After a failed release or launch_wait(): the exit status that we should have. */
} Launch;

/*
 * Call while we have one thread. The child gets `signal_mask`. Under sudo it runs as the invoking user, unless
 * `as_root`.
 */
Launch *launch_new(char *const *command, bool as_root, const sigset_t *signal_mask, GError **error);

/* Returns once the exec has succeeded or failed. */
bool launch_release(Launch *launch, GError **error);

/* Reaps the child, and returns how it ended, in words. A death by signal N gives the status 128 + N. */
char *launch_wait(Launch *launch);

void launch_free(Launch *launch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Launch, launch_free)

/* The command as one line of shell words. */
char *launch_command_line(char *const *command);
