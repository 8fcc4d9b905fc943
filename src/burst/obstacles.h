/* Reasons to leave a thread alone. Each is a clause about "it", or NULL if there is none. */
#pragma once

#include "burst/scout.h"

/* `inherited_filters` is the number of seccomp filters that are known to be ours too. */
const char *obstacle_in_status(const ThreadStatus *status, int inherited_filters);

typedef struct Obstacles Obstacles;

/* For the process `root` and its descendants. */
Obstacles *obstacles_new(pid_t root, bool is_attached, const Scout *scout);
void obstacles_free(Obstacles *obstacles);

/* Those that are quick to check, and could arise at any moment. */
const char *obstacles_recheck(const Obstacles *obstacles, pid_t pid, pid_t tid, const ThreadStatus *status);

/* All of them. */
const char *obstacles_find(Obstacles *obstacles, pid_t pid, pid_t tid, const ThreadStatus *status);
