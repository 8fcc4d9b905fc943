/* One critical path in brief: its time by state, by thread and by theme, and its main steps in order. */
#pragma once

#include "analysis/path/causes.h"
#include "analysis/path/trees.h"

typedef struct {
	const char *name;
	int64_t ns;       /* For which threads of this name are the ones on the path. */
	uint32_t threads; /* How many of them there are. */
} PathShare;

typedef struct {
	int64_t start_ns;
	int64_t duration_ns;
	uint32_t theme; /* The one with most of its time. */
	int64_t theme_ns;
	Chain chain; /* An example of that theme. */
	bool mixed;  /* It stands for a run of steps too short to show. */
} PathStep;

typedef struct {
	const Timeline *timeline;
	const Execution *execution; /* NULL for the whole run. */
	ExecutionTrees *trees;
	int64_t start_ns;
	ExecutionTimes times;
	ThreadId first_thread; /* The one whose path it is; 0 if there is none. */

	Causes *causes;
	GArray *ranked_causes; /* uint32_t indices, largest first. */
	GArray *ranked_themes;
	GArray *shares; /* PathShare, largest first. */
	GArray *steps;  /* PathStep. They cover the path. */
} PathOverview;

PathOverview *path_overview_new(const Timeline *timeline, const Execution *execution);
void path_overview_free(PathOverview *overview);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PathOverview, path_overview_free)
