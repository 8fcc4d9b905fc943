/* Says what a perf.data file holds and lacks. */
#pragma once

#include "import/perf/survey.h"

/* Fails, naming the reason, if there is nothing in it to analyse. */
bool perf_summary_check(const PerfSurvey *survey, GError **error);

/* Sets the trace's properties, and the import's counts and limitations. */
void perf_summary_write(Import *import, const PerfSurvey *survey, const Schedule *schedule,
                        const TracepointTally *tally);
