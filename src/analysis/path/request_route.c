/* The legs of a request. They follow the request, through the threads that work for it and the peers that it calls. */
#include "analysis/path/router.h"
#include "analysis/path/thresholds.h"

static void route_from(Router *router, TransferId id);

bool router_extend(Router *router, int64_t until_ns, Leg leg)
{
	leg.start_ns = router->at_ns;
	leg.end_ns = MIN(until_ns, router->end_ns);
	leg.depth = router->depth;
	if (leg.end_ns <= leg.start_ns)
		return false;
	g_array_append_val(router->legs, leg);
	router->at_ns = leg.end_ns;
	return true;
}

static void follow_thread(Router *router, ThreadId thread, int64_t until_ns)
{
	router_extend(router, until_ns, (Leg){ .thread = thread });
}

/* The legs that cover `wait` come right after it, one deeper. */
static Router beneath(const Router *router)
{
	const Leg *wait = &g_array_index(router->legs, Leg, router->legs->len - 1);
	return (Router){ router->timeline,  router->traffic, router->legs,
		         router->depth + 1, wait->start_ns,  wait->end_ns };
}

static void wait_for_thread(Router *router, int64_t until_ns, Leg wait, ThreadId blocker)
{
	wait.state = STATE_THREAD;
	if (!router_extend(router, until_ns, wait))
		return;
	Router inner = beneath(router);
	follow_thread(&inner, blocker, until_ns);
}

/* While bytes lie unread, the cause is whatever their reader does first. */
static void lie_unread(Router *router, const Transfer *read)
{
	wait_for_thread(router, read->time_ns, (Leg){ .thread = read->thread, .wait = WAIT_ID_UNREAD }, read->thread);
}

static bool listens(const Timeline *timeline, const Span *span)
{
	WaitMechanism mechanism = span_wait(timeline, span)->mechanism;
	return mechanism == WAIT_POLL || mechanism == WAIT_REPLY || mechanism == WAIT_INPUT || mechanism == WAIT_ACCEPT;
}

/* The first or the last wait for events that begins in the interval. An event loop turns quickly, so few spans do. */
static const Span *find_listening(const Router *router, ThreadId id, int64_t from_ns, int64_t to_ns, bool last)
{
	const Thread *thread = &router->timeline->threads[id];
	if (!thread->span_count || from_ns >= to_ns)
		return NULL;
	int64_t step = last ? -1 : 1;
	for (int64_t i = thread_span_at(thread, last ? to_ns - 1 : from_ns); i >= 0 && i < thread->span_count;
	     i += step) {
		const Span *span = &thread->spans[i];
		if (last ? span->start_ns < from_ns : span->start_ns >= to_ns)
			break;
		if (span->start_ns >= from_ns && listens(router->timeline, span))
			return span;
	}
	return NULL;
}

/* When the thread turned from the request to another, or INT64_MAX if it did not before the request's next transfer. */
static int64_t turned_away_ns(const Router *router, TransferId id)
{
	const TransferLinks *links = &router->traffic->links[id];
	if (!links->next_on_thread || links->next_on_thread >= links->next)
		return INT64_MAX;
	return traffic_transfer(router->traffic, links->next_on_thread)->time_ns;
}

bool router_follow_call(Router *router, TransferId reply, int64_t until_ns, Leg wait)
{
	const TransferLinks *links = router->traffic->links;
	TransferId id = links[reply].answer;
	if (!links[id].request || router->depth >= MOST_TIERS ||
	    traffic_request(router->traffic, links[id].request)->flags & REQUEST_STREAMS)
		return false;
	wait.state = STATE_THREAD;
	if (!router_extend(router, until_ns, wait))
		return true;
	Router inner = beneath(router);
	while (links[id].previous && traffic_transfer(router->traffic, id)->time_ns > inner.at_ns)
		id = links[id].previous;
	route_from(&inner, id);
	return true;
}

/* From when the thread has nothing more to do for the request until the bytes arrive. */
static void await_bytes(Router *router, TransferId id, const Span *sleep)
{
	const Transfer *read = traffic_transfer(router->traffic, id);
	bool is_reply = trace_object(router->timeline->trace, read->socket)->flags & OBJECT_CONNECTED;
	Leg wait = { .thread = read->thread,
		     .wait = timeline_socket_wait(router->timeline, read->socket),
		     .state = STATE_NETWORK };
	/* A thread that sleeps on this very connection has a stack that says why, and knows the socket's state. */
	if (sleep) {
		const Wait *own = span_wait(router->timeline, sleep);
		wait.stack = sleep->stack;
		wait.wait = sleep->wait;
		if (own->socket || own->state != STATE_THREAD || !is_reply) {
			follow_thread(router, read->thread, read->ready_ns);
			return;
		}
	}
	if (!is_reply || !router_follow_call(router, id, read->ready_ns, wait))
		router_extend(router, read->ready_ns, wait);
}

