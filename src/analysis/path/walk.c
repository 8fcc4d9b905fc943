#include "analysis/path/walk.h"

#include "analysis/path/disk.h"
#include "analysis/path/route.h"
#include "analysis/path/thresholds.h"
#include "timeline/search.h"

/* A thread's part in the path that is still to be walked. These form a stack, as chains can be thousands deep. */
typedef struct {
	ThreadId thread;
	BlameId waiter;
	ThreadId releases; /* The thread whose wait this part completes, or 0. */
	int64_t at_ns;
	int64_t end_ns;
	uint32_t first_lead; /* Its leads are those from here to the top of the walker's. */
} Part;

/* From `from_ns` on, the blocker of a coming wait was already behind. */
typedef struct {
	int64_t from_ns;
	const Span *wait;
} Lead;

typedef struct {
	/* Where the last search ended. The next is usually close by. */
	uint32_t span;
	uint32_t sample;
	uint32_t waiting; /* How many of its waits we are inside. */
} ThreadCursor;

struct PathWalker {
	const Timeline *timeline;
	Blames *blames;
	DiskIndex *disk;
	GArray *leads; /* Lead, the earliest last. */
	bool looks_back, skips_stacks;
	ThreadCursor *cursors;
	uint32_t *turn_cursors;
	GArray *legs;
	Part *parts;
	uint32_t part_count, part_capacity;
	IdTable donors; /* The stack last sampled in each class of short stretches of running. */

	SegmentVisitor visit;
	void *data;
	uint32_t switches;
	bool is_off_cpu;
};

PathWalker *path_walker_new(const Timeline *timeline)
{
	PathWalker *walker = g_new0(PathWalker, 1);
	walker->timeline = timeline;
	walker->blames = blames_new(timeline);
	walker->disk = disk_index_new(timeline);
	walker->leads = g_array_new(FALSE, FALSE, sizeof(Lead));
	walker->cursors = g_new0(ThreadCursor, timeline->thread_count);
	walker->turn_cursors = g_new0(uint32_t, timeline->cpu_count);
	walker->legs = g_array_new(FALSE, FALSE, sizeof(Leg));
	return walker;
}

void path_walker_free(PathWalker *walker)
{
	blames_free(walker->blames);
	disk_index_free(walker->disk);
	g_array_unref(walker->legs);
	id_table_clear(&walker->donors);
	g_array_unref(walker->leads);
	g_free(walker->cursors);
	g_free(walker->turn_cursors);
	g_free(walker->parts);
	g_free(walker);
}

void path_walker_rewind(PathWalker *walker)
{
	id_table_clear(&walker->donors);
}

void path_walker_skip_stacks(PathWalker *walker)
{
	walker->skips_stacks = true;
}

Blames *path_blames(const PathWalker *walker)
{
	return walker->blames;
}

/* The time must lie in the thread's life. */
static const Span *span_at(PathWalker *walker, const Thread *thread, int64_t time_ns)
{
	uint32_t *cursor = &walker->cursors[thread->id].span;
	return &thread->spans[count_up_to(thread->spans, sizeof(Span), thread->span_count, time_ns, cursor) - 1];
}

/* In the functions below, a Segment stands for a piece that is still to be divided, and `blame` is its waiter. */
static int64_t end_of(const Segment *piece)
{
	return piece->start_ns + piece->duration_ns;
}

static Segment cut(Segment *piece, int64_t end_ns)
{
	Segment head = *piece;
	head.duration_ns = CLAMP(end_ns - piece->start_ns, 0, piece->duration_ns);
	piece->start_ns += head.duration_ns;
	piece->duration_ns -= head.duration_ns;
	return head;
}

static void emit(PathWalker *walker, Segment piece)
{
	if (piece.duration_ns > 0)
		walker->visit(&piece, walker->data);
}

static NameId name_at(const PathWalker *walker, ThreadId id, int64_t time_ns)
{
	if (!id || id == THREAD_UNKNOWN)
		return NAME_UNKNOWN;
	const Thread *thread = &walker->timeline->threads[id];
	return thread->former_name_count ? thread_name_at(thread, time_ns) : thread->name_id;
}

static void emit_link(PathWalker *walker, Segment piece, ThreadId thread, StackId stack, Evidence evidence)
{
	if (piece.duration_ns <= 0)
		return;
	piece.blame =
		blame_add(walker->blames, piece.blame, name_at(walker, thread, piece.start_ns), stack, piece.state, 0);
	piece.thread = thread == THREAD_UNKNOWN ? 0 : thread;
	piece.evidence = MAX(piece.evidence, evidence);
	walker->visit(&piece, walker->data);
}

