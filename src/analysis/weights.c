#include "analysis/weights.h"

#include "analysis/bottlenecks/bottlenecks.h"
#include "base/units.h"
#include "timeline/slices.h"

#include <math.h>

typedef struct {
	const Timeline *timeline;
	GArray *weights;
	IdTable ids;
	double rounding_ns; /* Carried from share to share, so that the total stays exact. */
} Collector;

static void add_weight(Collector *collector, ThreadId thread, const Slice *slice, int64_t ns)
{
	GArray *weights = collector->weights;
	SpanState state = slice->span->state;
	uint32_t id = id_table_intern(&collector->ids, thread,
	                              (uint64_t)slice->stack << 32 | (slice->name << 2 | state), weights->len + 1);
	if (id > weights->len)
		g_array_append_vals(weights, &(StackWeight){ thread, slice->name, slice->stack, state, 0 }, 1);
	g_array_index(weights, StackWeight, id - 1).ns += ns;
}

static void add_charge(const Charge *charge, void *data)
{
	Collector *collector = data;
	if (!slice_selected(collector->timeline, charge->thread, charge->slice) || charge->idle)
		return;
	collector->rounding_ns += charge->share_ns;
	int64_t ns = llround(collector->rounding_ns);
	if (ns <= 0)
		return;
	collector->rounding_ns -= (double)ns;
	add_weight(collector, charge->thread->id, charge->slice, ns);
}

static void add_thread(Collector *collector, const Thread *thread, Weight weight)
{
	Slices slices = slices_of(thread, thread->start_ns, thread->end_ns);
	for (Slice slice; slices_next(&slices, &slice);)
		if (slice_selected(collector->timeline, thread, &slice) &&
		    (weight == WEIGHT_WALL || (slice.span->state == SPAN_RUNNING) == (weight == WEIGHT_CPU)))
			add_weight(collector, thread->id, &slice, slice.end_ns - slice.start_ns);
	id_table_clear(&collector->ids);
}

static int compare_weights(const void *left, const void *right)
{
	const StackWeight *a = left, *b = right;
	return COMPARE(a->thread, b->thread) ?: COMPARE(a->name, b->name) ?: COMPARE(a->stack, b->stack) ?: COMPARE(a->state, b->state);
}

GArray *weights_collect(const Timeline *timeline, Weight weight)
{
	Collector collector = { timeline, .weights = g_array_new(FALSE, FALSE, sizeof(StackWeight)) };
	if (weight == WEIGHT_CRITICALITY) {
		criticality_sweep(timeline, 0, &(SweepVisitor){ .charge = add_charge, .data = &collector });
		id_table_clear(&collector.ids);
	} else {
		for (ThreadId id = 1; id < timeline->thread_count; id++)
			if (timeline->threads[id].selected)
				add_thread(&collector, &timeline->threads[id], weight);
	}
	g_array_sort(collector.weights, compare_weights);
	return collector.weights;
}

ContextId weight_context(const Timeline *timeline, ContextId parent, const StackWeight *weight)
{
	ContextId context = context_append_stack(timeline->contexts, parent, timeline->trace, weight->stack);
	return weight->state == SPAN_RUNNABLE ? context_append_label(timeline->contexts, context, "[runnable]")
	                                      : context;
}

const char *weight_name(Weight weight)
{
	static const char *const names[] = { "wall", "cpu", "wait", "criticality" };
	return names[weight];
}
