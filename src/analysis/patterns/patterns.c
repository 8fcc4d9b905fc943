#include "analysis/patterns/patterns.h"

#include "analysis/patterns/thresholds.h"
#include "runtime/reading.h"
#include "timeline/ownership.h"

/* Boyer and Moore's vote: ends with the value that has a majority, if one has. */
typedef struct {
	uintptr_t leader;
	uint64_t lead;
} Majority;

static void majority_add(Majority *vote, uintptr_t value)
{
	vote->leader = vote->lead ? vote->leader : value;
	vote->lead += vote->leader == value ? 1 : -1;
}

typedef struct {
	WaitSite site;
	uint64_t released, batched, futile, checked, alternating;
	double overtaken_ns;
	int64_t first_ns, last_ns, longest_ns;
	ThreadId last_thread, last_blocker;
	bool waits_for_its_like;
	Majority release;
} Tally;

typedef struct {
	Spawns spawns;
	Majority child;
} SpawnTally;

typedef struct {
	Sleeps sleeps;
	WaitId last_wait;
	uint32_t last_site;
} StackUse;

struct Patterns {
	const Timeline *timeline;
	GArray *tallies, *spawns;
	IdTable site_ids, function_sites, spawn_ids;
	IdTable waiters, blockers; /* By site and thread. */
	StackUse *uses;
	uint32_t stack_count;
};

static const char *function_of(const Timeline *timeline, StackId stack)
{
	return stack_culprit(timeline->trace, stack).location->function;
}

/* Callers often wait on a semaphore each, so only a peer or a lock tells the waits of one function apart. */
static uint32_t site_key(const Wait *wait)
{
	bool has_peer = wait->mechanism == WAIT_REPLY || wait->mechanism == WAIT_CONNECT;
	return (has_peer ? wait->object : wait->lock) * WAIT_MECHANISM_COUNT + wait->mechanism;
}

static Tally *tally_at(const Patterns *patterns, uint32_t id)
{
	return &g_array_index(patterns->tallies, Tally, id - 1);
}

static uint32_t site_id(const Patterns *patterns, StackId stack, WaitId wait)
{
	const Timeline *timeline = patterns->timeline;
	return id_table_find(&patterns->site_ids, site_key(timeline_wait(timeline, wait)),
	                     (uintptr_t)function_of(timeline, stack));
}

static uint32_t find_site(Patterns *patterns, const Thread *thread, const Span *span)
{
	StackUse *use = &patterns->uses[span->stack];
	use->sleeps.ns += (double)span_duration_ns(span);
	if (use->sleeps.count++ && use->last_wait == span->wait)
		return use->last_site;
	const char *function = function_of(patterns->timeline, span->stack);
	uint32_t id = id_table_intern(&patterns->site_ids, site_key(span_wait(patterns->timeline, span)),
	                              (uintptr_t)function, patterns->tallies->len + 1);
	if (id > patterns->tallies->len)
		g_array_append_val(patterns->tallies,
		                   ((Tally){ .site = { .function = function, .thread = thread->name },
		                             .first_ns = span->start_ns,
		                             .longest_ns = -1 }));
	use->last_wait = span->wait;
	return use->last_site = id;
}

/* Whether the blocker's own last wait was for this thread. */
static bool takes_turns(const Thread *thread, const Thread *blocker, const Span *span)
{
	uint32_t index = thread_span_at(blocker, span_end_ns(span) - 1);
	while (index && blocker->spans[index].state != SPAN_BLOCKED)
		index--;
	const Span *asked = &blocker->spans[index];
	return blocker->span_count && asked->state == SPAN_BLOCKED && asked->blocker == thread->id &&
	       span_end_ns(asked) >= span->start_ns - span_duration_ns(span);
}

/* Whether the thread sleeps here again with next to nothing done. Taking a lock on the way counts for nothing. */
static bool is_futile(const Timeline *timeline, const Thread *thread, const Span *span)
{
	int64_t running_ns = 0;
	for (const Span *next = span + 1; next < thread->spans + thread->span_count && running_ns <= FUTILE_RUNNING_NS;
	     next++) {
		if (next->state == SPAN_BLOCKED && !span_wait(timeline, next)->lock)
			return span_wait(timeline, next)->mechanism == span_wait(timeline, span)->mechanism;
		running_ns += next->state == SPAN_RUNNING ? span_duration_ns(next) : 0;
	}
	return false;
}