/* Stretches are alike if they last about as long, within half an octave, and lie between the same calls. */
static uint64_t donor_class(const Thread *thread, const Span *span, const Segment *piece)
{
	uint64_t length = (uint64_t)piece->duration_ns * 2;
	unsigned octave = 63 - __builtin_clzll(length);
	uint64_t class = octave * 2 + (length >> (octave - 1) & 1);
	bool after_wait = span->start_ns == piece->start_ns && span > thread->spans && span[-1].state != SPAN_RUNNING;
	bool before_wait = span_end_ns(span) == end_of(piece) && span[1].state != SPAN_RUNNING;
	class = class * 1024 + (after_wait ? span_call_class(span - 1) % 1024 : 0);
	class = class * 1024 + (before_wait ? span_call_class(span + 1) % 1024 : 0);
	return class << 33;
}

static StackId nearest_stack(const Thread *thread, const Span *span, uint32_t next_sample, const Segment *piece)
{
	const Sample *after = next_sample < thread->sample_count ? &thread->samples[next_sample] : NULL;
	const Sample *before = next_sample ? &thread->samples[next_sample - 1] : NULL;
	after = after && after->time_ns < span_end_ns(span) ? after : NULL;
	before = before && before->time_ns >= span->start_ns ? before : NULL;
	if (before && (!after || piece->start_ns - before->time_ns < after->time_ns - end_of(piece)))
		return before->stack;
	return after ? after->stack : span->stack;
}

/*
 * Only samples inside the piece count: one just outside shows the next request, or what the holder did after it let go
 * of the lock. A piece with none borrows from the last like piece that had one.
 */
static void emit_running(PathWalker *walker, Segment piece, const Thread *thread, const Span *span)
{
	const Sample *samples = thread->samples;
	uint32_t next = count_up_to(samples, sizeof(Sample), thread->sample_count, piece.start_ns - 1,
	                            &walker->cursors[thread->id].sample);
	bool is_short = piece.duration_ns < 2 * walker->timeline->sample_period_ns;
	uint64_t class = is_short ? donor_class(thread, span, &piece) : 0;
	/* A thread too short-lived for any sample of its own borrows from those of the same name. */
	uint64_t own_class = class | thread->id, shared_class = class | UINT64_C(1) << 32 | thread->name_id;
	int64_t end_ns = end_of(&piece);
	if (next == thread->sample_count || samples[next].time_ns >= end_ns) {
		StackId borrowed =
			id_table_find(&walker->donors, piece.blame, thread->sample_count ? own_class : shared_class);
		emit_link(walker, piece, thread->id, borrowed ? borrowed : nearest_stack(thread, span, next, &piece),
		          EVIDENCE_ESTIMATED);
		return;
	}
	if (is_short) {
		id_table_set(&walker->donors, piece.blame, own_class, samples[next].stack);
		id_table_set(&walker->donors, piece.blame, shared_class, samples[next].stack);
	}
	for (; next + 1 < thread->sample_count && samples[next + 1].time_ns < end_ns; next++)
		if (samples[next + 1].stack != samples[next].stack)
			emit_link(walker, cut(&piece, (samples[next].time_ns + samples[next + 1].time_ns) / 2),
			          thread->id, samples[next].stack, EVIDENCE_SAMPLED);
	emit_link(walker, piece, thread->id, samples[next].stack, EVIDENCE_SAMPLED);
}

static void emit_holder(PathWalker *walker, Segment piece, ThreadId id)
{
	const Thread *holder = id == THREAD_UNKNOWN ? NULL : &walker->timeline->threads[id];
	if (!id || id == piece.on_path)
		emit(walker, piece);
	else if (holder && holder->span_count && piece.start_ns >= holder->start_ns && piece.start_ns < holder->end_ns)
		emit_running(walker, piece, holder, span_at(walker, holder, piece.start_ns));
	else
		emit_link(walker, piece, id, STACK_NONE, EVIDENCE_SEEN);
}

