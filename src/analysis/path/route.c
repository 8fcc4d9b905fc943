#include "analysis/path/route.h"

#include "timeline/waits.h"

#include <sys/syscall.h>

static void add_leg(GArray *legs, ThreadId thread, int64_t start_ns, int64_t end_ns)
{
	g_array_append_val(legs, ((Leg){ thread, start_ns, end_ns }));
}

static bool is_asleep_for_good(const Timeline *timeline, const Thread *thread)
{
	const Span *last = &thread->spans[thread->span_count - 1];
	return last->state == SPAN_BLOCKED && last->cause == WAKE_NEVER &&
	       span_duration_ns(last) > timeline_duration_ns(timeline) / 2;
}

/*
 * A run is over when its first thread is done; the threads that die with it do not count. If that thread leaves early,
 * the last to end takes over. If it only sleeps, as in a server that we attached to, the busiest stands in.
 */
static void route_run(const Timeline *timeline, GArray *legs)
{
	const Thread *first = NULL, *last = NULL, *busiest = NULL;
	for (const Thread *thread = timeline->threads; thread < timeline->threads + timeline->thread_count; thread++) {
		if (!thread->selected)
			continue;
		if (!first || (first->creator && thread->start_ns < first->start_ns))
			first = thread;
		bool is_busier = last && thread->state_ns[SPAN_RUNNING] > last->state_ns[SPAN_RUNNING];
		if (!last || thread->end_ns > last->end_ns || (thread->end_ns == last->end_ns && is_busier))
			last = thread;
		if (!busiest || thread->state_ns[SPAN_RUNNING] > busiest->state_ns[SPAN_RUNNING])
			busiest = thread;
	}
	if (!first) {
		add_leg(legs, 0, timeline->start_ns, timeline->end_ns);
		return;
	}
	if (is_asleep_for_good(timeline, first) || !timeline->has_wakers)
		first = busiest;
	if (last->end_ns - first->end_ns > timeline_duration_ns(timeline) / 10 && timeline->has_wakers)
		first = last;
	add_leg(legs, first->id, timeline->start_ns, first->end_ns);
	add_leg(legs, last->id, first->end_ns, timeline->end_ns);
}

/* The thread's last wait in the interval that another ended, unless it was for a lock, which hands on no work. */
static const Span *find_handover(const Timeline *timeline, const Thread *thread, int64_t from_ns, int64_t to_ns)
{
	for (uint32_t i = thread_span_at(thread, to_ns); i-- && thread->spans[i + 1].start_ns >= from_ns;) {
		const Span *span = &thread->spans[i];
		if (span->state != SPAN_BLOCKED || wait_target(timeline, span) != WAIT_FOR_THREAD)
			continue;
		if (!wait_is_for_lock(wait_mechanism(timeline, span->stack, span->syscall)))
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
		ThreadId giver = wait ? wait->waker : thread->creator;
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

static void note_deed(const Timeline *timeline, Deeds *deeds, ThreadId id, int64_t time_ns)
{
	const Thread *thread = &timeline->threads[id];
	if (!thread->span_count)
		return;
	/* A deed at the very moment of leaving the CPU belongs to the running before it. */
	uint32_t index = thread_span_at(thread, time_ns);
	while (index && thread->spans[index].state != SPAN_RUNNING && thread->spans[index].start_ns == time_ns)
		index--;
	id_table_set(&deeds->spans, id, index, 1);
}

static bool has_deed(const Timeline *timeline, Deeds *deeds, const Thread *doer, const Span *during)
{
	for (ThreadId id = 1; !deeds->ready && id < timeline->thread_count; id++) {
		const Thread *thread = &timeline->threads[id];
		note_deed(timeline, deeds, thread->creator, thread->start_ns);
		for (const Span *span = thread->spans; span < thread->spans + thread->span_count; span++)
			if (span->state == SPAN_BLOCKED && span->cause == WAKE_THREAD &&
			    timeline->threads[span->waker].pid != thread->pid)
				note_deed(timeline, deeds, span->waker, span_end_ns(span));
	}
	deeds->ready = true;
	return id_table_find(&deeds->spans, doer->id, during - doer->spans) != 0;
}

static bool is_reaping(const Timeline *timeline, const Span *span)
{
	return (span->syscall == SYSCALL_ID(SYS_wait4) || span->syscall == SYSCALL_ID(SYS_waitid)) &&
	       wait_target(timeline, span) == WAIT_FOR_THREAD;
}

/* Whether wake-ups lead from `source` to the thread, through a few others but not through their parent. */
static bool is_fed_by(const Timeline *timeline, ThreadId id, ThreadId source, const Thread *parent)
{
	enum {
		MAX_STAGES = 16
	};
	ThreadId stages[MAX_STAGES] = { id };
	for (unsigned done = 0, count = 1; done < count; done++) {
		const Thread *thread = &timeline->threads[stages[done]];
		for (const Span *span = thread->spans; span < thread->spans + thread->span_count; span++) {
			if (span->state != SPAN_BLOCKED || span->cause != WAKE_THREAD || span->waker == parent->id)
				continue;
			if (span->waker == source)
				return true;
			unsigned known = 0;
			while (known < count && stages[known] != span->waker)
				known++;
			if (known == count && count < MAX_STAGES)
				stages[count++] = span->waker;
		}
	}
	return false;
}

/*
 * A signal to a busy child wakes nobody, so a child that ends soon after another may have been killed by the parent.
 * It counts only if the two worked together, as the stages of a pipeline do.
 */
static bool ended_by_itself(const Timeline *timeline, const Thread *parent, const Span *wait, const Span *next)
{
	enum {
		SOON_DIVISOR = 10
	};
	return span_duration_ns(next) >= span_duration_ns(wait) / SOON_DIVISOR ||
	       is_fed_by(timeline, next->waker, wait->waker, parent) ||
	       is_fed_by(timeline, wait->waker, next->waker, parent);
}

const Span *path_last_reaping(const Timeline *timeline, Deeds *deeds, const Thread *thread, const Span *wait,
                              int64_t until_ns)
{
	if (!is_reaping(timeline, wait))
		return wait;
	const Span *end = thread->spans + thread->span_count;
	int64_t first_reaped_ns = span_end_ns(wait);
	for (const Span *next = wait + 1; next < end && span_end_ns(next) <= until_ns; next++) {
		if (next->state != SPAN_BLOCKED) {
			if (has_deed(timeline, deeds, thread, next))
				break;
			continue;
		}
		if (!is_reaping(timeline, next) || timeline->threads[next->waker].start_ns > first_reaped_ns ||
		    !ended_by_itself(timeline, thread, wait, next))
			break;
		wait = next;
	}
	return wait;
}
