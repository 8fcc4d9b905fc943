/* Counts threads at evenly spaced ticks. That takes one pass over each thread, and no merging. */
#include "analysis/bottlenecks/parallelism.h"

#include "analysis/bottlenecks/thresholds.h"

enum {
	MAX_TICKS = 1 << 17,
	MAX_POINTS = 1 << 10,
};

typedef struct {
	int32_t threads[SPAN_STATE_COUNT];
} Tick;

static size_t ticks_before(int64_t offset_ns, unsigned shift)
{
	return (offset_ns + (INT64_C(1) << shift) - 1) >> shift;
}

/* Leaves in each tick the change since the one before. */
static void add_thread(Tick *ticks, unsigned shift, int64_t origin_ns, const Thread *thread)
{
	size_t from = ticks_before(thread->start_ns - origin_ns, shift);
	for (const Span *span = thread->spans; span < thread->spans + thread->span_count; span++) {
		size_t to = ticks_before(span_end_ns(span) - origin_ns, shift);
		if (to == from)
			continue;
		ticks[from].threads[span->state]++;
		ticks[to].threads[span->state]--;
		from = to;
	}
}

static uint32_t usual_activity(const Tick *ticks, size_t tick_count, uint32_t thread_count)
{
	g_autofree uint32_t *histogram = g_new0(uint32_t, thread_count + 1);
	for (size_t i = 0; i < tick_count; i++)
		histogram[ticks[i].threads[SPAN_RUNNING] + ticks[i].threads[SPAN_RUNNABLE]]++;
	uint32_t active = 0;
	for (size_t covered = histogram[0]; 100 * covered < USUAL_PERCENTILE * tick_count;)
		covered += histogram[++active];
	return active;
}

static GArray *average_ticks(const Tick *ticks, size_t tick_count, size_t per_point)
{
	GArray *curve = g_array_new(FALSE, FALSE, sizeof(ParallelismPoint));
	for (size_t first = 0; first < tick_count; first += per_point) {
		size_t count = MIN(per_point, tick_count - first);
		double running = 0, runnable = 0;
		for (size_t i = first; i < first + count; i++) {
			running += ticks[i].threads[SPAN_RUNNING];
			runnable += ticks[i].threads[SPAN_RUNNABLE];
		}
		g_array_append_vals(curve, &(ParallelismPoint){ running / count, runnable / count }, 1);
	}
	return curve;
}

Parallelism parallelism_measure(const Timeline *timeline)
{
	int64_t duration_ns = timeline_duration_ns(timeline);
	unsigned shift = 0;
	while (ticks_before(duration_ns, shift) > MAX_TICKS)
		shift++;
	size_t tick_count = ticks_before(duration_ns, shift);
	g_autofree Tick *ticks = g_new0(Tick, tick_count + 1);

	Parallelism parallelism = { 0 };
	for (ThreadId id = 1; id < timeline->thread_count; id++) {
		const Thread *thread = &timeline->threads[id];
		if (!thread->span_count || thread->heartbeat)
			continue;
		add_thread(ticks, shift, timeline->start_ns, thread);
		parallelism.mean_running += (double)thread->state_ns[SPAN_RUNNING] / (double)MAX(duration_ns, 1);
		parallelism.mean_runnable += (double)thread->state_ns[SPAN_RUNNABLE] / (double)MAX(duration_ns, 1);
	}
	for (size_t i = 1; i < tick_count; i++)
		for (SpanState state = 0; state < SPAN_STATE_COUNT; state++)
			ticks[i].threads[state] += ticks[i - 1].threads[state];

	size_t per_point = MAX((tick_count + MAX_POINTS - 1) / MAX_POINTS, 1);
	parallelism.usual = usual_activity(ticks, tick_count, timeline->thread_count);
	parallelism.step_ns = (int64_t)per_point << shift;
	parallelism.curve = average_ticks(ticks, tick_count, per_point);
	return parallelism;
}
