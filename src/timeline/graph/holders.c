/*
 * Who held a lock, and when. Taking a free lock leaves no trace, but while anybody sleeps on it every release wakes
 * somebody. So between two neighbouring sleeps or wake-ups there is one holder: the one that the sleeper saw, or else
 * the one that is seen or that releases it next. The exception is a thread that slips in and out before the woken one
 * runs, whose time goes to that one.
 */
#include "base/units.h"
#include "timeline/graph/classify.h"

typedef struct {
	int64_t time_ns;
	ThreadId holder; /* From now on, at a sleep; until now, at a wake-up. */
	uint32_t woken : 31;
	uint32_t sleeps : 1;
} LockEvent;

static int by_time(const void *left, const void *right)
{
	const LockEvent *a = left, *b = right;
	return COMPARE(a->time_ns, b->time_ns) ?: COMPARE((int)a->sleeps, (int)b->sleeps);
}

static GArray *list_events(const GArray *sleeps)
{
	GArray *events = g_array_sized_new(FALSE, FALSE, sizeof(LockEvent), 2 * sleeps->len);
	for (guint i = sleeps->len; i--;) {
		const LockSleep *sleep = &g_array_index(sleeps, LockSleep, i);
		LockEvent both[] = { { sleep->span->start_ns, sleep->holder_at_start, 0, true },
			             { span_end_ns(sleep->span), sleep->releaser, sleep->releaser ? sleep->waiter : 0,
			               false } };
		g_array_append_vals(events, both, 2);
	}
	g_array_sort(events, by_time);
	return events;
}

/* Leaves in each event the holder from then on, as far as it or later events show. */
static void look_ahead(GArray *events)
{
	ThreadId next = 0;
	int32_t sleepers = 0;
	for (guint i = events->len; i--;) {
		LockEvent *event = &g_array_index(events, LockEvent, i);
		ThreadId shown = event->holder;
		next = sleepers ? next : 0;
		event->holder = event->sleeps && shown ? shown : next;
		next = shown ?: next;
		sleepers += event->sleeps ? -1 : 1;
	}
}

void holders_find_turns(Lock *lock, const GArray *sleeps)
{
	g_autoptr(GArray) events = list_events(sleeps);
	look_ahead(events);
	ThreadId holder = 0;
	int32_t sleepers = 0;
	for (guint i = 0; i < events->len; i++) {
		const LockEvent *event = &g_array_index(events, LockEvent, i);
		sleepers += event->sleeps ? 1 : -1;
		/* With nothing more to come, the lock stays with its holder, or goes to the thread that was woken. */
		ThreadId now = sleepers <= 0 ? 0 : event->holder ?: (ThreadId)event->woken ?: holder;
		if (now != holder)
			g_array_append_val(lock->turns, ((LockTurn){ event->time_ns, now }));
		holder = now;
	}
}

/* A blocked thread can neither take a lock nor let go of one, so any overlap shows that it held it throughout. */
static void mark_spans(const Timeline *timeline, Thread *holder, int64_t from_ns, int64_t to_ns, bool inferred)
{
	for (uint32_t i = thread_span_at(holder, from_ns); i < holder->span_count && holder->spans[i].start_ns < to_ns;
	     i++) {
		Span *span = &holder->spans[i];
		int64_t overlap_ns = MIN(to_ns, span_end_ns(span)) - MAX(from_ns, span->start_ns);
		bool doubtful = inferred && span_wait(timeline, span)->purpose == PURPOSE_IDLE &&
		                2 * overlap_ns < span_duration_ns(span);
		span->holds_lock |= span->state == SPAN_BLOCKED && overlap_ns > 0 && !doubtful;
	}
}

void holders_mark_spans(Timeline *timeline)
{
	bool any_inferred = false;
	for (LockId id = 1; id < timeline->locks->len; id++) {
		const Lock *lock = timeline_lock(timeline, id);
		const LockTurn *turns = (const LockTurn *)lock->turns->data;
		any_inferred |= !lock->has_turns;
		for (guint i = 0; i + 1 < lock->turns->len; i++)
			mark_spans(timeline, &timeline->threads[turns[i].holder], turns[i].start_ns,
			           turns[i + 1].start_ns, false);
	}
	for (const Thread *thread = timeline->threads;
	     any_inferred && thread < timeline->threads + timeline->thread_count; thread++) {
		for (const Span *span = thread->spans; span < thread->spans + thread->span_count; span++) {
			const Wait *wait = span_wait(timeline, span);
			/* Waits far shorter than a sample are many, and cannot hide a holder that sleeps. */
			if (wait->lock && !timeline_lock(timeline, wait->lock)->has_turns &&
			    span_duration_ns(span) >= timeline->sample_period_ns / 16)
				mark_spans(timeline, &timeline->threads[span->blocker], span->start_ns,
				           span_end_ns(span), true);
		}
	}
}
