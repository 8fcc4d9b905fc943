/*
 * The legs of an execution in a goroutine that was not followed. Once its thread turns to another, that thread's doings
 * are a stranger's. All that is known is where and when the goroutine is seen again.
 */
#include "analysis/path/route.h"
#include "timeline/search.h"

typedef struct {
	ThreadId thread;
	int64_t at_ns;
} Place;

/* NULL if the thread is not known to run a goroutine then. */
static const Stay *stay_at(const Timeline *timeline, Place place, int64_t *end_ns)
{
	const Thread *thread = &timeline->threads[place.thread];
	uint32_t next = count_before(thread->stays, sizeof(Stay), thread->stay_count, place.at_ns + 1);
	*end_ns = next < thread->stay_count ? thread->stays[next].start_ns : INT64_MAX;
	return next && thread->stays[next - 1].has_task ? &thread->stays[next - 1] : NULL;
}

static Place beginning_of(const Execution *execution)
{
	if (!execution->request)
		return (Place){ execution->thread, execution->start_ns };
	const Transfer *read =
		traffic_transfer(execution->traffic, traffic_request(execution->traffic, execution->request)->first);
	return (Place){ read->thread, read->time_ns };
}

/* The turn came some time before it was noticed. The goroutine was there at the last switch or sample before that. */
static int64_t last_seen_ns(const Thread *thread, int64_t from_ns, int64_t noticed_ns)
{
	uint32_t next = thread_sample_from(thread, noticed_ns);
	if (next)
		from_ns = MAX(from_ns, thread->samples[next - 1].time_ns + 1);
	if (thread->span_count)
		from_ns = MAX(from_ns, thread->spans[thread_span_at(thread, noticed_ns - 1)].start_ns);
	return MIN(from_ns, noticed_ns);
}

/* Appends the legs from the execution's beginning, if `legs` is not NULL. Returns how much of them is unknown. */
static int64_t follow_stays(const Timeline *timeline, const Execution *execution, GArray *legs)
{
	int64_t end_ns = execution_end_ns(execution), unknown_ns = 0, left_ns;
	Place place = beginning_of(execution);
	for (const Stay *stay; place.at_ns < end_ns && (stay = stay_at(timeline, place, &left_ns));) {
		left_ns = left_ns < end_ns ? last_seen_ns(&timeline->threads[place.thread], place.at_ns, left_ns)
		                           : end_ns;
		int64_t back_ns = stay->next_thread ? CLAMP(stay->next_ns, left_ns, end_ns) : end_ns;
		const Leg both[] = { { place.thread, place.at_ns, left_ns, .depth = 0 },
			             { place.thread, left_ns, back_ns, WAIT_ID_UNFOLLOWED, .state = STATE_UNKNOWN } };
		if (legs)
			g_array_append_vals(legs, both, back_ns > left_ns ? 2 : 1);
		unknown_ns += back_ns - left_ns;
		place = (Place){ stay->next_thread, back_ns };
	}
	if (legs && place.at_ns < end_ns)
		g_array_append_val(legs, ((Leg){ place.thread, place.at_ns, end_ns, .depth = 0 }));
	return unknown_ns;
}

int64_t path_unfollowed_ns(const Timeline *timeline, const Execution *execution)
{
	return follow_stays(timeline, execution, NULL);
}

bool path_route_task(const Timeline *timeline, const Execution *execution, GArray *legs)
{
	int64_t left_ns;
	Place first = beginning_of(execution);
	if (!stay_at(timeline, first, &left_ns) || first.at_ns >= execution_end_ns(execution))
		return false;
	if (first.at_ns > execution->start_ns) {
		const Leg unread[] = {
			{ first.thread, execution->start_ns, first.at_ns, WAIT_ID_UNREAD, .state = STATE_THREAD },
			{ first.thread, execution->start_ns, first.at_ns, .depth = 1 },
		};
		g_array_append_vals(legs, unread, G_N_ELEMENTS(unread));
	}
	follow_stays(timeline, execution, legs);
	return true;
}
