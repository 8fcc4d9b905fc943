/*
 * A short stretch of running or waiting gets a stack with a chance proportional to its length. One that did stands
 * for more time than its own, and donates the surplus to stretches of its class that got none. Totals per stack are
 * then unbiased. A class is a thread's waits in one syscall and on one futex, or its running between two given
 * syscalls.
 */
#include "timeline/estimate.h"

/* A stretch this many times longer than the sampling interval cannot have been skipped: its stack was lost. */
enum {
	LOST_FACTOR = 4
};

typedef struct {
	StackId stack;
	int64_t surplus_ns;
} Donor;

typedef struct {
	GArray *donors;
	int64_t surplus_ns;
	int64_t needed_ns;
	int64_t longest_weight_ns;
	StackId last_seen;

	/* Progress in handing out the surplus. */
	guint next_donor;
	int64_t given_ns;
	int64_t spent_surplus_ns;
} Class;

typedef struct {
	const Timeline *timeline;
	Thread *thread;
	IdTable class_ids;
	IdTable seen_futexes;
	StackId last_futex_stack;
	GArray *classes;
	IdSlot recent[2]; /* The classes of the last wait and the last running span, which mostly recur. */
} Estimator;

/* A running span, or a wait: a blocked span, a runnable one, or the two together. */
typedef struct {
	Span *first;
	Span *last;
	int64_t length_ns;
	Class *class;
} Stretch;

static uint32_t wait_key(const Span *span)
{
	return span->syscall * 2 + !!(span->flags & SPAN_PREEMPTED) + 1;
}

/* Before classification, a span's `wait` is its object. */
static ObjectId futex_of(const Estimator *estimator, const Span *span)
{
	bool on_futex = span->state == SPAN_BLOCKED &&
	                trace_object(estimator->timeline->trace, span->wait)->kind == OBJECT_FUTEX;
	return on_futex ? span->wait : 0;
}

static void note_seen_futexes(Estimator *estimator)
{
	const Thread *thread = estimator->thread;
	for (const Span *span = thread->spans; span < thread->spans + thread->span_count; span++) {
		if (span->stack && futex_of(estimator, span)) {
			id_table_set(&estimator->seen_futexes, span->wait, 0, 1);
			estimator->last_futex_stack = estimator->last_futex_stack ?: span->stack;
		}
	}
}

static Stretch stretch_at(Estimator *estimator, Span *first)
{
	const Span *spans = estimator->thread->spans, *end = spans + estimator->thread->span_count;
	bool has_next = first + 1 < end;
	Stretch stretch = { .first = first, .last = first };
	if (first->state == SPAN_BLOCKED && has_next && first[1].state == SPAN_RUNNABLE)
		stretch.last++;
	stretch.length_ns = span_end_ns(stretch.last) - first->start_ns;

	uint32_t own = first->state == SPAN_RUNNING ? 0 : wait_key(first);
	ObjectId futex = futex_of(estimator, first);
	uint64_t neighbours = futex && id_table_find(&estimator->seen_futexes, futex, 0) ? futex : 0;
	if (!own)
		neighbours = (uint64_t)(first > spans ? wait_key(first - 1) : 0) << 32 |
		             (has_next ? wait_key(first + 1) : 0);
	IdSlot *recent = &estimator->recent[!own];
	if (!recent->id || recent->narrow != own || recent->wide != neighbours)
		*recent = (IdSlot){ neighbours, own,
			            id_table_intern(&estimator->class_ids, own, neighbours,
			                            estimator->classes->len + 1) };
	uint32_t id = recent->id;
	if (id > estimator->classes->len)
		g_array_set_size(estimator->classes, id);
	stretch.class = &g_array_index(estimator->classes, Class, id - 1);
	return stretch;
}

static void add_donor(const Stretch *stretch, int64_t weight_ns)
{
	Class *class = stretch->class;
	Donor donor = { stretch->first->stack, weight_ns - stretch->length_ns };
	class->longest_weight_ns = MAX(class->longest_weight_ns, weight_ns);
	if (donor.surplus_ns <= 0)
		return;
	if (!class->donors)
		class->donors = g_array_new(FALSE, FALSE, sizeof(Donor));
	g_array_append_val(class->donors, donor);
	class->surplus_ns += donor.surplus_ns;
}

