#include "analysis/path/profile.h"

#include "analysis/path/thresholds.h"
#include "runtime/reading.h"

/* A quantity that is constant within each tick of the window. Intervals are added to it, or it is summed over them. */
typedef struct {
	int64_t origin_ns;
	unsigned shift;
	size_t count;
	double *values; /* While intervals are added: the time in each tick. */
	double *sums; /* While intervals are added: changes in how many cover whole ticks. Then: of the ticks before. */
} Ticks;

static Ticks ticks_new(const Timeline *timeline)
{
	Ticks ticks = { .origin_ns = timeline->start_ns };
	while (timeline_duration_ns(timeline) >> ticks.shift >= PROFILE_TICKS)
		ticks.shift++;
	ticks.count = (timeline_duration_ns(timeline) >> ticks.shift) + 1;
	ticks.values = g_new0(double, ticks.count);
	ticks.sums = g_new0(double, ticks.count);
	return ticks;
}

static void ticks_clear(Ticks *ticks)
{
	g_free(ticks->values);
	g_free(ticks->sums);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Ticks, ticks_clear)

/* Adds everything from this time on. */
static inline void ticks_step(Ticks *ticks, int64_t time_ns, double sign)
{
	int64_t offset_ns = time_ns - ticks->origin_ns;
	ticks->sums[offset_ns >> ticks->shift] += sign;
	ticks->values[offset_ns >> ticks->shift] -= sign * (double)(offset_ns & ((INT64_C(1) << ticks->shift) - 1));
}

static inline void ticks_add(Ticks *ticks, int64_t from_ns, int64_t to_ns)
{
	ticks_step(ticks, from_ns, 1);
	ticks_step(ticks, to_ns, -1);
}

/* Leaves in `values` the mean number of intervals that cover each tick. */
static void ticks_average(Ticks *ticks)
{
	double covering = 0;
	for (size_t i = 0; i < ticks->count; i++) {
		covering += ticks->sums[i];
		ticks->values[i] = covering + ticks->values[i] / (double)(INT64_C(1) << ticks->shift);
	}
}

static inline double ticks_sum_until(const Ticks *ticks, int64_t time_ns)
{
	int64_t offset_ns = time_ns - ticks->origin_ns;
	size_t tick = offset_ns >> ticks->shift;
	return ticks->sums[tick] + ticks->values[tick] * (double)(offset_ns & ((INT64_C(1) << ticks->shift) - 1));
}

typedef struct {
	RunProfile *profile;
	const Timeline *timeline;
	Ticks *open; /* Where the critical path explains nothing. Later: what a thread at work earns there. */
	int64_t open_ns;
	double factor; /* How many stretches the one in hand stands for. */
} Profiler;

static void add_time(RunProfile *profile, BlameId blame, double ns)
{
	if (blame >= profile->wall_ns->len)
		g_array_set_size(profile->wall_ns, blame + 1);
	g_array_index(profile->wall_ns, double, blame) += ns;
}

static bool waits_on_purpose(const Profiler *profiler, const Segment *segment)
{
	const Blame *last = blame_get(profiler->profile->blames, segment->blame);
	last = last->rival ? blame_get(profiler->profile->blames, last->waiter) : last;
	if (last->state <= STATE_THROTTLED)
		return false;
	WaitPurpose purpose = timeline_wait(profiler->timeline, last->wait)->purpose;
	if (purpose == PURPOSE_SLEEP)
		return last->need <= PURPOSE_JOIN && profiler->timeline->threads[segment->on_path].sleeper;
	return purpose != PURPOSE_STALL && last->need != PURPOSE_STALL;
}

static void add_path_segment(const Segment *segment, void *data)
{
	Profiler *profiler = data;
	if (waits_on_purpose(profiler, segment)) {
		ticks_add(profiler->open, segment->start_ns, segment->start_ns + segment->duration_ns);
		profiler->open_ns += segment->duration_ns;
	} else {
		add_time(profiler->profile, segment->blame, (double)segment->duration_ns);
	}
}

static void add_work_segment(const Segment *segment, void *data)
{
	const Profiler *profiler = data;
	const Timeline *timeline = profiler->timeline;
	double ns = ticks_sum_until(profiler->open, segment->start_ns + segment->duration_ns) -
	            ticks_sum_until(profiler->open, segment->start_ns);
	const Thread *thread = &timeline->threads[segment->on_path];
	if (ns > 0 && (!thread->partly_selected || thread_selected_at(timeline, thread, segment->start_ns)))
		add_time(profiler->profile, segment->blame, ns * profiler->factor);
}

static bool is_at_work(const Timeline *timeline, const Thread *thread, const Span *span)
{
	if (span->state != SPAN_BLOCKED)
		return true;
	const Wait *wait = span_wait(timeline, span);
	if (wait->endless)
		return wait->purpose == PURPOSE_STALL && (thread->main || wait->mechanism != WAIT_REPLY);
	return wait->purpose == PURPOSE_STALL ||
	       (wait->mechanism == WAIT_SLEEP && wait->purpose == PURPOSE_SLEEP && !thread->sleeper);
}

