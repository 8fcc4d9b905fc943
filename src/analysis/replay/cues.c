#include "analysis/replay/cues.h"

#include "analysis/replay/thresholds.h"

typedef struct {
	const Script *script;
	const Timeline *timeline;
	Cues cues;
	IdTable arrivals; /* By the signal of a CUE_GATHER: an index into `arrival_times`, plus one. */
	GArray *arrival_times;
} Finder;

static void add_cue(Finder *finder, ThreadId thread, int64_t time_ns, CueKind kind, uint32_t id)
{
	GArray **cues = &finder->cues.by_thread[thread];
	*cues = *cues ?: g_array_new(FALSE, FALSE, sizeof(Cue));
	g_array_append_val(*cues, ((Cue){ time_ns, id, kind }));
}

/* A thread that sleeps again and again, and is given no work, mostly loops until it is told to stop. */
static void find_beat(const Timeline *timeline, const Thread *thread, Part *part)
{
	uint32_t given = 0, sleeps = 0;
	for (const Span *span = thread->spans; span < thread->spans + thread->span_count; span++) {
		const Wait *wait = span_wait(timeline, span);
		bool is_open = span->state == SPAN_BLOCKED &&
		               (wait->purpose == PURPOSE_HAND_OFF || wait->purpose == PURPOSE_IDLE);
		given += is_open && span->cause != WAKE_TIMER;
		sleeps += span->state == SPAN_BLOCKED && span->cause == WAKE_TIMER && !span->holds_lock &&
		          wait->purpose != PURPOSE_STALL;
	}
	part->serves = given > TICKER_MOST_HAND_OFFS;
	part->ticks = thread->heartbeat && !part->serves;
	if (!part->serves && (part->ticks || sleeps >= TICKER_FEWEST_BEATS))
		part->beat_ns = (thread->end_ns - thread->start_ns) / MAX(sleeps, 1);
}

bool span_stops_loop(const Script *script, const Span *blocked)
{
	return span_wait(script->timeline, blocked)->purpose == PURPOSE_JOIN &&
	       span_duration_ns(blocked) < TICKER_BEATS_TO_STOP * script->parts[blocked->blocker].beat_ns;
}

bool span_awaits_signal(const Script *script, const Span *blocked)
{
	const Wait *wait = span_wait(script->timeline, blocked);
	return wait->state == STATE_THREAD && !wait->endless && blocked->cause == WAKE_THREAD &&
	       span_end_ns(blocked) < script->timeline->end_ns &&
	       script->timeline->threads[blocked->blocker].span_count &&
	       !(span_stops_loop(script, blocked) && script->parts[blocked->blocker].ticks);
}

bool thread_awaits_birth(const Timeline *timeline, const Thread *thread)
{
	return thread->creator && timeline->threads[thread->creator].span_count &&
	       thread->start_ns > timeline->start_ns;
}

static void add_wake_ups(Finder *finder, const Thread *thread)
{
	uint32_t *next = &finder->cues.signal_count;
	finder->cues.first_signals[thread->id] = *next;
	if (thread_awaits_birth(finder->timeline, thread))
		add_cue(finder, thread->creator, thread->start_ns, CUE_SIGNAL, (*next)++);
	for (const Span *span = thread->spans; span < thread->spans + thread->span_count; span++)
		if (span->state == SPAN_BLOCKED && span_awaits_signal(finder->script, span))
			add_cue(finder, span->blocker, span_end_ns(span), CUE_SIGNAL, (*next)++);
}

/* The last to reach a barrier does not sleep, but it needs the others as much as they need it. */
static void add_barriers(Finder *finder, const Thread *thread)
{
	for (const Span *span = thread->spans; span < thread->spans + thread->span_count; span++) {
		if (span_wait(finder->timeline, span)->mechanism != WAIT_BARRIER ||
		    !span_awaits_signal(finder->script, span))
			continue;
		uint32_t signal = finder->cues.signal_count++;
		add_cue(finder, thread->id, span->start_ns, CUE_SIGNAL, signal);
		add_cue(finder, span->blocker, span_end_ns(span), CUE_GATHER, signal);
		g_array_append_val(finder->arrival_times, span->start_ns);
		id_table_set(&finder->arrivals, signal, 0, finder->arrival_times->len);
	}
}