static void find_donors(Estimator *estimator, const IdTable *weighted_waits)
{
	Thread *thread = estimator->thread;
	uint32_t sample = 0;
	for (Span *span = thread->spans; span < thread->spans + thread->span_count; span++) {
		int64_t weight_ns = 0;
		if (span->state == SPAN_RUNNING) {
			while (sample < thread->sample_count && thread->samples[sample].time_ns < span->start_ns)
				sample++;
			if (sample < thread->sample_count && thread->samples[sample].time_ns < span_end_ns(span)) {
				span->flags |= SPAN_SAMPLED;
				span->stack = thread->samples[sample].stack;
				weight_ns = thread->samples[sample].weight_ns;
			}
		} else if (span->stack) {
			weight_ns = id_table_find(weighted_waits, span - thread->spans, 0);
		}

		Stretch stretch = stretch_at(estimator, span);
		if (!span->stack)
			stretch.class->needed_ns += stretch.length_ns;
		else if (!stretch.class->last_seen)
			stretch.class->last_seen = span->stack;
		if (weight_ns)
			add_donor(&stretch, weight_ns);
		span = stretch.last;
	}
}

/* Lays the donors' surplus beside the needy stretches, both in order of time, and takes the one at the middle. */
static StackId draw_from_donors(Class *class, int64_t length_ns)
{
	double middle = ((double)class->given_ns + (double)length_ns / 2) / (double)MAX(class->needed_ns, 1);
	class->given_ns += length_ns;
	const Donor *donor = &g_array_index(class->donors, Donor, class->next_donor);
	for (; class->next_donor + 1 < class->donors->len; class->next_donor++, donor++) {
		if ((double)(class->spent_surplus_ns + donor->surplus_ns) > middle * (double)class->surplus_ns)
			break;
		class->spent_surplus_ns += donor->surplus_ns;
	}
	return donor->stack;
}

/* With no sample to go by, all that is known is the calls that stayed open from the wait before to the one after. */
static StackId stack_between_waits(const Estimator *estimator, const Span *span)
{
	const Thread *thread = estimator->thread;
	const Trace *trace = estimator->timeline->trace;
	StackId before = span > thread->spans ? span[-1].stack : STACK_NONE;
	StackId after = span + 1 < thread->spans + thread->span_count ? span[1].stack : STACK_NONE;
	if (before >= STACK_FIRST_FREE && after >= STACK_FIRST_FREE && stack_common_part(trace, before, after))
		return stack_common_part(trace, before, after);
	if (before == STACK_STARTING || !before)
		return STACK_STARTING;
	if (thread->exited && span + 1 == thread->spans + thread->span_count)
		return STACK_EXITING;
	return trace_stack(trace, after ? after : before)->root;
}

static StackId estimate(const Estimator *estimator, const Stretch *stretch)
{
	const Timeline *timeline = estimator->timeline;
	Class *class = stretch->class;
	bool running = stretch->first->state == SPAN_RUNNING;
	int64_t interval_ns = MAX(class->longest_weight_ns, timeline->sample_period_ns);
	StackId drawn = class->donors ? draw_from_donors(class, stretch->length_ns) : STACK_NONE;
	if (!timeline->has_stacks || stretch->length_ns > LOST_FACTOR * interval_ns)
		return STACK_MISSING;
	if (drawn)
		return drawn;
	StackId nearby = running ? stack_between_waits(estimator, stretch->first) : class->last_seen;
	nearby = !nearby && futex_of(estimator, stretch->first) ? estimator->last_futex_stack : nearby;
	return nearby ? nearby : STACK_MISSING;
}

static void fill_stretches(Estimator *estimator, bool running)
{
	Thread *thread = estimator->thread;
	for (Span *span = thread->spans; span < thread->spans + thread->span_count; span++) {
		if ((span->state == SPAN_RUNNING) != running || (running && span->stack))
			continue;
		Stretch stretch = stretch_at(estimator, span);
		if (span->stack) {
			stretch.class->last_seen = span->stack;
			estimator->last_futex_stack =
				futex_of(estimator, span) ? span->stack : estimator->last_futex_stack;
		} else {
			span->stack = stretch.last->stack = estimate(estimator, &stretch);
			span->flags |= SPAN_ESTIMATED;
			stretch.last->flags |= SPAN_ESTIMATED;
		}
		span = stretch.last;
	}
}

static void clear_class(void *class)
{
	g_clear_pointer(&((Class *)class)->donors, g_array_unref);
}

void estimate_stacks(const Timeline *timeline, Thread *thread, const IdTable *weighted_waits)
{
	if (!thread->span_count)
		return;
	Estimator estimator = { timeline, thread, .classes = g_array_new(FALSE, TRUE, sizeof(Class)) };
	g_array_set_clear_func(estimator.classes, clear_class);
	if (timeline->has_objects)
		note_seen_futexes(&estimator);
	find_donors(&estimator, weighted_waits);
	/* Waits go first, because running spans fall back on them. */
	fill_stretches(&estimator, false);
	fill_stretches(&estimator, true);
	g_array_unref(estimator.classes);
	id_table_clear(&estimator.class_ids);
	id_table_clear(&estimator.seen_futexes);
}
