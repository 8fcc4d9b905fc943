/* A first pass over perf.data, for what must be known before its records can be understood. */
#pragma once

#include "import/cycles.h"
#include "import/perf/stream.h"
#include "import/perf/tracepoints.h"

typedef enum {
	ROLE_IGNORED,
	ROLE_CLOCK,   /* Its period is in nanoseconds. */
	ROLE_COUNTER, /* Its period counts something else. */
	ROLE_TRACEPOINT,
	ROLE_LEAVING, /* The context-switches event, which has the stack of the wait that follows. */
} EventRole;

typedef struct {
	EventRole role;
	uint64_t samples;
	bool skips; /* Some sample stands for more than one event. */
	const TracepointFormat *format;
	uint8_t counter;    /* The `detail` of its EVENT_COUNTER_SAMPLEs. */
	double ns_per_unit; /* Not 0 if its samples serve as time samples. */
	CycleRate rate;
} EventUse;

typedef struct {
	PerfFile *file;
	PerfDamage damage;
	GArray *uses; /* EventUse, by PerfEvent.index. */
	GArray *formats;
	uint64_t records[PERF_USER_COMPRESSED]; /* By type. */
	uint64_t first_ns, last_ns;

	bool system_wide;
	bool has_switch_tracepoint, has_switch_records;
	bool skips_switches, skips_tracepoints; /* -F applies to tracepoints too. */
	bool has_time_samples;
	bool cycle_rate_is_guess;
	IdTable inner_tids; /* By their ids in the first PID namespace. Empty unless perf ran in another. */
} PerfSurvey;

bool perf_survey_take(PerfSurvey *survey, PerfFile *file, GError **error);
void perf_survey_clear(PerfSurvey *survey);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PerfSurvey, perf_survey_clear)

static inline EventUse *perf_survey_use(const PerfSurvey *survey, const PerfEvent *event)
{
	return &g_array_index(survey->uses, EventUse, event->index);
}

static inline bool perf_survey_has_schedule(const PerfSurvey *survey)
{
	return survey->has_switch_tracepoint || survey->has_switch_records;
}