/* Whether the stack is inside a function in which some thread waited for this lock. */
static bool is_in_taker(const Patterns *patterns, StackId stack, const Wait *wait)
{
	const Trace *trace = patterns->timeline->trace;
	for (; stack; stack = trace_stack(trace, stack)->outer) {
		const Frame *frame = stack_leaf(trace, stack);
		for (unsigned i = 0; i < frame->location_count; i++)
			if (id_table_find(&patterns->site_ids, site_key(wait),
			                  (uintptr_t)frame_locations(trace, frame)[i].function))
				return true;
	}
	return false;
}

/* Readers that get in leave no trace. But one that entered a locking function during the wait came later. */
static bool releaser_came_later(const Patterns *patterns, const Span *span)
{
	const Timeline *timeline = patterns->timeline;
	const Thread *releaser = &timeline->threads[span->blocker];
	bool was_inside = false;
	uint32_t last = thread_span_at(releaser, span_end_ns(span) - 1);
	for (uint32_t i = MIN(last + 1, releaser->span_count); i-- && last - i < OVERTAKING_SEARCH;) {
		const Span *at = &releaser->spans[i];
		if (span_end_ns(at) <= span->start_ns)
			break;
		if (at->flags & SPAN_ESTIMATED || !stack_is_whole(timeline->trace, at->stack))
			continue;
		bool inside = is_in_taker(patterns, at->stack, span_wait(timeline, span));
		if (was_inside && !inside)
			return true;
		was_inside |= inside;
	}
	return false;
}

/* After all sites are known. */
static void note_overtaken_writers(Patterns *patterns, const Thread *thread)
{
	const Timeline *timeline = patterns->timeline;
	for (const Span *span = thread->spans; span < thread->spans + thread->span_count; span++) {
		const Wait *wait = span_wait(timeline, span);
		if (wait->mechanism == WAIT_RWLOCK && wait->state == STATE_THREAD &&
		    releaser_came_later(patterns, span))
			tally_at(patterns, site_id(patterns, span->stack, span->wait))->overtaken_ns +=
				(double)span_duration_ns(span);
	}
}

static void note_blocker(Patterns *patterns, uint32_t id, const Thread *thread, const Span *span)
{
	const Timeline *timeline = patterns->timeline;
	const Thread *blocker = &timeline->threads[span->blocker];
	Tally *tally = tally_at(patterns, id);
	if (blocker->id != tally->last_blocker && !id_table_find(&patterns->blockers, id, blocker->id)) {
		id_table_set(&patterns->blockers, id, blocker->id, 1);
		tally->waits_for_its_like |= id_table_find(&patterns->waiters, id, blocker->id) != 0;
		tally->site.blocker =
			!tally->site.blockers++ || tally->site.blocker == blocker->name ? blocker->name : NULL;
	}
	tally->last_blocker = blocker->id;
	tally->batched += span->in_batch;
	tally->futile += span->in_batch && is_futile(timeline, thread, span);
	if (wait_release_stack(span))
		majority_add(&tally->release, wait_release_stack(span));
	if (tally->released++ % ALTERNATION_STRIDE == 0) {
		tally->checked++;
		tally->alternating += takes_turns(thread, blocker, span);
	}
}