static bool has_barriers(const Timeline *timeline)
{
	for (WaitId id = 1; id < timeline->waits->len; id++)
		if (timeline_wait(timeline, id)->mechanism == WAIT_BARRIER)
			return true;
	return false;
}

/* The end of each thread's next join, by span. Filled on use. */
static int64_t next_join_end_ns(const Timeline *timeline, const Thread *thread, int64_t time_ns, uint32_t **joins)
{
	if (!*joins) {
		*joins = g_new(uint32_t, thread->span_count);
		for (uint32_t i = thread->span_count, next = thread->span_count; i--;)
			(*joins)[i] = next = span_wait(timeline, &thread->spans[i])->purpose == PURPOSE_JOIN ? i : next;
	}
	uint32_t join = (*joins)[thread_span_at(thread, time_ns)];
	return join < thread->span_count ? span_end_ns(&thread->spans[join]) : INT64_MAX;
}

/* To join a child that has already ended leaves no trace, so every child that ends by itself counts as joined. */
static void add_silent_joins(Finder *finder)
{
	const Timeline *timeline = finder->timeline;
	g_autofree bool *joined = g_new0(bool, timeline->thread_count);
	for (const Thread *thread = timeline->threads; thread < timeline->threads + timeline->thread_count; thread++)
		for (const Span *span = thread->spans; span < thread->spans + thread->span_count; span++)
			if (span_wait(timeline, span)->purpose == PURPOSE_JOIN &&
			    timeline->threads[span->blocker].end_ns - span_end_ns(span) <= SWEPT_ALONG_NS)
				joined[span->blocker] = true;

	g_autoptr(GPtrArray) joins = g_ptr_array_new_with_free_func(g_free);
	g_ptr_array_set_size(joins, (int)timeline->thread_count);
	for (const Thread *child = timeline->threads; child < timeline->threads + timeline->thread_count; child++) {
		const Thread *creator = &timeline->threads[child->creator];
		if (!child->span_count || !child->finishes || joined[child->id] || !creator->span_count ||
		    finder->script->parts[child->id].ticks || child->end_ns >= creator->end_ns)
			continue;
		int64_t join_ns =
			next_join_end_ns(timeline, creator, child->end_ns, (uint32_t **)&joins->pdata[creator->id]);
		if (join_ns == INT64_MAX && creator->end_ns - child->end_ns <= SWEPT_ALONG_NS)
			continue;
		uint32_t signal = finder->cues.signal_count++;
		add_cue(finder, child->id, child->end_ns, CUE_SIGNAL, signal);
		add_cue(finder, creator->id, MIN(join_ns, creator->end_ns), CUE_JOIN, signal);
		if (span_wait(timeline, &creator->spans[thread_span_at(creator, child->end_ns)])->purpose !=
		    PURPOSE_JOIN)
			add_cue(finder, creator->id, child->end_ns, CUE_MAY_JOIN, signal);
	}
}

static void add_holds(Finder *finder)
{
	const Timeline *timeline = finder->timeline;
	for (LockId id = 1; id < timeline->locks->len; id++) {
		const GArray *turns = timeline_lock(timeline, id)->turns;
		for (guint i = 0; lock_is_resource(timeline, id) && i + 1 < turns->len; i++) {
			const LockTurn *turn = &g_array_index(turns, LockTurn, i);
			if (!turn->holder || turn[1].start_ns <= MAX(turn->start_ns, timeline->start_ns))
				continue;
			add_cue(finder, turn->holder, turn->start_ns, CUE_HOLD, id);
			add_cue(finder, turn->holder, turn[1].start_ns, CUE_LET_GO, id);
		}
	}
}

