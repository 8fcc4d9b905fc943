/* The processes of the cgroups that the user named. Children come by themselves; those that join must be looked for. */
#pragma once

#include "capture/capture.h"

typedef struct Members Members;

/* Refuses a cgroup that is empty, or that holds this process. */
Members *members_new(char *const *folders, GError **error);
void members_free(Members *members);

/* The ids (int32_t) of those that were there at first, less the children of others. At least one. */
const GArray *members_first(const Members *members);

/* The ids (int32_t) of all that are there now. Safe on any thread. */
GArray *members_now(const Members *members);

/* Begins to capture them. Fails if a living one is refused. */
bool members_start(Members *members, Capture *capture, TraceWriter *writer, GError **error);

/* Captures newcomers, if it is time to look. Returns the time of the next look, on the monotonic clock. */
int64_t members_follow(Members *members, Capture *capture);

/* Whether the cgroups have been empty for longer than a restart takes. */
bool members_are_gone(const Members *members);
