#include "analysis/path/disk.h"

#include "timeline/search.h"
#include "timeline/waits.h"

/* Bounds the work for one wait when a request stays in flight for very long. */
enum {
	MAX_REQUESTS_SEARCHED = 1 << 16
};

struct DiskIndex {
	const Timeline *timeline;
	const Event *requests;
	guint count;
	int64_t *earliest_issue_ns; /* Of this request and all that complete later. */
	GArray *rivals;
};

static int64_t issue_ns(const Event *request)
{
	return request->time_ns - (int64_t)MIN(request->value, TRACE_MAX_DURATION_NS);
}

DiskIndex *disk_index_new(const Timeline *timeline)
{
	DiskIndex *index = g_new0(DiskIndex, 1);
	index->timeline = timeline;
	index->requests = (const Event *)timeline->disk_requests->data;
	index->count = timeline->disk_requests->len;
	index->rivals = g_array_new(FALSE, FALSE, sizeof(DiskRival));
	index->earliest_issue_ns = g_new(int64_t, index->count + 1);
	index->earliest_issue_ns[index->count] = INT64_MAX;
	for (guint i = index->count; i--;)
		index->earliest_issue_ns[i] = MIN(index->earliest_issue_ns[i + 1], issue_ns(&index->requests[i]));
	return index;
}

void disk_index_free(DiskIndex *index)
{
	g_free(index->earliest_issue_ns);
	g_array_unref(index->rivals);
	g_free(index);
}

static const Event *end_of_overlaps(const DiskIndex *index, const Event *first, int64_t to_ns)
{
	const Event *end = first;
	while (index->earliest_issue_ns[end - index->requests] < to_ns && end - first < MAX_REQUESTS_SEARCHED)
		end++;
	return end;
}

/* A thread that waits for its request shows the very call. Otherwise take where it was when it issued it. */
static StackId stack_behind(const Timeline *timeline, const Event *request)
{
	const Thread *thread = &timeline->threads[request->thread];
	if (!thread->span_count)
		return STACK_NONE;
	const Span *span = &thread->spans[thread_span_at(thread, (issue_ns(request) + request->time_ns) / 2)];
	if (span_state(timeline, span) == STATE_DISK)
		return span->stack;
	span = &thread->spans[thread_span_at(thread, issue_ns(request))];
	if (!(span->flags & SPAN_SAMPLED))
		return span->stack;
	uint32_t next = thread_sample_from(thread, issue_ns(request));
	return next && thread->samples[next - 1].time_ns >= span->start_ns ? thread->samples[next - 1].stack
	                                                                   : span->stack;
}

static void add_overlap(DiskIndex *index, const Event *request, int64_t overlap_ns)
{
	DiskRival added = { request->thread, stack_behind(index->timeline, request), overlap_ns };
	for (guint i = index->rivals->len; i--;) {
		DiskRival *rival = &g_array_index(index->rivals, DiskRival, i);
		if (rival->thread == added.thread && rival->stack == added.stack) {
			rival->ns = MIN(rival->ns + overlap_ns, TRACE_MAX_DURATION_NS);
			return;
		}
	}
	g_array_append_val(index->rivals, added);
}

/* A kernel thread that ends the wait, such as a journal's, worked for the waiter. */
static bool is_own(const Event *request, ThreadId waiter, const Span *wait)
{
	return request->thread == waiter || (wait->blocker && request->thread == wait->blocker);
}

const GArray *disk_rivals(DiskIndex *index, ThreadId waiter, const Span *wait, int64_t from_ns, int64_t to_ns)
{
	index->rivals->len = 0;
	if (!index->count)
		return index->rivals;
	const Event *first = index->requests + count_before(index->requests, sizeof(Event), index->count, from_ns + 1);
	const Event *end = end_of_overlaps(index, first, to_ns), *own = first;
	while (own < end && !(is_own(own, waiter, wait) && issue_ns(own) < to_ns))
		own++;

	double own_ns = 0, rival_ns = 0, length_ns = (double)(to_ns - from_ns);
	for (const Event *request = first; request < end; request++) {
		int64_t overlap_ns = MIN(request->time_ns, to_ns) - MAX(issue_ns(request), from_ns);
		if (overlap_ns <= 0 || !request->thread || (own < end && request->count != own->count))
			continue;
		if (is_own(request, waiter, wait)) {
			own_ns += (double)overlap_ns;
		} else {
			rival_ns += (double)overlap_ns;
			add_overlap(index, request, overlap_ns);
		}
	}

	/* A waiter with many requests in flight is competing with itself. */
	double scale = length_ns / MAX(length_ns, rival_ns + MAX(own_ns - length_ns, 0));
	int64_t left_ns = to_ns - from_ns;
	for (guint i = 0; i < index->rivals->len; i++) {
		DiskRival *rival = &g_array_index(index->rivals, DiskRival, i);
		rival->ns = MIN(left_ns, (int64_t)((double)rival->ns * scale + 0.5));
		left_ns -= rival->ns;
	}
	return index->rivals;
}
