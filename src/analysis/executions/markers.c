#include "analysis/executions/markers.h"

typedef struct {
	uint64_t key;
	uint32_t earlier; /* The id of the one before it with the same key, once it is indexed. */
	bool keyed;
	bool open;
} Beginning;

typedef struct {
	const Timeline *timeline;
	bool use_keys;
	GArray *executions;
	Beginning *beginnings; /* By id. */
	uint32_t *latest;      /* By thread: the id that began last. */
	/* Most ends belong to their own thread's latest beginning, so keys are indexed only when one does not. */
	IdTable by_key;
	uint32_t indexed;
	uint32_t ends;
	uint32_t stray_ends;
} Pairing;

static Execution *execution_of(const Pairing *pairing, uint32_t id)
{
	return &g_array_index(pairing->executions, Execution, id - 1);
}

static bool is_keyed(const Pairing *pairing, const Event *marker)
{
	bool is_both = marker->detail & MARKER_BEGIN && marker->detail & MARKER_END;
	return pairing->use_keys && marker->detail & MARKER_KEYED && !is_both;
}

/* The id of the thread's latest execution, if it is open and no key tells it apart from this marker's. */
static uint32_t find_latest(const Pairing *pairing, const Event *marker)
{
	uint32_t id = pairing->latest[marker->thread];
	const Beginning *beginning = &pairing->beginnings[id];
	bool differs = beginning->keyed && is_keyed(pairing, marker) && beginning->key != marker->value;
	return beginning->open && !differs ? id : 0;
}

static void index_keys(Pairing *pairing)
{
	while (pairing->indexed < pairing->executions->len) {
		Beginning *beginning = &pairing->beginnings[++pairing->indexed];
		if (beginning->open && beginning->keyed) {
			beginning->earlier = id_table_find(&pairing->by_key, 0, beginning->key);
			id_table_set(&pairing->by_key, 0, beginning->key, pairing->indexed);
		}
	}
}

/* Prefers the marker's own thread, then its process, and among equals the latest. */
static uint32_t find_by_key(Pairing *pairing, const Event *marker)
{
	enum {
		MAX_CANDIDATES = 4096
	};
	index_keys(pairing);
	const Thread *threads = pairing->timeline->threads;
	Beginning *beginnings = pairing->beginnings;
	uint32_t best = 0, id = id_table_find(&pairing->by_key, 0, marker->value);
	for (int best_kinship = -1, seen = 0; id && seen < MAX_CANDIDATES; id = beginnings[id].earlier, seen++) {
		while (beginnings[id].earlier && !beginnings[beginnings[id].earlier].open)
			beginnings[id].earlier = beginnings[beginnings[id].earlier].earlier;
		ThreadId thread = execution_of(pairing, id)->thread;
		int kinship = (thread == marker->thread) + (threads[thread].pid == threads[marker->thread].pid);
		if (beginnings[id].open && kinship > best_kinship) {
			best = id;
			best_kinship = kinship;
		}
	}
	return best;
}

static void close_execution(Pairing *pairing, uint32_t id, const Event *marker, bool finished)
{
	Execution *execution = execution_of(pairing, id);
	pairing->beginnings[id].open = false;
	execution->duration_ns = MAX(marker->time_ns - execution->start_ns, 0);
	execution->end_thread = marker->thread;
	execution->unfinished = !finished;
	execution->faults =
		finished && marker->thread == execution->thread ? marker->count - execution->faults : FAULTS_UNKNOWN;
}

static void on_end(Pairing *pairing, const Event *marker)
{
	uint32_t id = find_latest(pairing, marker);
	if (!id && is_keyed(pairing, marker))
		id = find_by_key(pairing, marker);
	if (id)
		close_execution(pairing, id, marker, !(marker->detail & MARKER_ABANDONED));
	else if (!(marker->detail & MARKER_BEGIN))
		pairing->stray_ends++;
	pairing->ends++;
}

static void on_begin(Pairing *pairing, const Event *marker)
{
	uint32_t superseded = find_latest(pairing, marker);
	if (superseded)
		close_execution(pairing, superseded, marker, false);

	Execution execution = {
		.start_ns = marker->time_ns,
		.id = pairing->executions->len + 1,
		.thread = marker->thread,
		.faults = marker->count,
	};
	g_array_append_val(pairing->executions, execution);
	pairing->beginnings[execution.id] = (Beginning){ marker->value, 0, is_keyed(pairing, marker), true };
	pairing->latest[marker->thread] = execution.id;
}

static void close_the_rest(Pairing *pairing)
{
	for (uint32_t id = 1; id <= pairing->executions->len; id++) {
		const Thread *thread = &pairing->timeline->threads[execution_of(pairing, id)->thread];
		int64_t end_ns = thread->exited ? thread->end_ns : pairing->timeline->recorded_ns;
		if (pairing->beginnings[id].open)
			close_execution(pairing, id, &(Event){ .time_ns = end_ns, .thread = thread->id }, false);
	}
}

static Pairing pair_all(const Timeline *timeline, bool use_keys)
{
	const GArray *markers = timeline->markers;
	Pairing pairing = {
		.timeline = timeline,
		.use_keys = use_keys,
		.executions = g_array_sized_new(FALSE, FALSE, sizeof(Execution), markers->len / 2),
		.beginnings = g_new0(Beginning, markers->len + 1),
		.latest = g_new0(uint32_t, timeline->thread_count),
	};
	for (guint i = 0; i < markers->len; i++) {
		const Event *marker = &g_array_index(markers, Event, i);
		if (marker->detail & MARKER_END)
			on_end(&pairing, marker);
		if (marker->detail & MARKER_BEGIN)
			on_begin(&pairing, marker);
	}
	close_the_rest(&pairing);
	g_clear_pointer(&pairing.beginnings, g_free);
	g_clear_pointer(&pairing.latest, g_free);
	id_table_clear(&pairing.by_key);
	return pairing;
}

/* Keys that are no ids, such as a length and a status, match only by luck. Threads then pair far more ends.
 * A key that the user chose is never overruled. */
GArray *markers_pair(const Timeline *timeline, uint32_t *stray_ends)
{
	Pairing chosen = pair_all(timeline, true);
	if (chosen.stray_ends > chosen.ends / 10 && !trace_property(timeline->trace, PROPERTY_MARKER_KEY)) {
		Pairing by_thread = pair_all(timeline, false);
		bool is_better = by_thread.stray_ends < (chosen.stray_ends + 1) / 2;
		g_array_unref(is_better ? chosen.executions : by_thread.executions);
		chosen = is_better ? by_thread : chosen;
	}
	*stray_ends = chosen.stray_ends;
	return chosen.executions;
}
