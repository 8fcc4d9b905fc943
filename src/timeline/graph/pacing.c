/* A fixed sleep keeps its length and lets its deadlines drift. Pacing keeps its deadlines and lets the length vary. */
#include "timeline/graph/classify.h"
#include "timeline/thresholds.h"

#include <math.h>

typedef struct {
	Pace pace;
	int64_t first_deadline_ns, deadline_ns, period_ns, length_ns; /* The last three are the latest. */
	uint64_t steady;
} Rhythm;

static void add_beat(Rhythm *rhythm, int64_t start_ns, int64_t length_ns)
{
	int64_t deadline_ns = start_ns + length_ns, period_ns = deadline_ns - rhythm->deadline_ns;
	int64_t beat_ns = MAX(MIN(period_ns, rhythm->period_ns), 1), longer_ns = MAX(period_ns, rhythm->period_ns);
	/* A thread that is late skips beats. It never sleeps through one, as a thread that backs off does. */
	int64_t beats = MAX(length_ns, rhythm->length_ns) < beat_ns ? (longer_ns + beat_ns / 2) / beat_ns : 1;
	int64_t drift_ns = ABS(longer_ns - beats * beat_ns);
	if (rhythm->pace.beats >= 2 && drift_ns < ABS(length_ns - rhythm->length_ns) &&
	    (double)drift_ns < PACE_TOLERANCE * (double)beat_ns) {
		rhythm->steady++;
		rhythm->pace.period_ns += (beat_ns - rhythm->pace.period_ns) / (int64_t)rhythm->steady;
	}
	rhythm->first_deadline_ns = rhythm->pace.beats++ ? rhythm->first_deadline_ns : deadline_ns;
	rhythm->deadline_ns = deadline_ns;
	rhythm->period_ns = period_ns;
	rhythm->length_ns = length_ns;
}

void pacing_find(Timeline *timeline, const Thread *thread, IdTable *stacks)
{
	g_autoptr(GArray) rhythms = g_array_new(FALSE, FALSE, sizeof(Rhythm));
	g_auto(IdTable) ids = { 0 };
	for (const Span *span = thread->spans; timeline->has_objects && span < thread->spans + thread->span_count;
	     span++) {
		if (span->state != SPAN_BLOCKED || span->cause != WAKE_TIMER || !span[1].timeout_us)
			continue;
		uint32_t id = id_table_intern(&ids, span->stack, 0, rhythms->len + 1);
		if (id > rhythms->len)
			g_array_append_val(rhythms,
			                   ((Rhythm){ .pace = { .thread = thread->id, .stack = span->stack } }));
		add_beat(&g_array_index(rhythms, Rhythm, id - 1), span->start_ns, span[1].timeout_us * NS_PER_US);
	}
	for (guint i = 0; i < rhythms->len; i++) {
		Rhythm *rhythm = &g_array_index(rhythms, Rhythm, i);
		if (rhythm->steady < PACE_FEWEST_BEATS ||
		    (double)rhythm->steady < PACE_STEADY_SHARE * (double)(rhythm->pace.beats - 2))
			continue;
		int64_t due = 1 + llround((double)(rhythm->deadline_ns - rhythm->first_deadline_ns) /
		                          (double)MAX(rhythm->pace.period_ns, 1));
		rhythm->pace.missed = MAX(due - (int64_t)rhythm->pace.beats, 0);
		g_array_append_val(timeline->paces, rhythm->pace);
		id_table_set(stacks, rhythm->pace.stack, 0, 1);
	}
}
