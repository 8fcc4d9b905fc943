#include "analysis/bottlenecks/hang.h"

#include "analysis/bottlenecks/thresholds.h"

typedef struct {
	const Timeline *timeline;
	const Span **last_waits; /* By ThreadId: the wait that it is in near the end, or NULL. */
	IdTable lively;          /* The processes with a thread that can still act. */
	Hang *hang;
} Search;

static bool is_long(const Timeline *timeline, int64_t wait_ns)
{
	return wait_ns >= CLAMP(timeline_duration_ns(timeline) / 3, LEAST_SILENCE_NS, ENOUGH_SILENCE_NS);
}

static bool is_on_lock(const Timeline *timeline, const Span *span)
{
	return span_wait(timeline, span)->endless && span_wait(timeline, span)->lock;
}

/* Waits that are no sign of trouble while some thread still wakes on a timer. */
static bool is_at_rest(const Thread *thread, WaitMechanism how)
{
	return !thread->main || !(how == WAIT_CONDITION || how == WAIT_BARRIER || how == WAIT_SEMAPHORE);
}

static bool listens(WaitMechanism how)
{
	return how == WAIT_SLEEP || how == WAIT_ACCEPT || how == WAIT_POLL || how == WAIT_SIGNAL || how == WAIT_INPUT;
}

/* Notes each thread's last wait, and returns whether the whole program has stopped. */
static bool find_last_waits(Search *search)
{
	const Timeline *timeline = search->timeline;
	int64_t time_ns = timeline->end_ns - BEFORE_THE_END_NS;
	bool progress = false, ticking = false, listening = false, endless = false, stalled = false, restless = false;
	for (const Thread *thread = timeline->threads; thread < timeline->threads + timeline->thread_count; thread++) {
		if (!thread->span_count || thread->start_ns > time_ns || thread->end_ns <= time_ns)
			continue;
		const Span *span = &thread->spans[thread_span_at(thread, time_ns)];
		const Wait *wait = span_wait(timeline, span);
		search->last_waits[thread->id] = span->state == SPAN_BLOCKED ? span : NULL;
		if (!wait->endless || (listens(wait->mechanism) && !span->blocker))
			id_table_set(&search->lively, thread->pid, 0, 1);
		/* A thread that waits for the outside world may yet bring work. */
		listening |= listens(wait->mechanism) && wait->mechanism != WAIT_SLEEP && !span->blocker;
		if (span->state != SPAN_BLOCKED || !is_long(timeline, span_duration_ns(span))) {
			*(thread->heartbeat ? &ticking : &progress) = true;
			continue;
		}
		/* A sleep that ran out is progress. */
		progress |= wait->mechanism == WAIT_SLEEP && !wait->endless;
		endless |= wait->endless && wait->mechanism != WAIT_SLEEP;
		stalled |=
			is_on_lock(timeline, span) || (wait->endless && thread->main && wait->purpose == PURPOSE_STALL);
		restless |= wait->endless && !is_at_rest(thread, wait->mechanism);
	}
	return !progress && (stalled || (!listening && (ticking ? restless : endless)));
}

/* The thread without which this one cannot go on, or 0. */
static ThreadId needed_thread(const Search *search, ThreadId id)
{
	const Timeline *timeline = search->timeline;
	const Span *span = search->last_waits[id];
	if (!span || span_duration_ns(span) < LEAST_DEADLOCK_NS)
		return 0;
	const Thread *blocker = &timeline->threads[wait_last_blocker(timeline, span)];
	/* Any thread of a process can serve its end of a pipe, or give up its file lock. */
	ObjectKind kind = trace_object(timeline->trace, span_wait(timeline, span)->object)->kind;
	bool by_process = kind == OBJECT_PIPE || kind == OBJECT_FILE;
	return by_process && id_table_find(&search->lively, blocker->pid, 0) ? 0 : blocker->id;
}

static void find_cycle(Search *search)
{
	const Timeline *timeline = search->timeline;
	g_autofree ThreadId *reached_from = g_new0(ThreadId, timeline->thread_count);
	GArray *cycle = search->hang->cycle;
	for (ThreadId start = 1; start < timeline->thread_count && !cycle->len; start++) {
		ThreadId id = timeline->threads[start].selected ? start : 0;
		for (; id && !reached_from[id]; id = needed_thread(search, id))
			reached_from[id] = start;
		if (!id || reached_from[id] != start)
			continue;
		for (ThreadId member = id; !cycle->len || member != id; member = needed_thread(search, member))
			g_array_append_val(
				cycle, ((StuckThreads){ &timeline->threads[member], search->last_waits[member], 1 }));
	}
}

