/*
 * The legs of an execution in a goroutine that was not followed. Once its thread turns to another, that thread's doings
 * are a stranger's. All that is known is where and when the goroutine is seen again, and what the sockets show.
 */
#include "analysis/path/router.h"
#include "analysis/path/thresholds.h"
#include "timeline/search.h"

/* A stay, from the moment at which the route enters it. */
typedef struct {
	const Stay *stay; /* NULL if the thread is not known to run a goroutine then. */
	ThreadId thread;
	int64_t start_ns;
	int64_t end_ns; /* When the thread was noticed to have turned away. */
} Visit;

static Visit visit_at(const Timeline *timeline, ThreadId id, int64_t at_ns)
{
	const Thread *thread = &timeline->threads[id];
	uint32_t next = count_before(thread->stays, sizeof(Stay), thread->stay_count, at_ns + 1);
	return (Visit){ next && thread->stays[next - 1].has_task ? &thread->stays[next - 1] : NULL, id, at_ns,
		        next < thread->stay_count ? thread->stays[next].start_ns : INT64_MAX };
}

/* The thread's first or last transfer in the interval, or NULL. */
static const Transfer *find_transfer(const Timeline *timeline, ThreadId thread, int64_t from_ns, int64_t to_ns,
                                     bool last)
{
	const Transfer *all = (const Transfer *)timeline->transfers->data;
	uint32_t low = count_before(all, sizeof *all, timeline->transfers->len, from_ns);
	uint32_t high = count_before(all, sizeof *all, timeline->transfers->len, to_ns);
	for (uint32_t i = low; i < high; i++) {
		const Transfer *transfer = &all[last ? high - 1 - (i - low) : i];
		if (transfer->thread == thread)
			return transfer;
	}
	return NULL;
}

/* The turn came some time before it was noticed. The goroutine was there at the last sign of the thread before that. */
static int64_t last_seen_ns(const Timeline *timeline, const Visit *visit)
{
	const Thread *thread = &timeline->threads[visit->thread];
	const Transfer *transfer = find_transfer(timeline, visit->thread, visit->start_ns, visit->end_ns, true);
	int64_t seen_ns = transfer ? transfer->time_ns : visit->start_ns;
	uint32_t next = thread_sample_from(thread, visit->end_ns);
	if (next)
		seen_ns = MAX(seen_ns, thread->samples[next - 1].time_ns + 1);
	if (thread->span_count)
		seen_ns = MAX(seen_ns, thread->spans[thread_span_at(thread, visit->end_ns - 1)].start_ns);
	return MIN(seen_ns, visit->end_ns);
}

static bool is_reply_to(const Timeline *timeline, const Transfer *call, const Transfer *reply)
{
	return call && reply && call->socket == reply->socket && !reply->is_write && call->time_ns < reply->ready_ns &&
	       trace_object(timeline->trace, reply->socket)->flags & OBJECT_CONNECTED;
}

/*
 * The reply that the goroutine awaited between two visits, or NULL. Either it used one connection last before and first
 * after, or helpers did, as in net/http's client. Those run right after it and right before it, on the same threads.
 */
static const Transfer *find_reply(const Timeline *timeline, const Visit *left, const Visit *back, const Transfer **call)
{
	*call = find_transfer(timeline, left->thread, left->start_ns, left->end_ns, true);
	const Transfer *reply =
		*call ? find_transfer(timeline, back->thread, back->start_ns, back->end_ns, false) : NULL;
	if (is_reply_to(timeline, *call, reply))
		return reply;
	*call = find_transfer(timeline, left->thread, left->end_ns, left->end_ns + HELPER_LAG_NS, false);
	reply = find_transfer(timeline, back->thread, back->start_ns - HELPER_LAG_NS, back->start_ns, true);
	return is_reply_to(timeline, *call, reply) && (*call)->is_write ? reply : NULL;
}

static void cross_gap(Router *router, const Visit *left, const Visit *back)
{
	const Timeline *timeline = router->timeline;
	const Leg unknown = { .thread = left->thread, .wait = WAIT_ID_UNFOLLOWED, .state = STATE_UNKNOWN };
	const Transfer *call, *reply = back->stay ? find_reply(timeline, left, back, &call) : NULL;
	if (reply) {
		TransferId id = (TransferId)(reply - (const Transfer *)timeline->transfers->data) + 1;
		int64_t until_ns = MIN(reply->ready_ns, back->start_ns);
		Leg wait = { .thread = left->thread,
			     .wait = timeline_socket_wait(timeline, reply->socket),
			     .state = STATE_NETWORK };
		router_extend(router, call->time_ns, unknown);
		if (!router->traffic || !router_follow_call(router, id, until_ns, wait))
			router_extend(router, until_ns, wait);
	}
	router_extend(router, back->start_ns, unknown);
}

bool router_follow_task(Router *router, ThreadId thread, int64_t at_ns)
{
	const Timeline *timeline = router->timeline;
	Visit visit = visit_at(timeline, thread, at_ns);
	if (!visit.stay)
		return false;
	while (visit.stay && visit.end_ns < router->end_ns) {
		Visit back = { .start_ns = router->end_ns };
		if (visit.stay->next_thread)
			back = visit_at(timeline, visit.stay->next_thread, MAX(visit.stay->next_ns, visit.end_ns));
		router_extend(router, last_seen_ns(timeline, &visit), (Leg){ .thread = visit.thread });
		cross_gap(router, &visit, &back);
		visit = back;
	}
	router_extend(router, router->end_ns, (Leg){ .thread = visit.thread });
	return true;
}

bool path_route_task(const Timeline *timeline, const Execution *execution, GArray *legs)
{
	Router router = { timeline, NULL, legs, 0, execution->start_ns, execution_end_ns(execution) };
	return execution->duration_ns > 0 && router_follow_task(&router, execution->thread, execution->start_ns);
}

double path_unfollowed_share(const Executions *executions)
{
	const Timeline *timeline = executions->timeline;
	bool has_stays = false;
	for (ThreadId id = 1; id < timeline->thread_count; id++)
		has_stays |= timeline->threads[id].stay_count > 0;
	double all_ns = 0, unknown_ns = 0;
	g_autoptr(GArray) legs = g_array_new(FALSE, FALSE, sizeof(Leg));
	for (uint32_t i = 0; has_stays && i < executions->finished->len; i++) {
		all_ns += (double)executions_at(executions, i)->duration_ns;
		path_route(timeline, executions_at(executions, i), legs);
		for (const Leg *leg = (Leg *)legs->data; leg < (Leg *)legs->data + legs->len; leg++)
			unknown_ns += leg->wait == WAIT_ID_UNFOLLOWED ? (double)(leg->end_ns - leg->start_ns) : 0;
	}
	return unknown_ns / MAX(all_ns, 1);
}
