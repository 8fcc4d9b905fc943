#include "analysis/bottlenecks/hang.h"

#include "analysis/endings.h"
#include "base/units.h"

static const int64_t LEAST_SILENCE_NS = 200 * NS_PER_MS;
static const int64_t LONG_SILENCE_NS = 5 * NS_PER_S; /* Enough in a recording of any length. */

static bool is_long(const Timeline *timeline, int64_t wait_ns)
{
	return wait_ns >= CLAMP(timeline_duration_ns(timeline) / 3, LEAST_SILENCE_NS, LONG_SILENCE_NS);
}

static bool is_on_lock(const StuckThreads *wait)
{
	return wait->endless && wait_is_for_lock(wait->mechanism);
}

static int compare_stuck(const void *left, const void *right)
{
	const StuckThreads *a = left, *b = right;
	int order = COMPARE(is_on_lock(b), is_on_lock(a)) ?: COMPARE(a->span->start_ns, b->span->start_ns);
	return order ?: COMPARE(a->thread->id, b->thread->id);
}

/* Keeps the ranked waits that belong in the answer, and merges those that look alike. */
static void merge_waits(const Timeline *timeline, const GArray *waits, Hang *hang)
{
	g_auto(IdTable) ids = { 0 };
	for (guint i = 0; i < waits->len; i++) {
		const StuckThreads *wait = &g_array_index(waits, StuckThreads, i);
		if (!wait->thread->selected || !(wait->endless || hang->whole_program))
			continue;
		hang->on_locks += is_on_lock(wait);
		hang->silent_ns = MIN(hang->silent_ns, span_duration_ns(wait->span));
		uint32_t id = id_table_intern(&ids, timeline_context(timeline, wait->span->stack),
		                              (uintptr_t)wait->thread->name, hang->stuck->len + 1);
		if (id > hang->stuck->len)
			g_array_append_val(hang->stuck, *wait);
		g_array_index(hang->stuck, StuckThreads, id - 1).threads++;
	}
}

/* Waits that are no sign of trouble while some thread still wakes on a timer. */
static bool is_at_rest(const Role *role, WaitMechanism mechanism)
{
	return !role->main ||
	       !(mechanism == WAIT_CONDITION || mechanism == WAIT_BARRIER || mechanism == WAIT_SEMAPHORE);
}

/* Collects the long waits at the end of the window, and returns whether nothing else made progress. */
static bool collect_waits(const Standings *standings, GArray *waits)
{
	const Timeline *timeline = standings->timeline;
	int64_t time_ns = timeline->end_ns - DYING_NS;
	bool progress = false, ticking = false, endless = false, troubled = false;
	for (ThreadId id = 1; id < timeline->thread_count; id++) {
		const Thread *thread = &timeline->threads[id];
		const Role *role = &standings->roles[id];
		if (!thread->span_count || thread->start_ns > time_ns || thread->end_ns <= time_ns)
			continue;
		const Span *span = &thread->spans[thread_span_at(thread, time_ns)];
		if (span->state != SPAN_BLOCKED || !is_long(timeline, span_duration_ns(span))) {
			*(role->heartbeat ? &ticking : &progress) = true;
			continue;
		}
		StuckThreads wait = { thread, span, 0, standings_mechanism(standings, span->stack, span->syscall),
			              standings_endless(standings, thread, span) };
		g_array_append_val(waits, wait);
		/* A sleep that ran out is progress. */
		progress |= wait.mechanism == WAIT_SLEEP && !wait.endless;
		endless |= wait.endless && wait.mechanism != WAIT_SLEEP;
		troubled |= is_on_lock(&wait) || (wait.endless && !is_at_rest(role, wait.mechanism));
	}
	return !progress && (ticking ? troubled : endless);
}

Hang *hang_find(const Standings *standings)
{
	const Timeline *timeline = standings->timeline;
	if (!timeline->has_schedule || !is_long(timeline, timeline_duration_ns(timeline)))
		return NULL;
	g_autoptr(GArray) waits = g_array_new(FALSE, FALSE, sizeof(StuckThreads));
	g_autoptr(Hang) hang = g_new(Hang, 1);
	*hang = (Hang){ collect_waits(standings, waits), INT64_MAX, 0,
		        g_array_new(FALSE, FALSE, sizeof(StuckThreads)) };
	g_array_sort(waits, compare_stuck);
	merge_waits(timeline, waits, hang);
	return hang->on_locks || (hang->whole_program && hang->stuck->len) ? g_steal_pointer(&hang) : NULL;
}

void hang_free(Hang *hang)
{
	g_array_unref(hang->stuck);
	g_free(hang);
}
