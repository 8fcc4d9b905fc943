/*
 * Who held a lock, and when. Taking a free lock leaves no trace, but while anybody sleeps on it every release wakes
 * somebody. So between two neighbouring sleeps or wake-ups there is one holder: the one that the sleeper saw, or else
 * the one that is seen or that releases it next. The exception is a thread that slips in and out before the woken one
 * runs, whose time goes to that one.
 */
#include "base/units.h"
#include "timeline/graph/classify.h"
#include "timeline/search.h"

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
	for (guint i = 0; i < sleeps->len; i++)
		lock->shows_holder |= g_array_index(sleeps, LockSleep, i).holder_at_start != 0;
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
static void mark_spans(const Timeline *timeline, Thread *holder, uint32_t *cursor, int64_t from_ns, int64_t to_ns,
                       bool inferred)
{
	uint32_t before = count_up_to(holder->spans, sizeof(Span), holder->span_count, from_ns, cursor);
	for (uint32_t i = MAX(before, 1) - 1; i < holder->span_count && holder->spans[i].start_ns < to_ns; i++) {
		Span *span = &holder->spans[i];
		int64_t overlap_ns = MIN(to_ns, span_end_ns(span)) - MAX(from_ns, span->start_ns);
		bool doubtful = inferred && span_wait(timeline, span)->purpose == PURPOSE_IDLE &&
		                2 * overlap_ns < span_duration_ns(span);
		span->holds_lock |= span->state == SPAN_BLOCKED && overlap_ns > 0 && !doubtful;
	}
}

static void mark_waker(const Timeline *timeline, const Span *span, uint32_t *cursors)
{
	const Wait *wait = span_wait(timeline, span);
	/* Waits far shorter than a sample are many, and cannot hide a holder that sleeps. */
	if (wait->lock && !timeline_lock(timeline, wait->lock)->has_turns &&
	    span_duration_ns(span) >= timeline->sample_period_ns / 16)
		mark_spans(timeline, &timeline->threads[span->blocker], &cursors[span->blocker], span->start_ns,
		           span_end_ns(span), true);
}

/* All threads advance together in steps of time, so that the spans of the wakers are in the cache. */
static void mark_wakers(const Timeline *timeline, uint32_t *cursors)
{
	enum {
		SPANS_IN_STEP = 32
	};
	g_autofree uint32_t *next = g_new0(uint32_t, timeline->thread_count);
	int64_t span_count = 0;
	for (ThreadId id = 1; id < timeline->thread_count; id++)
		span_count += timeline->threads[id].span_count;
	int64_t steps = span_count / timeline->thread_count / SPANS_IN_STEP + 1;
	for (int64_t step = 1; step <= steps; step++) {
		int64_t until_ns =
			step == steps ? INT64_MAX : timeline->start_ns + timeline_duration_ns(timeline) / steps * step;
		for (ThreadId id = 1; id < timeline->thread_count; id++) {
			const Thread *thread = &timeline->threads[id];
			while (next[id] < thread->span_count && thread->spans[next[id]].start_ns < until_ns)
				mark_waker(timeline, &thread->spans[next[id]++], cursors);
		}
	}
}

void holders_mark_spans(Timeline *timeline)
{
	g_autofree uint32_t *cursors = g_new0(uint32_t, timeline->thread_count);
	bool any_inferred = false;
	for (LockId id = 1; id < timeline->locks->len; id++) {
		const Lock *lock = timeline_lock(timeline, id);
		const LockTurn *turns = (const LockTurn *)lock->turns->data;
		any_inferred |= !lock->has_turns;
		for (guint i = 0; i + 1 < lock->turns->len; i++)
			mark_spans(timeline, &timeline->threads[turns[i].holder], &cursors[turns[i].holder],
			           turns[i].start_ns, turns[i + 1].start_ns, false);
	}
	if (any_inferred)
		mark_wakers(timeline, cursors);
}