/* A preempted thread queues on the CPU that it left, and a woken one on the CPU that it gets. */
static void emit_runnable(PathWalker *walker, Segment piece, const Thread *thread, const Span *span)
{
	bool was_running = span > thread->spans && span[-1].state == SPAN_RUNNING;
	bool will_run = span + 1 < thread->spans + thread->span_count && span[1].state == SPAN_RUNNING;
	uint32_t number = was_running ? span[-1].cpu : will_run ? span[1].cpu : UINT32_MAX;
	if (number >= walker->timeline->cpu_count) {
		emit(walker, piece);
		return;
	}
	const Cpu *cpu = &walker->timeline->cpus[number];
	uint32_t next = count_up_to(cpu->turns, sizeof(CpuTurn), cpu->turn_count, piece.start_ns,
	                            &walker->turn_cursors[number]);
	for (; piece.duration_ns; next++) {
		Segment turn = cut(&piece, next < cpu->turn_count ? cpu->turns[next].start_ns : end_of(&piece));
		if (turn.duration_ns)
			emit_holder(walker, turn, next ? cpu->turns[next - 1].thread : THREAD_UNKNOWN);
	}
}

static void emit_disk(PathWalker *walker, Segment piece, const Span *span)
{
	const GArray *rivals = disk_rivals(walker->disk, piece.on_path, span, piece.start_ns, end_of(&piece));
	for (guint i = 0; i < rivals->len; i++) {
		const DiskRival *rival = &g_array_index(rivals, DiskRival, i);
		emit_link(walker, cut(&piece, piece.start_ns + rival->ns), rival->thread, rival->stack, EVIDENCE_SEEN);
	}
	emit(walker, piece);
}

static void emit_span(PathWalker *walker, Segment piece, const Thread *thread, const Span *span)
{
	if (walker->skips_stacks) {
		emit(walker, piece);
		return;
	}
	if (piece.state == STATE_RUNNING) {
		emit_running(walker, piece, thread, span);
		return;
	}
	WaitId wait = span_wait_id(span->state == SPAN_RUNNABLE && span > thread->spans ? span - 1 : span);
	piece.blame = blame_add(walker->blames, piece.blame, name_at(walker, thread->id, piece.start_ns), span->stack,
	                        piece.state, wait);
	piece.evidence = span->flags & SPAN_ESTIMATED ? EVIDENCE_ESTIMATED : EVIDENCE_SEEN;
	if (piece.state == STATE_RUNNABLE)
		emit_runnable(walker, piece, thread, span);
	else if (piece.state == STATE_DISK || piece.state == STATE_PAGE_FAULT)
		emit_disk(walker, piece, span);
	else if (piece.state == STATE_OUTSIDE)
		emit_link(walker, piece, span->blocker, STACK_NONE, EVIDENCE_SEEN);
	else
		emit(walker, piece);
}

/* Since when, up to `until_ns` and back to `limit_ns` at most, a thread had neither rested nor waited for `waiter`. */
static int64_t behind_since_ns(PathWalker *walker, const Thread *thread, ThreadId waiter, int64_t limit_ns,
                               int64_t until_ns)
{
	if (until_ns <= thread->start_ns || until_ns > thread->end_ns)
		return until_ns;
	for (const Span *span = span_at(walker, thread, until_ns - 1);; span--) {
		const Wait *wait = span_wait(walker->timeline, span);
		if (span->state == SPAN_BLOCKED && (wait->purpose < PURPOSE_JOIN || span->blocker == waiter))
			return MIN(span_end_ns(span), until_ns);
		if (span->start_ns <= limit_ns || span == thread->spans)
			return MAX(span->start_ns, limit_ns);
	}
}

/* A lock's holder, or a server, was not working for the waiter before the wait. */
static bool may_have_lead(const Timeline *timeline, const Span *span)
{
	const Wait *wait = span_wait(timeline, span);
	return wait->state == STATE_THREAD && !wait->lock && !wait->endless && wait->mechanism != WAIT_REPLY;
}

static void keep_lead(PathWalker *walker, Lead lead)
{
	if (lead.wait && lead.from_ns < lead.wait->start_ns)
		g_array_append_val(walker->leads, lead);
}