static void add_sleep(Patterns *patterns, const Thread *thread, const Span *span, uint32_t retries)
{
	const Wait *wait = span_wait(patterns->timeline, span);
	uint32_t id = find_site(patterns, thread, span);
	Tally *tally = tally_at(patterns, id);
	WaitSite *site = &tally->site;
	if (tally->last_thread != thread->id) {
		if (!wait->lock) {
			id_table_set(&patterns->waiters, id, thread->id, 1);
			tally->waits_for_its_like |= id_table_find(&patterns->blockers, id, thread->id) != 0;
		}
		tally->last_thread = thread->id;
		site->threads++;
		site->thread = site->thread == thread->name ? site->thread : NULL;
	}
	int64_t ns = span_duration_ns(span);
	if (ns > tally->longest_ns) {
		tally->longest_ns = ns;
		site->stack = span->stack;
		site->wait = span->wait;
	}
	site->sleeps++;
	site->waits += !span->retry;
	site->ns += (double)ns;
	tally->first_ns = MIN(tally->first_ns, span->start_ns);
	tally->last_ns = MAX(tally->last_ns, span_end_ns(span));
	if (wait->state != STATE_THREAD || wait->endless)
		return;
	if (!wait->lock) {
		note_blocker(patterns, id, thread, span);
		return;
	}
	/* A lock is no herd, pool or round trip, so it needs only to know whether one side starves the other. */
	const char *blocker = patterns->timeline->threads[span->blocker].name;
	site->blocker = !tally->released++ || site->blocker == blocker ? blocker : NULL;
	if (wait->mechanism != WAIT_RWLOCK && retries >= STARVED_FEWEST_RETRIES)
		tally->overtaken_ns += (double)ns;
}

static void add_thread(Patterns *patterns, const Thread *thread)
{
	uint32_t lost_races = 0;
	bool was_released = false;
	for (const Span *span = thread->spans; span < thread->spans + thread->span_count; span++) {
		if (span->state != SPAN_BLOCKED)
			continue;
		lost_races = span->retry ? lost_races + was_released : 0;
		was_released = span->cause == WAKE_THREAD;
		add_sleep(patterns, thread, span, lost_races);
	}
}

static Pattern judge(const Timeline *timeline, const Tally *tally)
{
	const WaitSite *site = &tally->site;
	const Wait *wait = timeline_wait(timeline, site->wait);
	/* Like threads that overtake each other on a mutex all take their turn at waiting. */
	bool is_one_sided = wait->mechanism == WAIT_RWLOCK || (site->thread && site->blocker != site->thread);
	if (wait->lock)
		return is_one_sided && tally->overtaken_ns > STARVED_LEAST_SHARE * site->ns ? PATTERN_STARVED
		                                                                            : PATTERN_NONE;
	if (wait->mechanism == WAIT_BARRIER || wait->purpose == PURPOSE_JOIN)
		return PATTERN_NONE;
	if (site->sleeps >= MANY_WAITS && site->batch >= HERD_LEAST_BATCH && site->futile_share >= HERD_LEAST_FUTILE)
		return PATTERN_HERD;
	bool serves = trace_object(timeline->trace, wait->object)->flags & OBJECT_ACCEPTED;
	bool alternates = 2 * tally->released > site->sleeps &&
	                  (double)tally->alternating >= ROUND_TRIP_LEAST_ALTERNATING * (double)tally->checked;
	bool asks = wait->mechanism == WAIT_REPLY || (alternates && !serves && wait->mechanism != WAIT_OUTPUT);
	if (asks && site->waits >= MANY_WAITS && site->ns <= ROUND_TRIP_LONGEST_NS * (double)site->waits)
		return PATTERN_ROUND_TRIPS;
	bool queues = site->blockers >= POOL_FEWEST_THREADS && site->queue_length >= POOL_LEAST_QUEUE * site->blockers;
	return queues && !serves && !tally->waits_for_its_like && site->batch < HERD_LEAST_BATCH &&
	                       site->waits > site->threads
	               ? PATTERN_POOL
	               : PATTERN_NONE;
}

static void finish_site(Patterns *patterns, uint32_t id)
{
	const Timeline *timeline = patterns->timeline;
	Tally *tally = tally_at(patterns, id);
	WaitSite *site = &tally->site;
	site->waits = MAX(site->waits, 1);
	site->release_stack = tally->release.leader;
	site->batch = (double)tally->released / (double)MAX(tally->released - tally->batched, 1);
	site->futile_share = (double)tally->futile / (double)MAX(tally->batched, 1);
	site->queue_length = site->ns / (double)MAX(tally->last_ns - tally->first_ns, 1);
	/* How a runtime's own threads work together is nothing that a user can change. */
	bool is_runtimes = runtimes_keep_house(timeline->threads[tally->last_thread].name);
	site->pattern = is_runtimes ? PATTERN_NONE : judge(timeline, tally);
	if (site->pattern == PATTERN_ROUND_TRIPS)
		id_table_intern(&patterns->function_sites, 0, (uintptr_t)site->function, id);
	if (site->pattern == PATTERN_HERD)
		id_table_set(&patterns->function_sites, 0, (uintptr_t)site->function, id);
	if (site->pattern == PATTERN_HERD && site->release_stack >= STACK_FIRST_FREE)
		id_table_set(&patterns->function_sites, 0, (uintptr_t)function_of(timeline, site->release_stack), id);
}

