/* A thread's path is the sum of its parts. So where executions overlap, each aligned block of time is walked once. */
#include "analysis/path/totals.h"

#include "analysis/path/route.h"
#include "analysis/path/thresholds.h"

typedef struct {
	ExecutionTimes times;
	bool starts_off_cpu, ends_off_cpu;
} Total;

struct PathTotals {
	const Timeline *timeline;
	PathWalker *walker;
	GArray *legs;
	int64_t block_ns;         /* The least. A power of two. */
	int64_t *walked_until_ns; /* By ThreadId. */
	IdTable block_ids;        /* By thread, and by twice the block's middle. */
	GArray *blocks;           /* Total */
};

PathTotals *path_totals_new(const Timeline *timeline)
{
	double spans = 1;
	for (ThreadId id = 1; id < timeline->thread_count; id++)
		spans += timeline->threads[id].span_count;
	double block_ns = (double)timeline_duration_ns(timeline) * MIN(SPANS_IN_BLOCK / spans, 1);
	PathTotals *totals = g_new(PathTotals, 1);
	*totals = (PathTotals){ timeline,
		                path_walker_new(timeline),
		                g_array_new(FALSE, FALSE, sizeof(Leg)),
		                INT64_C(1) << g_bit_storage((gulong)block_ns),
		                g_new0(int64_t, timeline->thread_count),
		                .blocks = g_array_new(FALSE, FALSE, sizeof(Total)) };
	path_walker_skip_stacks(totals->walker);
	return totals;
}

void path_totals_free(PathTotals *totals)
{
	path_walker_free(totals->walker);
	g_array_unref(totals->legs);
	g_array_unref(totals->blocks);
	id_table_clear(&totals->block_ids);
	g_free(totals->walked_until_ns);
	g_free(totals);
}

static void add_segment(const Segment *segment, void *data)
{
	Total *total = data;
	SpanState own = segment->blame || segment->state > STATE_THROTTLED ? SPAN_BLOCKED
	                : segment->state == STATE_RUNNING                  ? SPAN_RUNNING
	                                                                   : SPAN_RUNNABLE;
	bool is_off_cpu = own != SPAN_RUNNING;
	total->starts_off_cpu |= is_off_cpu && !total->times.duration_ns;
	total->times.switches += is_off_cpu && !total->ends_off_cpu;
	total->ends_off_cpu = is_off_cpu;
	total->times.duration_ns += segment->duration_ns;
	total->times.own_ns[own] += segment->duration_ns;
	total->times.path_ns[segment->state] += segment->duration_ns;
}

static void add_total(Total *total, const Total *later)
{
	total->times.switches += later->times.switches - (total->ends_off_cpu && later->starts_off_cpu);
	total->ends_off_cpu = later->ends_off_cpu;
	total->times.duration_ns += later->times.duration_ns;
	for (int state = 0; state < SPAN_STATE_COUNT; state++)
		total->times.own_ns[state] += later->times.own_ns[state];
	for (int state = 0; state < LEAF_STATE_COUNT; state++)
		total->times.path_ns[state] += later->times.path_ns[state];
}

static const Total *block_at(PathTotals *totals, ThreadId thread, int64_t start_ns, int64_t length_ns)
{
	uint32_t id = id_table_intern(&totals->block_ids, thread, 2 * start_ns + length_ns, totals->blocks->len + 1);
	if (id > totals->blocks->len) {
		Total block = { 0 };
		path_walk_thread(totals->walker, thread, start_ns, start_ns + length_ns, add_segment, &block);
		g_array_append_val(totals->blocks, block);
	}
	return &g_array_index(totals->blocks, Total, id - 1);
}

static void add_leg(PathTotals *totals, const Leg *leg, Total *total)
{
	int64_t least_ns = totals->block_ns, at_ns = leg->start_ns, *walked_ns = &totals->walked_until_ns[leg->thread];
	if (MIN(*walked_ns, leg->end_ns) - at_ns > 2 * least_ns) {
		at_ns = (at_ns / least_ns + 1) * least_ns;
		path_walk_thread(totals->walker, leg->thread, leg->start_ns, at_ns, add_segment, total);
		for (int64_t length_ns; leg->end_ns - at_ns >= least_ns; at_ns += length_ns) {
			length_ns = MIN(at_ns & -at_ns, INT64_C(1) << (g_bit_storage(leg->end_ns - at_ns) - 1));
			add_total(total, block_at(totals, leg->thread, at_ns, length_ns));
		}
	}
	path_walk_thread(totals->walker, leg->thread, at_ns, leg->end_ns, add_segment, total);
	*walked_ns = MAX(*walked_ns, leg->end_ns);
}

ExecutionTimes path_totals_of(PathTotals *totals, const Execution *execution)
{
	Total total = { 0 };
	path_route(totals->timeline, execution, totals->legs);
	for (guint i = 0; i < totals->legs->len; i++) {
		const Leg *leg = &g_array_index(totals->legs, Leg, i);
		if (!leg->wait && !leg->depth) {
			add_leg(totals, leg, &total);
			continue;
		}
		/* The request waits, whatever the threads do. */
		Total part = { .ends_off_cpu = total.ends_off_cpu };
		if (!leg->wait)
			add_leg(totals, leg, &part);
		else if (leg->state != STATE_THREAD)
			part.times.duration_ns = part.times.path_ns[leg->state] = leg->end_ns - leg->start_ns;
		ExecutionTimes waited = { part.times.duration_ns, .own_ns[SPAN_BLOCKED] = part.times.duration_ns };
		memcpy(waited.path_ns, part.times.path_ns, sizeof waited.path_ns);
		add_total(&total, &(Total){ waited, .ends_off_cpu = total.ends_off_cpu });
	}
	return total.times;
}