/* Moves `*span` past the next stretch of work, and gives its bounds. */
static bool next_stretch(const Timeline *timeline, const Thread *thread, const Span **span, int64_t bounds_ns[2])
{
	const Span *end = thread->spans + thread->span_count;
	while (*span < end && !is_at_work(timeline, thread, *span))
		++*span;
	if (*span >= end)
		return false;
	bounds_ns[0] = (*span)->start_ns;
	/* A stall ends a stretch, so that a thread that never rests still has short ones. */
	while (++*span < end && (*span)[-1].state != SPAN_BLOCKED && is_at_work(timeline, thread, *span))
		;
	bounds_ns[1] = (*span)->start_ns;
	return true;
}

/* The stalls of a heartbeat or a runtime's own thread are its own affair, unless the user asked about no better. */
typedef enum {
	INVOLVED_AS_HOUSEKEEPER,
	INVOLVED_AS_HEARTBEAT,
	INVOLVED_AS_WORKER,
} Involvement;

static bool takes_part(const Thread *thread, Involvement least)
{
	Involvement involvement = !thread->heartbeat || thread->main  ? INVOLVED_AS_WORKER
	                          : runtimes_keep_house(thread->name) ? INVOLVED_AS_HOUSEKEEPER
	                                                              : INVOLVED_AS_HEARTBEAT;
	return thread->selected && involvement >= least;
}

/* Returns the thread time at work. */
static double set_earnings(Profiler *profiler, Involvement least)
{
	const Timeline *timeline = profiler->timeline;
	g_auto(Ticks) at_work = ticks_new(timeline);
	double work_ns = 0;
	for (const Thread *thread = timeline->threads; thread < timeline->threads + timeline->thread_count; thread++) {
		int64_t bounds_ns[2];
		for (const Span *span = thread->spans;
		     takes_part(thread, least) && next_stretch(timeline, thread, &span, bounds_ns);) {
			ticks_add(&at_work, bounds_ns[0], bounds_ns[1]);
			work_ns += (double)(bounds_ns[1] - bounds_ns[0]);
		}
	}
	Ticks *open = profiler->open;
	ticks_average(&at_work);
	ticks_average(open);
	double sum = 0;
	for (size_t i = 0; i < open->count; i++) {
		open->values[i] /= MAX(at_work.values[i], 1);
		open->sums[i] = sum;
		sum += open->values[i] * (double)(INT64_C(1) << open->shift);
	}
	return work_ns;
}

/* Short stretches are followed with a chance in proportion to their length, and stand for the others. */
static void share_among_workers(Profiler *profiler)
{
	const Timeline *timeline = profiler->timeline;
	const Thread *end = timeline->threads + timeline->thread_count;
	Involvement least = INVOLVED_AS_HOUSEKEEPER;
	for (const Thread *thread = timeline->threads; thread < end; thread++) {
		bool works =
			!thread->heartbeat && 100 * thread->state_ns[SPAN_RUNNING] > timeline_duration_ns(timeline);
		if (thread->span_count && takes_part(thread, INVOLVED_AS_HEARTBEAT))
			least = MAX(least, works ? INVOLVED_AS_WORKER : INVOLVED_AS_HEARTBEAT);
	}
	double quantum_ns = set_earnings(profiler, least) / PROFILE_STRETCHES, credit_ns = 0;
	for (const Thread *thread = timeline->threads; thread < end; thread++) {
		int64_t bounds_ns[2];
		for (const Span *span = thread->spans;
		     takes_part(thread, least) && next_stretch(timeline, thread, &span, bounds_ns);) {
			double ns = (double)(bounds_ns[1] - bounds_ns[0]);
			credit_ns += ns < quantum_ns ? ns : 0;
			if (!ns || (ns < quantum_ns && credit_ns < quantum_ns))
				continue;
			credit_ns -= ns < quantum_ns ? quantum_ns : 0;
			profiler->factor = MAX(quantum_ns / ns, 1);
			path_walk_thread(profiler->profile->walker, thread->id, bounds_ns[0], bounds_ns[1],
			                 add_work_segment, profiler);
		}
	}
}

static bool run_finishes(const Timeline *timeline)
{
	for (const Thread *thread = timeline->threads; thread < timeline->threads + timeline->thread_count; thread++)
		if (thread->span_count && (!thread->selected || thread->partly_selected))
			return false;
	const Thread *main = timeline_main_thread(timeline);
	return timeline->has_wakers && main && main->finishes;
}

RunProfile *run_profile_new(const Timeline *timeline)
{
	RunProfile *profile = g_new(RunProfile, 1);
	profile->walker = path_walker_new(timeline);
	profile->blames = path_blames(profile->walker);
	profile->wall_ns = g_array_new(FALSE, TRUE, sizeof(double));
	g_auto(Ticks) open = ticks_new(timeline);
	Profiler profiler = { profile, timeline, .open = &open };
	profile->follows_path = run_finishes(timeline);
	if (profile->follows_path) {
		path_walk(profile->walker, NULL, add_path_segment, &profiler);
	} else {
		ticks_add(&open, timeline->start_ns, timeline->end_ns);
		profiler.open_ns = timeline_duration_ns(timeline);
	}
	if ((double)profiler.open_ns > PROFILE_LEAST_OPEN * (double)timeline_duration_ns(timeline))
		share_among_workers(&profiler);
	return profile;
}

void run_profile_free(RunProfile *profile)
{
	path_walker_free(profile->walker);
	g_array_unref(profile->wall_ns);
	g_free(profile);
}
