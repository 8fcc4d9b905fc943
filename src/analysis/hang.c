#include "analysis/hang.h"

#include "analysis/standing.h"
#include "base/units.h"

static const int64_t LEAST_SILENCE_NS = 200 * NS_PER_MS;
static const int64_t LONG_SILENCE_NS = 5 * NS_PER_S; /* Enough in a recording of any length. */
static const int64_t DYING_NS = 50 * NS_PER_MS;      /* From a fatal signal to the end of the recording. */

static bool is_long(const Timeline *timeline, int64_t wait_ns)
{
	return wait_ns >= CLAMP(timeline_duration_ns(timeline) / 3, LEAST_SILENCE_NS, LONG_SILENCE_NS);
}

static bool was_killed(const Timeline *timeline)
{
	const char *outcome = trace_property(timeline->trace, PROPERTY_OUTCOME);
	return outcome && (strstr(outcome, "signal") || strstr(outcome, "killed"));
}

/* A fatal signal wakes its victim. So a wait that ends just before the thread does may not have been satisfied. */
static bool never_ends(const Timeline *timeline, const Thread *thread, const Span *span, WaitMechanism mechanism)
{
	if (span->cause == WAKE_NEVER)
		return true;
	if (!thread->exited || span->cause == WAKE_TIMER || thread->end_ns - span_end_ns(span) > DYING_NS)
		return false;
	bool within_process = mechanism == WAIT_MUTEX || mechanism == WAIT_RWLOCK || mechanism == WAIT_JOIN;
	return was_killed(timeline) ||
	       (within_process && span->cause == WAKE_THREAD && timeline->threads[span->waker].pid != thread->pid);
}

static int compare_stuck(const void *left, const void *right)
{
	const StuckThreads *a = left, *b = right;
	return COMPARE(mechanism_is_lock(b->mechanism), mechanism_is_lock(a->mechanism))
	               ?: COMPARE(a->span->start_ns, b->span->start_ns) ?: COMPARE(a->thread->id, b->thread->id);
}

/* Keeps the ranked waits that belong in the answer, and merges those that look alike. */
static void merge_waits(const Timeline *timeline, const GArray *waits, Hang *hang)
{
	g_auto(IdTable) ids = { 0 };
	for (guint i = 0; i < waits->len; i++) {
		const StuckThreads *wait = &g_array_index(waits, StuckThreads, i);
		bool on_lock = mechanism_is_lock(wait->mechanism);
		if (!wait->thread->selected || !(on_lock || hang->whole_program))
			continue;
		hang->on_locks += on_lock;
		hang->silent_ns = MIN(hang->silent_ns, span_duration_ns(wait->span));
		uint32_t id = id_table_intern(&ids, timeline_context(timeline, wait->span->stack),
		                              (uintptr_t)wait->thread->name, hang->stuck->len + 1);
		if (id > hang->stuck->len)
			g_array_append_val(hang->stuck, *wait);
		g_array_index(hang->stuck, StuckThreads, id - 1).threads++;
	}
}

Hang *hang_find(const Timeline *timeline)
{
	if (!timeline->has_schedule || !is_long(timeline, timeline_duration_ns(timeline)))
		return NULL;
	g_autoptr(Standings) standings = standings_new(timeline);
	g_autoptr(GArray) waits = g_array_new(FALSE, FALSE, sizeof(StuckThreads));
	int64_t time_ns = timeline->end_ns - DYING_NS;
	bool all_wait = true, any_endless = false, endless_lock = false;
	for (ThreadId id = 1; id < timeline->thread_count; id++) {
		const Thread *thread = &timeline->threads[id];
		if (!thread->span_count || thread->start_ns > time_ns || thread->end_ns <= time_ns)
			continue;
		const Span *span = &thread->spans[thread_span_at(thread, time_ns)];
		if (span->state != SPAN_BLOCKED || !is_long(timeline, span_duration_ns(span))) {
			all_wait &= standings->roles[id].heartbeat;
			continue;
		}
		WaitMechanism mechanism = standings_mechanism(standings, span->stack, span->syscall);
		bool endless = never_ends(timeline, thread, span, mechanism);
		any_endless |= endless && mechanism != WAIT_SLEEP;
		endless_lock |= endless && mechanism_is_lock(mechanism);
		/* A sleep that ran out is progress. */
		all_wait &= endless || mechanism != WAIT_SLEEP;
		g_array_append_vals(waits, &(StuckThreads){ thread, span, 0, mechanism }, 1);
	}
	bool has_heartbeat = false;
	for (ThreadId id = 1; id < timeline->thread_count; id++)
		has_heartbeat |= standings->roles[id].heartbeat && timeline->threads[id].end_ns > time_ns;
	/* Beside a thread that wakes on a timer, waits for work or for input are a service at rest. */
	if (!endless_lock && (!all_wait || !any_endless || has_heartbeat))
		return NULL;

	g_autoptr(Hang) hang = g_new(Hang, 1);
	*hang = (Hang){ all_wait, INT64_MAX, 0, g_array_new(FALSE, FALSE, sizeof(StuckThreads)) };
	g_array_sort(waits, compare_stuck);
	merge_waits(timeline, waits, hang);
	return hang->stuck->len ? g_steal_pointer(&hang) : NULL;
}

void hang_free(Hang *hang)
{
	g_array_unref(hang->stuck);
	g_free(hang);
}