static void count_spawns(Patterns *patterns)
{
	const Timeline *timeline = patterns->timeline;
	for (const Thread *child = timeline->threads; child < timeline->threads + timeline->thread_count; child++) {
		if (!child->creator || !child->exited || child->end_ns - child->start_ns > SHORT_PROCESS_NS)
			continue;
		const char *parent =
			timeline_name(timeline, thread_name_at(&timeline->threads[child->creator], child->start_ns));
		uint32_t id = id_table_intern(&patterns->spawn_ids, 0, (uintptr_t)parent, patterns->spawns->len + 1);
		g_array_set_size(patterns->spawns, MAX(id, patterns->spawns->len));
		SpawnTally *tally = &g_array_index(patterns->spawns, SpawnTally, id - 1);
		majority_add(&tally->child, child->name_id);
		tally->spawns.count++;
		tally->spawns.threads += child->pid != child->tid;
		tally->spawns.child = timeline_name(timeline, tally->child.leader);
	}
}

Patterns *patterns_find(const Timeline *timeline)
{
	Patterns *patterns = g_new(Patterns, 1);
	*patterns = (Patterns){
		.timeline = timeline,
		.tallies = g_array_new(FALSE, FALSE, sizeof(Tally)),
		.spawns = g_array_new(FALSE, TRUE, sizeof(SpawnTally)),
		.uses = g_new0(StackUse, timeline->trace->stacks->len),
		.stack_count = timeline->trace->stacks->len,
	};
	for (ThreadId id = 1; id < timeline->thread_count; id++)
		add_thread(patterns, &timeline->threads[id]);
	bool has_rwlocks = false;
	for (LockId id = 1; id < timeline->locks->len; id++)
		has_rwlocks |= timeline_lock(timeline, id)->mechanism == WAIT_RWLOCK;
	for (ThreadId id = 1; has_rwlocks && id < timeline->thread_count; id++)
		note_overtaken_writers(patterns, &timeline->threads[id]);
	for (uint32_t id = 1; id <= patterns->tallies->len; id++)
		finish_site(patterns, id);
	count_spawns(patterns);
	return patterns;
}

void patterns_free(Patterns *patterns)
{
	IdTable *tables[] = { &patterns->site_ids, &patterns->function_sites, &patterns->spawn_ids, &patterns->waiters,
		              &patterns->blockers };
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		id_table_clear(tables[i]);
	g_array_unref(patterns->tallies);
	g_array_unref(patterns->spawns);
	g_free(patterns->uses);
	g_free(patterns);
}

const WaitSite *patterns_site(const Patterns *patterns, StackId stack, WaitId wait)
{
	uint32_t id = wait ? site_id(patterns, stack, wait) : 0;
	return id ? &tally_at(patterns, id)->site : NULL;
}

const WaitSite *patterns_site_of_function(const Patterns *patterns, StackId stack)
{
	uint32_t id = stack >= STACK_FIRST_FREE ? id_table_find(&patterns->function_sites, 0,
	                                                        (uintptr_t)function_of(patterns->timeline, stack))
	                                        : 0;
	return id ? &tally_at(patterns, id)->site : NULL;
}

const Spawns *patterns_spawns(const Patterns *patterns, const char *thread)
{
	uint32_t id = id_table_find(&patterns->spawn_ids, 0, (uintptr_t)thread);
	const Spawns *spawns = id ? &g_array_index(patterns->spawns, SpawnTally, id - 1).spawns : NULL;
	return spawns && spawns->count >= MANY_PROCESSES ? spawns : NULL;
}

Sleeps patterns_sleeps_in(const Patterns *patterns, StackId stack)
{
	return stack < patterns->stack_count ? patterns->uses[stack].sleeps : (Sleeps){ 0 };
}
