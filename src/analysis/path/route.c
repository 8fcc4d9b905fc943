#include "analysis/path/route.h"

#include "runtime/reading.h"
#include "timeline/stack_traits.h"
#include "timeline/waits.h"

static void add_leg(GArray *legs, ThreadId thread, int64_t start_ns, int64_t end_ns)
{
	g_array_append_val(legs, ((Leg){ .thread = thread, .start_ns = start_ns, .end_ns = end_ns }));
}

static bool is_asleep_for_good(const Timeline *timeline, const Thread *thread)
{
	const Span *last = &thread->spans[thread->span_count - 1];
	return span_wait(timeline, last)->endless && span_duration_ns(last) > timeline_duration_ns(timeline) / 2;
}

/* A launcher's first thread starts another to run the program, and waits for it with no code of the user's. */
static const Span *find_launch(const Timeline *timeline, const Thread *first)
{
	const Span *wait = &first->spans[thread_span_at(first, (first->start_ns + first->end_ns) / 2)];
	bool joins = span_wait(timeline, wait)->mechanism == WAIT_JOIN && span_state(timeline, wait) == STATE_THREAD;
	return joins && wait->stack >= STACK_FIRST_FREE && stack_is_whole(timeline->trace, wait->stack) &&
	                       !stack_traits(timeline, wait->stack)->has_own_code &&
	                       timeline->threads[wait->blocker].start_ns <= wait->start_ns
	               ? wait
	               : NULL;
}

/*
 * A run is over when its first thread is done; the threads that die with it do not count. If that thread leaves early,
 * the last to end takes over. If it only sleeps, as in a server that we attached to, the busiest stands in.
 */
static void route_run(const Timeline *timeline, GArray *legs)
{
	const Thread *first = NULL, *last = NULL, *busiest = NULL;
	bool all_selected = true;
	for (const Thread *thread = timeline->threads; thread < timeline->threads + timeline->thread_count; thread++) {
		all_selected &= thread->selected || !thread->span_count;
		if (!thread->selected)
			continue;
		if (!first || (first->creator && thread->start_ns < first->start_ns) ||
		    (thread->main && thread->carried))
			first = thread;
		bool is_busier = last && thread->state_ns[SPAN_RUNNING] > last->state_ns[SPAN_RUNNING];
		if (!last || thread->end_ns > last->end_ns || (thread->end_ns == last->end_ns && is_busier))
			last = thread;
		if (!busiest || (thread->state_ns[SPAN_RUNNING] > busiest->state_ns[SPAN_RUNNING] &&
		                 !runtimes_keep_house(thread->name)))
			busiest = thread;
	}
	if (!first) {
		add_leg(legs, 0, timeline->start_ns, timeline->end_ns);
		return;
	}
	int64_t start_ns = all_selected ? timeline->start_ns : first->start_ns;
	int64_t end_ns = all_selected ? timeline->end_ns : last->end_ns;
	if (is_asleep_for_good(timeline, first) || !timeline->has_wakers)
		first = busiest;
	if (last->end_ns - first->end_ns > timeline_duration_ns(timeline) / 10 && timeline->has_wakers &&
	    !runtimes_keep_house(last->name))
		first = last;
	const Span *launch = all_selected ? find_launch(timeline, first) : NULL;
	if (launch) {
		add_leg(legs, first->id, start_ns, launch->start_ns);
		start_ns = MIN(span_end_ns(launch), timeline->threads[launch->blocker].end_ns);
		add_leg(legs, launch->blocker, launch->start_ns, start_ns);
	}
	add_leg(legs, first->id, start_ns, first->end_ns);
	add_leg(legs, last->id, first->end_ns, end_ns);
}

/* The thread's last wait in the interval that another ended, unless it was for a lock, which hands on no work. */
static const Span *find_handover(const Timeline *timeline, const Thread *thread, int64_t from_ns, int64_t to_ns)
{
	for (uint32_t i = thread_span_at(thread, to_ns); i-- && thread->spans[i + 1].start_ns >= from_ns;) {
		const Span *span = &thread->spans[i];
		if (span_state(timeline, span) == STATE_THREAD && !span_wait(timeline, span)->lock)
			return span;
	}
	return NULL;
}

static guint find_leg(const GArray *legs, ThreadId thread)
{
	guint index = 0;
	while (index < legs->len && g_array_index(legs, Leg, index).thread != thread)
		index++;
	return index;
}

/*
 * Follows wake-ups back from the end to the thread that began the execution. Coming back to a thread shows that the
 * others in between only served it. Legs are gathered latest first.
 */
static bool trace_handovers(const Timeline *timeline, const Execution *execution, GArray *legs)
{
	enum {
		MAX_LEGS = 256
	};
	int64_t at_ns = execution_end_ns(execution);
	add_leg(legs, execution->end_thread, execution->start_ns, at_ns);
	while (legs->len < MAX_LEGS) {
		Leg *leg = &g_array_index(legs, Leg, legs->len - 1);
		if (leg->thread == execution->thread)
			return true;
		const Thread *thread = &timeline->threads[leg->thread];
		const Span *wait = find_handover(timeline, thread, execution->start_ns, at_ns);
		ThreadId giver = wait ? wait->blocker : thread->creator;
		int64_t given_ns = wait ? span_end_ns(wait) : thread->start_ns;
		if (!giver || given_ns < execution->start_ns || given_ns > at_ns)
			return false;

		guint known = find_leg(legs, giver);
		leg->start_ns = given_ns;
		if (known < legs->len) {
			g_array_set_size(legs, known + 1);
			g_array_index(legs, Leg, known).start_ns = execution->start_ns;
		} else {
			add_leg(legs, giver, execution->start_ns, given_ns);
		}
		at_ns = given_ns - 1;
	}
	return false;
}

void path_route(const Timeline *timeline, const Execution *execution, GArray *legs)
{
	legs->len = 0;
	if (!execution) {
		route_run(timeline, legs);
	} else if (execution->request) {
		path_route_request(timeline, execution, legs);
	} else if (path_route_task(timeline, execution, legs)) {
		return;
	} else if (trace_handovers(timeline, execution, legs)) {
		Leg *all = (Leg *)legs->data;
		for (guint low = 0, high = legs->len - 1; low < high; low++, high--) {
			Leg swapped = all[low];
			all[low] = all[high];
			all[high] = swapped;
		}
	} else {
		/* The last thread never went idle, so the execution was queueing behind its other work. */
		legs->len = 0;
		add_leg(legs, execution->end_thread, execution->start_ns, execution_end_ns(execution));
	}
}
