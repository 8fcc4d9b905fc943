/* Control groups, of either version. A cgroup is known by its folder. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* `path` is the folder, or a path as /proc/PID/cgroup shows it. The caller frees the result. */
char *cgroup_find(const char *path, GError **error);

/* Asks systemctl. Call it before blocking any signal. */
char *cgroup_of_unit(const char *unit, GError **error);

/* Appends the ids (int32_t) of the processes in it and in the cgroups below it. Nothing, if it has been removed. */
void cgroup_add_processes(const char *folder, GArray *pids);
