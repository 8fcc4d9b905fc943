#include "timeline/merge.h"

#include "base/conveyor.h"
#include "timeline/prefetch.h"

#define NEVER_NS INT64_MAX

typedef struct {
	int64_t time_ns;
	ThreadId thread;
} Change;

typedef struct {
	size_t thread_count;
	Slices *slices; /* By ThreadId. */
	/* A tournament. Entry thread_count + id is that thread's next change, and entry n the earlier of 2n and 2n + 1.
	 */
	Change *changes;
	SliceVisitor visit;
	void *data;
} Merge;

/* Unlike a heap's, these loads do not wait for each other, and nothing branches on them. */
static inline void schedule(Merge *merge, ThreadId id, int64_t time_ns)
{
	for (size_t at = merge->thread_count + id; at > 1; at /= 2) {
		merge->changes[at] = (Change){ time_ns, id };
		Change rival = merge->changes[at ^ 1];
		id ^= (id ^ rival.thread) & -(ThreadId)(rival.time_ns < time_ns);
		time_ns = MIN(time_ns, rival.time_ns);
	}
	merge->changes[1] = (Change){ time_ns, id };
}

static size_t take_entries(void *items, void *data)
{
	Merge merge = *(const Merge *)data; /* A copy, because the original lies beside what the other thread writes. */
	SliceEntry *entries = items;
	size_t count = 0;
	for (; count < CONVEYOR_BATCH_SIZE && merge.changes[1].time_ns != NEVER_NS; count++) {
		Change change = merge.changes[1];
		SliceEntry *entry = &entries[count];
		*entry = (SliceEntry){ .slice.start_ns = change.time_ns, .thread = change.thread };
		bool lives = slices_next(&merge.slices[change.thread], &entry->slice);
		/* Those that follow are needed in quick succession once the thread wakes. */
		if (lives)
			__builtin_prefetch((const char *)entry->slice.span + 2 * CACHE_LINE_SIZE);
		schedule(&merge, change.thread, lives ? entry->slice.end_ns : NEVER_NS);
	}
	return count;
}

static void visit_entries(const void *items, size_t count, void *data)
{
	const Merge *merge = data;
	merge->visit(items, count, merge->data);
}

void merge_slices(const Timeline *timeline, SliceVisitor visit, void *data)
{
	size_t count = timeline->thread_count;
	g_autofree Slices *slices = g_new0(Slices, count);
	g_autofree Change *changes = g_new(Change, 2 * count);
	Merge merge = { count, slices, changes, visit, data };
	for (size_t at = 0; at < 2 * count; at++)
		changes[at] = (Change){ NEVER_NS, 0 };
	for (ThreadId id = 1; id < count; id++) {
		const Thread *thread = &timeline->threads[id];
		if (!thread->span_count)
			continue;
		slices[id] = slices_of(thread, timeline->start_ns, timeline->end_ns);
		schedule(&merge, id, thread->start_ns);
	}
	conveyor_run(&(Conveyor){ sizeof(SliceEntry), take_entries, visit_entries, &merge });
}
