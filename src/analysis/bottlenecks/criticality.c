#include "analysis/bottlenecks/criticality.h"

#include "analysis/bottlenecks/thresholds.h"
#include "timeline/merge.h"
#include "timeline/prefetch.h"

/* What a thread would have earned by holding one precedence since the start. A thread earns the difference. */
typedef struct {
	double share_ns;
	double critical_ns;
} Earnings;

typedef struct {
	uint32_t threads;
	uint32_t by_kind[WALL_KIND_COUNT];
	Earnings earnings;
} Tier;

typedef struct {
	Earnings settled;
	WaiterCounts waiters;
	WallKind kind;
} Walker;

typedef struct {
	const Timeline *timeline;
	const SweepVisitor *visitor;
	double threshold;

	ThreadMoment *threads;
	Walker *walkers;

	Tier tiers[PRECEDENCE_COUNT];
	uint32_t occupied; /* A bit for each precedence that a thread has. */
	int64_t now_ns;
	WallTimes wall;

	int64_t moment_step_ns, moment_from_ns, moment_ns;
	uint32_t moment_phase;
} Sweep;

static inline WallKind kind_of(const Sweep *sweep, const Span *span, Precedence precedence)
{
	if (precedence_is_idle(precedence))
		return WALL_IDLE;
	if (span->state == SPAN_RUNNING)
		return precedence == PRECEDENCE_SPINNING ? WALL_SPINNING : WALL_SERIAL;
	if (span->state == SPAN_RUNNABLE)
		return span->flags & SPAN_THROTTLED ? WALL_THROTTLED : WALL_NO_CPU;
	const Wait *wait = span_wait(sweep->timeline, span);
	if (wait->state == STATE_DISK || wait->state == STATE_PAGE_FAULT)
		return WALL_DISK;
	return wait->state == STATE_TIMER && wait->purpose != PURPOSE_STALL ? WALL_SLEEP : WALL_BLOCKED;
}

static inline void join_tier(Sweep *sweep, ThreadId id)
{
	ThreadMoment *thread = &sweep->threads[id];
	Walker *walker = &sweep->walkers[id];
	if (thread->deferring)
		return;
	thread->precedence =
		precedence_of(sweep->timeline, &sweep->timeline->threads[id], &thread->slice, walker->waiters);
	if (!thread->precedence)
		return;
	Tier *tier = &sweep->tiers[thread->precedence];
	walker->kind = kind_of(sweep, thread->slice.span, thread->precedence);
	walker->settled = tier->earnings;
	tier->threads++;
	tier->by_kind[walker->kind]++;
	sweep->occupied |= 1U << thread->precedence;
}

static inline void leave_tier(Sweep *sweep, ThreadId id)
{
	ThreadMoment *thread = &sweep->threads[id];
	if (!thread->precedence)
		return;
	const Walker *walker = &sweep->walkers[id];
	Tier *tier = &sweep->tiers[thread->precedence];
	Charge charge = { &sweep->timeline->threads[id], &thread->slice,
		          tier->earnings.share_ns - walker->settled.share_ns,
		          tier->earnings.critical_ns - walker->settled.critical_ns, walker->kind == WALL_IDLE };
	if (charge.share_ns > 0)
		sweep->visitor->charge(&charge, sweep->visitor->data);
	tier->by_kind[walker->kind]--;
	if (!--tier->threads)
		sweep->occupied &= ~(1U << thread->precedence);
	thread->precedence = PRECEDENCE_NONE;
}

/* Only a blocker's own waiters are counted. No chain is followed, so lost events cannot make a loop. */
static inline void count_waiter(Sweep *sweep, const ThreadMoment *waiter, int change)
{
	if (!waiter->deferring || waiter->deferring->lock)
		return;
	ThreadId id = waiter->slice.span->blocker;
	const ThreadMoment *blocker = &sweep->threads[id];
	WaiterCounts *counts = &sweep->walkers[id].waiters;
	*(wait_is_loose(waiter->deferring) ? &counts->loosely : &counts->for_output) += change;
	if (blocker->slice.span && !blocker->deferring && blocker->precedence < PRECEDENCE_SPINNING) {
		leave_tier(sweep, id);
		join_tier(sweep, id);
	}
}

static inline void enter_slice(Sweep *sweep, ThreadId id, const Slice *slice)
{
	ThreadMoment *thread = &sweep->threads[id];
	leave_tier(sweep, id);
	count_waiter(sweep, thread, -1);
	*thread = (ThreadMoment){ .slice = *slice };
	if (!slice->span)
		return;
	const Wait *wait = span_wait(sweep->timeline, slice->span);
	thread->deferring = wait_defers_to_blocker(wait) ? wait : NULL;
	count_waiter(sweep, thread, 1);
	join_tier(sweep, id);
}

