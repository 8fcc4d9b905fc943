/* Finds the files in which markers are sought, and notes which processes have them. It plants nothing. */
#pragma once

#include "record/markers/coverage.h"

typedef struct {
	MarkedFiles *files;
	Coverage *coverage;
	int32_t pid;
} Survey;

/* The files that the points name. Refuses a point that is not in its file. */
bool survey_named_files(Survey survey, const MarkerPoints *points, GError **error);

/* These return whether the target can run no code but that which is known now. `family` holds int32_t. */
bool survey_command(Survey survey, char *const *command);
bool survey_processes(Survey survey, const GArray *family);

/* Adds the site to which the call in the notice will return. */
void survey_caller(Survey survey, const struct marker_notice *notice);
