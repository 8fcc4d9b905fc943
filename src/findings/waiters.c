/* Who waits while a place runs or stalls, and what that says of the program's parallelism. */
#include "base/units.h"
#include "findings/sources.h"

static void merge_waiter(GArray *waiters, IdTable *ids, Waiter waiter)
{
	uint32_t who = id_table_intern(ids, UINT32_MAX, (uintptr_t)waiter.thread, ids->count + 1);
	uint32_t id = id_table_intern(ids, who << 8 | waiter.mechanism, (uintptr_t)waiter.location->function,
	                              waiters->len + 1);
	if (id > waiters->len) {
		g_array_append_val(waiters, waiter);
		return;
	}
	Waiter *known = &g_array_index(waiters, Waiter, id - 1);
	known->waited_ns += waiter.waited_ns;
	known->threads = MAX(known->threads, waiter.threads);
}

static int compare_waiters(const void *left, const void *right)
{
	const Waiter *a = left, *b = right;
	return COMPARE(b->waited_ns, a->waited_ns) ?: strcmp(a->location->function, b->location->function);
}

/* A server that waits for its client's next request loses nothing by that. */
static bool is_held_up(const Timeline *timeline, const Waiter *waiter)
{
	bool listens =
		waiter->mechanism == WAIT_INPUT || waiter->mechanism == WAIT_POLL || waiter->mechanism == WAIT_ACCEPT;
	return !waiter->loose && !(listens && trace_object(timeline->trace, waiter->object)->kind == OBJECT_SOCKET);
}

/* Returns the place's critical time. */
static double find_waiters(const Summary *summary, Finding *finding, SpanState state)
{
	const GArray *critical = summary->bottlenecks->findings;
	GArray *waiters = finding->waiters = g_array_new(FALSE, FALSE, sizeof(Waiter));
	g_auto(IdTable) ids = { 0 };
	double critical_ns = 0;
	for (guint i = 0; i < critical->len; i++) {
		const Bottleneck *bottleneck = &g_array_index(critical, Bottleneck, i);
		bool same_thread = !finding->thread || finding->thread == bottleneck->thread;
		if (bottleneck->state != state || !same_thread ||
		    !rollup_covers(summary->timeline, finding->place, bottleneck_main_part(bottleneck)->activity.stack))
			continue;
		critical_ns += (double)(bottleneck->critical_ns - bottleneck->spinning_ns);
		for (guint j = 0; j < bottleneck->waiters->len; j++)
			if (is_held_up(summary->timeline, &g_array_index(bottleneck->waiters, Waiter, j)))
				merge_waiter(waiters, &ids, g_array_index(bottleneck->waiters, Waiter, j));
	}
	g_array_sort(waiters, compare_waiters);
	guint kept = 0;
	while (kept < MIN(waiters->len, MOST_WAITERS_NAMED) &&
	       g_array_index(waiters, Waiter, kept).waited_ns >= LEAST_WAITING * MAX(finding->ns, critical_ns))
		kept++;
	g_array_set_size(waiters, kept);
	return critical_ns;
}

static bool has_waiter(const Finding *finding, WaitMechanism mechanism)
{
	for (guint i = 0; i < finding->waiters->len; i++)
		if (g_array_index(finding->waiters, Waiter, i).mechanism == mechanism)
			return true;
	return false;
}

/* Whether threads that live side by side run the place, and one has more of it. At a barrier, any may be last. */
static bool is_uneven(const Timeline *timeline, const Finding *finding)
{
	g_autofree uint32_t *samples = g_new0(uint32_t, timeline->thread_count);
	const Thread *busiest = timeline->threads, *end = timeline->threads + timeline->thread_count;
	for (const Thread *thread = timeline->threads; thread < end; thread++) {
		for (uint32_t i = 0; i < thread->sample_count; i++)
			samples[thread->id] += rollup_covers(timeline, finding->place, thread->samples[i].stack);
		busiest = samples[thread->id] > samples[busiest->id] ? thread : busiest;
	}
	double sharers = 0, sum = 0;
	for (const Thread *thread = timeline->threads; thread < end; thread++) {
		bool shares = samples[thread->id] >= FEWEST_SAMPLES && thread->start_ns < busiest->end_ns &&
		              thread->end_ns > busiest->start_ns;
		sharers += shares;
		sum += shares ? samples[thread->id] : 0;
	}
	return sharers > 1 &&
	       (has_waiter(finding, WAIT_BARRIER) || samples[busiest->id] >= UNEVEN_FACTOR * sum / sharers);
}

static Shape shape_of(const Summary *summary, const Finding *finding)
{
	const Timeline *timeline = summary->timeline;
	double alone_ns = finding->cpu.alone_ns, window_ns = (double)timeline_duration_ns(timeline);
	bool mostly = alone_ns >= SERIAL_OF_ITSELF * finding->ns || alone_ns >= SERIAL_OF_WINDOW * window_ns;
	/* In a program that never runs in parallel, running alone is no news. Nor is a little of it. */
	bool is_news = (finding->waiters->len || summary->bottlenecks->parallelism.usual > 1) &&
	               alone_ns >= MAJOR_COST * window_ns;
	if (!mostly || !is_news)
		return SHAPE_NONE;
	if (is_uneven(timeline, finding))
		return SHAPE_UNEVEN;
	for (guint i = 0; i < finding->waiters->len; i++) {
		const Waiter *waiter = &g_array_index(finding->waiters, Waiter, i);
		if (waiter->mechanism == WAIT_OUTPUT ||
		    trace_object(timeline->trace, waiter->object)->kind == OBJECT_PIPE)
			return SHAPE_SLOW_STAGE;
	}
	return SHAPE_SERIAL;
}

void finding_explain_waiters(const Summary *summary, Finding *finding)
{
	bool runs = finding->kind == FINDING_HOT;
	double critical_ns = find_waiters(summary, finding, runs ? SPAN_RUNNING : SPAN_BLOCKED);
	if (!runs || !summary->timeline->has_schedule)
		return;
	finding->cpu.alone_ns = MIN(critical_ns, finding->ns);
	finding->cpu.shape = shape_of(summary, finding);
	if (finding->cpu.shape)
		finding->kind = FINDING_BOTTLENECK;
	else
		g_array_set_size(finding->waiters, 0);
}