/* Goes backwards. A wait that lies within a lead, and is for the same thread, lengthens that. */
static void find_leads(PathWalker *walker, const Part *part)
{
	const Timeline *timeline = walker->timeline;
	const Thread *thread = &timeline->threads[part->thread];
	int64_t end_ns = MIN(part->end_ns, thread->end_ns), first_ns = MAX(part->at_ns, thread->start_ns);
	if ((double)(end_ns - first_ns) <= LOOK_BACK_LEAST_PERIODS * (double)timeline->sample_period_ns)
		return;
	Lead lead = { end_ns, NULL };
	for (const Span *span = span_at(walker, thread, end_ns - 1); span->start_ns > first_ns; span--) {
		if (span_end_ns(span) > part->end_ns || !may_have_lead(timeline, span))
			continue;
		if (span->start_ns < lead.from_ns) {
			keep_lead(walker, lead);
			lead = (Lead){ span->start_ns, span };
		}
		int64_t limit_ns = MAX(first_ns, lead.from_ns - LOOK_BACK_FACTOR * span_duration_ns(span));
		if (lead.wait && lead.wait->blocker == span->blocker)
			lead.from_ns = behind_since_ns(walker, &timeline->threads[span->blocker], thread->id, limit_ns,
			                               lead.from_ns);
	}
	keep_lead(walker, lead);
}

static void push(PathWalker *walker, Part part)
{
	if (walker->part_count == walker->part_capacity) {
		walker->part_capacity = 2 * walker->part_capacity + 16;
		walker->parts = g_renew(Part, walker->parts, walker->part_capacity);
	}
	part.first_lead = walker->leads->len;
	walker->parts[walker->part_count++] = part;
	if (walker->looks_back)
		find_leads(walker, &part);
}

/* Has the blocker's path stand for the part's, from `from_ns` up to where the part now is. */
static void push_blocker(PathWalker *walker, const Part *part, const Span *wait, ThreadId blocker, int64_t from_ns)
{
	walker->cursors[part->thread].waiting++;
	BlameId link = blame_add_wait(walker->blames, part->waiter, name_at(walker, part->thread, from_ns), wait);
	push(walker, (Part){ blocker, link, part->thread, from_ns, part->at_ns, 0 });
}

/* Lost events can make threads seem to wait for each other, and a deadlock does. */
static bool closes_ring(PathWalker *walker, ThreadId id, int64_t time_ns)
{
	const Thread *thread = &walker->timeline->threads[id];
	return walker->cursors[id].waiting && (time_ns < thread->start_ns || time_ns >= thread->end_ns ||
	                                       span_at(walker, thread, time_ns)->state == SPAN_BLOCKED);
}

/* Follows the part's next lead if that has begun. Otherwise returns when it does. */
static int64_t take_lead(PathWalker *walker, Part *part)
{
	if (walker->leads->len == part->first_lead)
		return part->end_ns;
	Lead lead = g_array_index(walker->leads, Lead, walker->leads->len - 1);
	int64_t from_ns = part->at_ns;
	if (lead.from_ns > from_ns)
		return lead.from_ns;
	walker->leads->len--;
	if (!walker->cursors[lead.wait->blocker].waiting && from_ns < lead.wait->start_ns) {
		part->at_ns = span_end_ns(lead.wait);
		push_blocker(walker, part, lead.wait, lead.wait->blocker, from_ns);
	}
	return from_ns;
}

/* Ordering creators by start and id keeps a damaged trace from making a circle of them. */
static bool can_follow_creator(const PathWalker *walker, const Thread *thread)
{
	const Thread *creator = &walker->timeline->threads[thread->creator];
	return creator->span_count && !walker->cursors[creator->id].waiting &&
	       (creator->start_ns < thread->start_ns || (creator->start_ns == thread->start_ns && creator < thread));
}

/* Takes the next piece of a part: emits it, or pushes the part that explains it. */
static void advance(PathWalker *walker, Part *part)
{
	int64_t at_ns = part->at_ns, until_ns = take_lead(walker, part);
	if (until_ns == at_ns)
		return;
	const Thread *thread = &walker->timeline->threads[part->thread];
	bool unborn = thread->span_count && part->at_ns < thread->start_ns;
	bool alive = thread->span_count && !unborn && part->at_ns < thread->end_ns;
	const Span *span = alive ? span_at(walker, thread, part->at_ns) : NULL;
	int64_t end_ns = MIN(until_ns, span ? span_end_ns(span) : unborn ? thread->start_ns : INT64_MAX);
	Segment piece = {
		part->at_ns, end_ns - part->at_ns, part->waiter, thread->id, thread->id, STATE_UNKNOWN, EVIDENCE_SEEN,
	};
	part->at_ns = end_ns;

	if (unborn && can_follow_creator(walker, thread)) {
		push(walker, (Part){ thread->creator, piece.blame, 0, piece.start_ns, end_ns, 0 });
		return;
	}
	if (!span) {
		emit_link(walker, piece, thread->id, unborn ? STACK_STARTING : STACK_EXITING, EVIDENCE_SEEN);
		return;
	}
	if (!piece.blame) {
		walker->switches += span->state != SPAN_RUNNING && !walker->is_off_cpu;
		walker->is_off_cpu = span->state != SPAN_RUNNING;
	}
	piece.state = span_state(walker->timeline, span);
	if (piece.state == STATE_THREAD) {
		Blocker blocker = wait_blocker_at(walker->timeline, thread->id, span, at_ns);
		part->at_ns = MIN(end_ns, blocker.until_ns);
		piece.duration_ns = part->at_ns - at_ns;
		if (blocker.thread != thread->id && !closes_ring(walker, blocker.thread, at_ns)) {
			push_blocker(walker, part, span, blocker.thread, at_ns);
			return;
		}
	}
	piece.state = piece.state == STATE_THREAD ? STATE_UNKNOWN : piece.state;
	emit_span(walker, piece, thread, span);
}

