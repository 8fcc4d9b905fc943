#include "analysis/executions/peers.h"

#include "analysis/executions/executions.h"
#include "base/units.h"
#include "timeline/waits.h"

static int compare_times(const void *a, const void *b)
{
	return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

/* From the last write of each call to the first byte of its reply. */
static void time_replies(const Timeline *timeline, Peer *peer)
{
	g_autofree int64_t *asked_ns = g_new0(int64_t, timeline->trace->objects->len);
	g_autoptr(GArray) times = g_array_new(FALSE, FALSE, sizeof(int64_t));
	for (guint i = 0; i < timeline->transfers->len; i++) {
		const Transfer *transfer = &g_array_index(timeline->transfers, Transfer, i);
		const Object *socket = trace_object(timeline->trace, transfer->socket);
		if (socket->peer_name != peer->address || !(socket->flags & OBJECT_CONNECTED))
			continue;
		int64_t *since_ns = &asked_ns[transfer->socket], ns = MAX(transfer->ready_ns - *since_ns, 0);
		if (!transfer->is_write && *since_ns > timeline->start_ns && transfer->ready_ns <= timeline->end_ns)
			g_array_append_val(times, ns);
		*since_ns = transfer->is_write && !(transfer->flags & TRANSFER_ENDS) ? transfer->ready_ns : 0;
		peer->is_recorded |= socket->peer != 0;
	}
	g_array_sort(times, compare_times);
	peer->replies = times->len;
	if (times->len) {
		peer->p50_ns = g_array_index(times, int64_t, percentile_rank(times->len, 50));
		peer->max_ns = g_array_index(times, int64_t, times->len - 1);
	}
}

static const Thread *find_answerer(const Timeline *timeline, const char *address)
{
	for (const Thread *thread = timeline->threads; thread < timeline->threads + timeline->thread_count; thread++) {
		for (const Span *span = thread->spans; span < thread->spans + thread->span_count; span++) {
			const Wait *wait = span_wait(timeline, span);
			const Thread *blocker = wait->state == STATE_OUTSIDE ? &timeline->threads[span->blocker] : NULL;
			if (blocker && blocker->pid && !blocker->kernel && wait->mechanism == WAIT_REPLY &&
			    trace_object(timeline->trace, wait->object)->peer_name == address)
				return blocker;
		}
	}
	return NULL;
}

Peer peer_measure(const Timeline *timeline, ObjectId socket)
{
	Peer peer = { .address = trace_object(timeline->trace, socket)->peer_name };
	time_replies(timeline, &peer);
	peer.answerer = find_answerer(timeline, peer.address);
	return peer;
}