/* A request may lie unread while its thread is busy with earlier ones. */
static void add_executions(Finder *finder, const Executions *executions)
{
	for (uint32_t i = 0; i < executions->finished->len; i++) {
		const Execution *execution = executions_at(executions, i);
		const Traffic *traffic = execution->traffic;
		int64_t taken_ns =
			execution->request
				? traffic_transfer(traffic, traffic_request(traffic, execution->request)->first)
					  ->time_ns
				: execution->start_ns;
		add_cue(finder, execution->thread, taken_ns, CUE_BEGIN, i);
		add_cue(finder, execution->end_thread, execution_end_ns(execution), CUE_END, i);
	}
}

static inline bool comes_before(const Cue *a, const Cue *b)
{
	return a->time_ns < b->time_ns || (a->time_ns == b->time_ns && a->kind < b->kind);
}

static const Cue *end_of_order(const Cue *cue, const Cue *end)
{
	while (cue < end && ++cue < end && !comes_before(cue, cue - 1)) {
	}
	return cue;
}

/* Each waiter has added its cues in order. Merging those runs takes a fraction of the time of a general sort. */
static void sort_cues(GArray *cues)
{
	Cue *from = (Cue *)cues->data;
	g_autofree Cue *spare = g_new(Cue, cues->len);
	for (Cue *to = spare; end_of_order(from, from + cues->len) < from + cues->len;) {
		Cue *out = to;
		for (const Cue *a = from, *end = from + cues->len; a < end;) {
			const Cue *a_end = end_of_order(a, end), *b = a_end, *b_end = end_of_order(b, end);
			while (a < a_end || b < b_end)
				*out++ = a == a_end || (b < b_end && comes_before(b, a)) ? *b++ : *a++;
			a = b_end;
		}
		Cue *merged = to;
		to = from;
		from = merged;
	}
	if (from == spare)
		memcpy(cues->data, spare, cues->len * sizeof(Cue));
}

/* A barrier's sleepers are woken one by one, but all have to be there before the first is. */
static void gather_before_waking(const Finder *finder, GArray *cues)
{
	int64_t round_ns = -1;
	for (Cue *cue = (Cue *)cues->data; cue < (Cue *)cues->data + cues->len; cue++) {
		if (cue->kind != CUE_GATHER)
			continue;
		int64_t arrival_ns =
			g_array_index(finder->arrival_times, int64_t, id_table_find(&finder->arrivals, cue->id, 0) - 1);
		cue->time_ns = round_ns = arrival_ns < round_ns ? round_ns : cue->time_ns;
	}
	sort_cues(cues);
}

Cues cues_find(Script *script)
{
	const Timeline *timeline = script->timeline;
	g_autoptr(GArray) arrival_times = g_array_new(FALSE, FALSE, sizeof(int64_t));
	Finder finder = { script,
		          timeline,
		          { g_new0(GArray *, timeline->thread_count), g_new0(uint32_t, timeline->thread_count), 0 },
		          .arrival_times = arrival_times };
	for (ThreadId id = 1; id < timeline->thread_count; id++)
		find_beat(timeline, &timeline->threads[id], &script->parts[id]);
	for (ThreadId id = 1; id < timeline->thread_count; id++)
		if (timeline->threads[id].span_count)
			add_wake_ups(&finder, &timeline->threads[id]);
	for (ThreadId id = has_barriers(timeline) ? 1 : timeline->thread_count; id < timeline->thread_count; id++)
		add_barriers(&finder, &timeline->threads[id]);
	add_silent_joins(&finder);
	add_holds(&finder);
	if (script->executions)
		add_executions(&finder, script->executions);

	for (ThreadId id = 0; id < timeline->thread_count; id++) {
		if (finder.cues.by_thread[id])
			sort_cues(finder.cues.by_thread[id]);
		if (finder.cues.by_thread[id] && arrival_times->len)
			gather_before_waking(&finder, finder.cues.by_thread[id]);
	}
	id_table_clear(&finder.arrivals);
	return finder.cues;
}

void cues_clear(Cues *cues, const Timeline *timeline)
{
	for (ThreadId id = 0; id < timeline->thread_count; id++)
		g_clear_pointer(&cues->by_thread[id], g_array_unref);
	g_free((void *)cues->by_thread);
	g_free(cues->first_signals);
}