static void walk_part(PathWalker *walker, Part first)
{
	push(walker, first);
	while (walker->part_count) {
		Part *part = &walker->parts[walker->part_count - 1];
		if (part->at_ns < part->end_ns) {
			advance(walker, part);
		} else {
			walker->cursors[part->releases].waiting -= part->releases != 0;
			walker->leads->len = part->first_lead;
			walker->part_count--;
		}
	}
}

static void begin_walk(PathWalker *walker, SegmentVisitor visit, void *data, bool looks_back)
{
	walker->visit = visit;
	walker->data = data;
	walker->looks_back = looks_back;
	walker->switches = 0;
	walker->is_off_cpu = false;
}

/* Returns the link of a request's own wait. */
static BlameId walk_wait(PathWalker *walker, const Leg *leg, BlameId waiter)
{
	BlameId link = blame_add(walker->blames, waiter, name_at(walker, leg->thread, leg->start_ns), leg->stack,
	                         leg->state, leg->wait);
	if (leg->state != STATE_THREAD)
		emit(walker, (Segment){ leg->start_ns, leg->end_ns - leg->start_ns, link, leg->thread, leg->thread,
		                        leg->state, EVIDENCE_SEEN });
	return link;
}

uint32_t path_walk(PathWalker *walker, const Execution *execution, SegmentVisitor visit, void *data)
{
	begin_walk(walker, visit, data, !execution);
	path_route(walker->timeline, execution, walker->legs);
	BlameId waiters[MOST_TIERS + 2] = { 0 }; /* By depth. */
	for (guint i = 0; i < walker->legs->len; i++) {
		const Leg *leg = &g_array_index(walker->legs, Leg, i);
		BlameId waiter = waiters[leg->depth];
		if (leg->wait)
			waiters[leg->depth + 1] = walk_wait(walker, leg, waiter);
		else
			walk_part(walker, (Part){ leg->thread, waiter, 0, leg->start_ns, leg->end_ns, 0 });
	}
	return walker->switches;
}

void path_walk_thread(PathWalker *walker, ThreadId thread, int64_t from_ns, int64_t to_ns, SegmentVisitor visit,
                      void *data)
{
	begin_walk(walker, visit, data, false);
	walk_part(walker, (Part){ .thread = thread, .at_ns = from_ns, .end_ns = to_ns });
}

typedef struct {
	Blames *blames;
	Segment pending;
	SegmentVisitor visit;
	void *data;
} Joiner;

static void join(const Segment *segment, void *data)
{
	Joiner *joiner = data;
	Segment *pending = &joiner->pending;
	if (pending->duration_ns && pending->thread == segment->thread && pending->on_path == segment->on_path &&
	    blame_context(joiner->blames, pending->blame) == blame_context(joiner->blames, segment->blame)) {
		pending->evidence = segment->duration_ns > pending->duration_ns ? segment->evidence : pending->evidence;
		pending->duration_ns += segment->duration_ns;
		return;
	}
	if (pending->duration_ns)
		joiner->visit(pending, joiner->data);
	*pending = *segment;
}

void path_walk_joined(PathWalker *walker, const Execution *execution, SegmentVisitor visit, void *data)
{
	Joiner joiner = { .blames = walker->blames, .visit = visit, .data = data };
	path_walk(walker, execution, join, &joiner);
	if (joiner.pending.duration_ns)
		visit(&joiner.pending, data);
}
