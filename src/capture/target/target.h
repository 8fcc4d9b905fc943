/*
 * The program under observation, launched or attached to, and our duties towards it: passing on signals, and waiting
 * for its end without disturbing it.
 */
#pragma once

#include "capture/target/members.h"

/* A process that the user named. Its descendants are recorded too. */
typedef struct {
	int32_t pid;
	int pidfd;
} TargetRoot;

typedef struct {
	Launch *launch;   /* NULL when attached. */
	GArray *roots;    /* TargetRoot. The target ends with the last of them. */
	Members *members; /* NULL unless cgroups were named. Then the target lasts until they stay empty. */
	int32_t pid;      /* The first root, or else the first member. */
	int pidfd;        /* Of a launched program, or the first root. */
	int signal_fd;
	int wake_fd;
	char *command_line;
	bool takes_user_signal; /* SIGUSR1 is for us, and is not passed on. */
	bool is_reaped;
} Target;

/* Either takes over our signals, so call it while we have one thread. A launched program waits for target_start(). */
Target *target_launch(char *const *command, bool as_root, GError **error);
Target *target_attach(const int32_t *pids, size_t count, char *const *cgroups, GError **error);

void target_free(Target *target);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Target, target_free)

/* The roots, their present descendants and the members, as int32_t. */
GArray *target_processes(const Target *target);

/* Begins to capture the target, and lets a launched one run. */
bool target_start(Target *target, Capture *capture, TraceWriter *writer, GError **error);

typedef enum {
	TARGET_ENDED,
	TARGET_TIME_UP,
	TARGET_INTERRUPTED, /* Attached, and we were told to stop. */
	TARGET_USER_SIGNAL,
	TARGET_WOKEN,
} TargetNews;

/* `deadline_ns` is on the monotonic clock, or 0 for none. `capture` may be NULL. Reaps nothing. */
TargetNews target_wait(Target *target, Capture *capture, int64_t deadline_ns);

/* After TARGET_ENDED: notes in the trace how a launched program ended. */
void target_reap(Target *target, TraceWriter *writer);

/* Whether a launched program has outlived its recording. */
bool target_lives(const Target *target);

/* Waits for a launched program to end. Returns the status with which we should exit. */
int target_await_status(Target *target);

/* Makes target_wait() return TARGET_WOKEN. Safe on any thread. */
void target_wake(const Target *target);