static int compare_stuck(const void *left, const void *right, void *timeline)
{
	const StuckThreads *a = left, *b = right;
	return COMPARE(is_on_lock(timeline, b->span), is_on_lock(timeline, a->span))
	               ?: COMPARE(a->span->start_ns, b->span->start_ns) ?: COMPARE(a->thread->id, b->thread->id);
}

/* Keeps the long waits that belong in the answer, and merges those that look alike. */
static void list_stuck(const Search *search)
{
	const Timeline *timeline = search->timeline;
	Hang *hang = search->hang;
	g_autoptr(GArray) waits = g_array_copy(hang->cycle);
	g_auto(IdTable) in_cycle = { 0 }, ids = { 0 };
	for (guint i = 0; i < waits->len; i++)
		id_table_set(&in_cycle, g_array_index(waits, StuckThreads, i).thread->id, 0, 1);
	for (ThreadId id = 1; id < timeline->thread_count; id++) {
		const Span *span = search->last_waits[id];
		if (span && timeline->threads[id].selected && is_long(timeline, span_duration_ns(span)) &&
		    (span_wait(timeline, span)->endless || hang->whole_program) && !id_table_find(&in_cycle, id, 0))
			g_array_append_val(waits, ((StuckThreads){ &timeline->threads[id], span, 1 }));
	}
	g_array_sort_with_data(waits, compare_stuck, (void *)timeline);
	for (guint i = 0; i < waits->len; i++) {
		const StuckThreads *wait = &g_array_index(waits, StuckThreads, i);
		hang->on_locks += is_on_lock(timeline, wait->span);
		hang->silent_ns = MIN(hang->silent_ns, span_duration_ns(wait->span));
		uint32_t id = id_table_intern(&ids, timeline_context(timeline, wait->span->stack),
		                              wait->thread->name_id, hang->stuck->len + 1);
		if (id > hang->stuck->len)
			g_array_append_val(hang->stuck, *wait);
		else
			g_array_index(hang->stuck, StuckThreads, id - 1).threads++;
	}
}

/* A lock comes first. Otherwise the last thread to stop is the one that should have moved the others on. */
static StuckThreads choose_suspect(const Timeline *timeline, const Hang *hang)
{
	const StuckThreads *stuck = (const StuckThreads *)hang->stuck->data, *best = stuck;
	for (const StuckThreads *other = stuck; !hang->on_locks && other < stuck + hang->stuck->len; other++) {
		const Wait *wait = span_wait(timeline, other->span), *best_wait = span_wait(timeline, best->span);
		bool tells = wait->purpose != PURPOSE_JOIN && !listens(wait->mechanism);
		if (tells || best_wait->purpose == PURPOSE_JOIN)
			best = other;
	}
	return *best;
}

Hang *hang_find(const Timeline *timeline)
{
	if (!timeline->has_schedule)
		return NULL;
	g_autofree const Span **last_waits = g_new0(const Span *, timeline->thread_count);
	g_autoptr(Hang) hang = g_new(Hang, 1);
	*hang = (Hang){ .cycle = g_array_new(FALSE, FALSE, sizeof(StuckThreads)),
		        .silent_ns = INT64_MAX,
		        .stuck = g_array_new(FALSE, FALSE, sizeof(StuckThreads)) };
	Search search = { timeline, last_waits, .hang = hang };
	hang->whole_program = find_last_waits(&search);
	find_cycle(&search);
	id_table_clear(&search.lively);
	list_stuck(&search);
	if (!hang->cycle->len && !hang->on_locks && !(hang->whole_program && hang->stuck->len))
		return NULL;
	hang->suspect = hang->cycle->len ? g_array_index(hang->cycle, StuckThreads, 0) : choose_suspect(timeline, hang);
	return g_steal_pointer(&hang);
}

void hang_free(Hang *hang)
{
	g_array_unref(hang->cycle);
	g_array_unref(hang->stuck);
	g_free(hang);
}