static void route_to_read(Router *router, TransferId from, TransferId to)
{
	const Transfer *before = traffic_transfer(router->traffic, from), *read = traffic_transfer(router->traffic, to);
	int64_t turned_ns = turned_away_ns(router, from);
	const Span *sleep =
		find_listening(router, before->thread, before->time_ns, MIN(turned_ns, read->ready_ns), false);
	bool is_dedicated = before->thread == read->thread && turned_ns == INT64_MAX &&
	                    !(sleep && traffic_is_loop_sleep(router->traffic, sleep));
	/* A thread that blocks for this request alone may have slept for something else first. */
	WaitId wanted = timeline_socket_wait(router->timeline, read->socket);
	while (is_dedicated && sleep &&
	       span_wait(router->timeline, sleep)->object != timeline_wait(router->timeline, wanted)->object)
		sleep = find_listening(router, read->thread, MAX(span_end_ns(sleep), sleep->start_ns + 1),
		                       read->ready_ns, false);
	if (!sleep && is_dedicated) {
		follow_thread(router, read->thread, read->time_ns);
		return;
	}
	int64_t parked_ns = sleep ? sleep->start_ns : turned_ns == INT64_MAX ? before->time_ns : turned_ns;
	follow_thread(router, before->thread, MIN(parked_ns, read->time_ns));
	await_bytes(router, to, is_dedicated ? sleep : NULL);
	if (is_dedicated)
		follow_thread(router, read->thread, read->time_ns);
	else
		lie_unread(router, read);
}

/*
 * An event loop that slept between two transfers had put the request aside, and what it did meanwhile is no cause. The
 * request waited for whatever ended the last of those sleeps: a timer, or a thread that worked for it. Between
 * large writes, it waited for room.
 */
static void route_on_loop(Router *router, const Transfer *before, const Transfer *write)
{
	const Span *first = find_listening(router, write->thread, before->time_ns, write->time_ns, false);
	const Span *last = first ? find_listening(router, write->thread, before->time_ns, write->time_ns, true) : NULL;
	if (!first || !traffic_is_loop_sleep(router->traffic, first))
		return;
	follow_thread(router, write->thread, first->start_ns);
	if (before->is_write && before->socket == write->socket && before->flags & TRANSFER_LARGE) {
		router_extend(router, span_end_ns(last),
		              (Leg){ .thread = write->thread, .wait = WAIT_ID_SET_ASIDE, .state = STATE_NETWORK });
		return;
	}
	const Wait *ended = span_wait(router->timeline, last);
	bool by_socket = trace_object(router->timeline->trace, ended->object)->kind == OBJECT_SOCKET;
	Leg wait = { .thread = write->thread, .wait = WAIT_ID_SET_ASIDE, .state = STATE_UNKNOWN };
	if (ended->state == STATE_THREAD && !by_socket) {
		wait_for_thread(router, span_end_ns(last), wait, last->blocker);
	} else {
		wait.state = ended->state == STATE_TIMER ? STATE_TIMER : STATE_UNKNOWN;
		router_extend(router, span_end_ns(last), wait);
	}
}

static void route_between_threads(Router *router, const Transfer *before, const Transfer *write)
{
	Execution stretch = { .start_ns = before->time_ns,
		              .duration_ns = write->ready_ns - before->time_ns,
		              .thread = before->thread,
		              .end_thread = write->thread };
	if (stretch.duration_ns <= 0)
		return;
	g_autoptr(GArray) legs = g_array_new(FALSE, FALSE, sizeof(Leg));
	path_route(router->timeline, &stretch, legs);
	for (guint i = 0; i < legs->len; i++)
		follow_thread(router, g_array_index(legs, Leg, i).thread, g_array_index(legs, Leg, i).end_ns);
}

static void route_to_write(Router *router, TransferId from, TransferId to)
{
	const Transfer *before = traffic_transfer(router->traffic, from),
		       *write = traffic_transfer(router->traffic, to);
	if (before->thread != write->thread)
		route_between_threads(router, before, write);
	else
		route_on_loop(router, before, write);
	follow_thread(router, write->thread, write->ready_ns);
}

/* Go's HTTP server may take a request's first byte in a helper. The goroutine that serves it reads the rest. */
static bool follow_server_task(Router *router, RequestId request)
{
	TransferId first = traffic_request(router->traffic, request)->first, next = router->traffic->links[first].next;
	const Transfer *read = traffic_transfer(router->traffic, first);
	const Transfer *rest = traffic_transfer(router->traffic, next ?: first);
	if (!router->timeline->threads[read->thread].stay_count)
		return false;
	if (!rest->is_write && rest->socket == read->socket && rest->flags & TRANSFER_LEFT_OVER)
		read = rest;
	lie_unread(router, read);
	return router_follow_task(router, read->thread, read->time_ns);
}

static void route_from(Router *router, TransferId id)
{
	const TransferLinks *links = router->traffic->links;
	if (follow_server_task(router, links[id].request))
		return;
	if (!links[id].previous)
		lie_unread(router, traffic_transfer(router->traffic, id));
	for (; links[id].next && router->at_ns < router->end_ns; id = links[id].next)
		(traffic_transfer(router->traffic, links[id].next)->is_write ? route_to_write : route_to_read)(
			router, id, links[id].next);
	follow_thread(router, traffic_transfer(router->traffic, id)->thread, router->end_ns);
}

void path_route_request(const Timeline *timeline, const Execution *execution, GArray *legs)
{
	Router router = { timeline, execution->traffic, legs, 0, execution->start_ns, execution_end_ns(execution) };
	route_from(&router, traffic_request(execution->traffic, execution->request)->first);
	if (!legs->len)
		g_array_append_val(legs,
		                   ((Leg){ execution->thread, execution->start_ns, execution->start_ns, .depth = 0 }));
}