/* Each moment stands for one step. Its place in the step follows the golden ratio, so no period can hide from it. */
static void plan_moment(Sweep *sweep, int64_t from_ns)
{
	int64_t length_ns = MIN(sweep->moment_step_ns, sweep->timeline->end_ns - from_ns);
	sweep->moment_phase += 0x9e3779b9;
	sweep->moment_from_ns = from_ns;
	sweep->moment_ns = length_ns > 0 && sweep->visitor->moment
	                           ? from_ns + (int64_t)((double)length_ns * sweep->moment_phase / 0x1p32)
	                           : INT64_MAX;
}

static void visit_moment(Sweep *sweep, Precedence leading, bool critical)
{
	const uint32_t *active = sweep->tiers[PRECEDENCE_ACTIVE].by_kind;
	const uint32_t *spinning = sweep->tiers[PRECEDENCE_SPINNING].by_kind;
	Moment moment = {
		.time_ns = sweep->moment_ns,
		.weight_ns = MIN(sweep->moment_step_ns, sweep->timeline->end_ns - sweep->moment_from_ns),
		.threads = sweep->threads,
		.leading = leading,
		.critical = critical,
		.running = active[WALL_SERIAL] + spinning[WALL_SPINNING],
		.runnable = active[WALL_NO_CPU] + spinning[WALL_NO_CPU],
	};
	sweep->visitor->moment(&moment, sweep->visitor->data);
	plan_moment(sweep, sweep->moment_from_ns + sweep->moment_step_ns);
}

static inline WallKind kind_of_tier(const Tier *tier, bool critical)
{
	static const WallKind kinds[] = { WALL_SPINNING, WALL_THROTTLED, WALL_NO_CPU,
		                          WALL_DISK,     WALL_BLOCKED,   WALL_SLEEP };
	if (tier->by_kind[WALL_SERIAL])
		return critical ? WALL_SERIAL : tier->by_kind[WALL_SERIAL] > 1 ? WALL_PARALLEL : WALL_TAKING_TURNS;
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		if (tier->by_kind[kinds[i]])
			return kinds[i];
	return WALL_IDLE;
}

static inline void advance(Sweep *sweep, int64_t time_ns)
{
	int64_t elapsed_ns = time_ns - sweep->now_ns;
	if (elapsed_ns <= 0)
		return;
	Precedence leading = g_bit_storage(sweep->occupied | 1) - 1;
	Tier *tier = &sweep->tiers[leading];
	bool critical = leading == PRECEDENCE_ACTIVE ? tier->threads < sweep->threshold : !precedence_is_idle(leading);
	double share_ns = (double)elapsed_ns / MAX(tier->threads, 1);
	tier->earnings.share_ns += share_ns;
	tier->earnings.critical_ns += critical ? share_ns : 0;
	sweep->wall.ns[kind_of_tier(tier, critical)] += elapsed_ns;
	while (sweep->moment_ns < time_ns)
		visit_moment(sweep, leading, critical);
	sweep->now_ns = time_ns;
}

/* With thousands of threads, each step would otherwise wait for memory. */
PREFETCHER prefetch_for(const Sweep *sweep, const SliceEntry *entry)
{
	__builtin_prefetch(entry->slice.span);
	__builtin_prefetch(&sweep->threads[entry->thread].slice.span);
	__builtin_prefetch(&sweep->walkers[entry->thread]);
	__builtin_prefetch(&sweep->timeline->threads[entry->thread].selected);
}

static void enter_slices(const SliceEntry *entries, size_t count, void *data)
{
	enum {
		AHEAD = 12
	};
	Sweep *sweep = data;
	for (size_t i = 0; i < count; i++) {
		prefetch_for(sweep, &entries[MIN(i + AHEAD, count - 1)]);
		advance(sweep, entries[i].slice.start_ns);
		enter_slice(sweep, entries[i].thread, &entries[i].slice);
	}
}

WallTimes criticality_sweep(const Timeline *timeline, double threshold, const SweepVisitor *visitor)
{
	g_autofree ThreadMoment *threads = g_new0(ThreadMoment, timeline->thread_count);
	g_autofree Walker *walkers = g_new0(Walker, timeline->thread_count);
	Sweep sweep = { timeline, visitor, threshold, threads, walkers, .now_ns = timeline->start_ns };
	int64_t moments = CLAMP(MOMENT_BUDGET / timeline->thread_count, FEWEST_MOMENTS, MOST_MOMENTS);
	sweep.moment_step_ns = timeline_duration_ns(timeline) / moments + 1;
	plan_moment(&sweep, timeline->start_ns);

	merge_slices(timeline, enter_slices, &sweep);
	advance(&sweep, timeline->end_ns);
	return sweep.wall;
}
