/*
 * What the wall time of a whole run went to, as chains of blame. A run that finishes is explained by its critical path.
 * Where that only waits on purpose, and in a program that does not finish, each moment is shared among the threads
 * that are at work: running, ready, or stalled.
 */
#pragma once

#include "analysis/path/walk.h"

typedef struct {
	PathWalker *walker;
	Blames *blames;
	GArray *wall_ns; /* double, by BlameId. Waiting on purpose has none. */
	bool follows_path;
} RunProfile;

RunProfile *run_profile_new(const Timeline *timeline);
void run_profile_free(RunProfile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RunProfile, run_profile_free)
