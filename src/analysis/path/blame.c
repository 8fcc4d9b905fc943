#include "analysis/path/blame.h"

#include "timeline/ownership.h"

enum {
	MAX_WAITS_IN_CHAIN = 12,
	STATE_BITS = 4,
};

typedef struct {
	Blame blame;
	BlameId stands_as; /* For a wait: what blame_add_wait() returns. */
	ContextId context;
} Link;

struct Blames {
	const Timeline *timeline;
	GArray *links;
	IdTable kinds;    /* Numbers each combination of a thread's name, a state and a syscall. */
	IdTable link_ids; /* By waiter, stack and kind. */
	struct {
		uint32_t detail, kind;
	} (*recent_kinds)[PATH_WAITING + 1]; /* By thread and state. */
};

const char *path_state_name(PathState state)
{
	static const char *const names[] = {
		"running", "runnable", "throttled", "timer", "disk", "page fault", "network", "outside task", "unknown",
	};
	return names[state];
}

const char *path_state_key(PathState state)
{
	return state == PATH_PAGE_FAULT ? "page_fault"
	       : state == PATH_OUTSIDE  ? "outside_task"
	                                : path_state_name(state);
}

Blames *blames_new(const Timeline *timeline)
{
	Blames *blames = g_new0(Blames, 1);
	blames->timeline = timeline;
	blames->links = g_array_new(FALSE, TRUE, sizeof(Link));
	g_array_set_size(blames->links, 1);
	blames->recent_kinds = g_malloc0_n(timeline->thread_count, sizeof *blames->recent_kinds);
	return blames;
}

void blames_free(Blames *blames)
{
	g_array_unref(blames->links);
	id_table_clear(&blames->kinds);
	id_table_clear(&blames->link_ids);
	g_free(blames->recent_kinds);
	g_free(blames);
}

const Timeline *blames_timeline(const Blames *blames)
{
	return blames->timeline;
}

uint32_t blames_count(const Blames *blames)
{
	return blames->links->len;
}

static Link *link_of(const Blames *blames, BlameId id)
{
	return &g_array_index(blames->links, Link, id);
}

const Blame *blame_get(const Blames *blames, BlameId id)
{
	return &link_of(blames, id)->blame;
}

static const char *name_of(const Blames *blames, ThreadId thread)
{
	static const char unnamed[] = "[other tasks]";
	return thread && thread != THREAD_UNKNOWN ? blames->timeline->threads[thread].name : unnamed;
}

static uint32_t kind_of(Blames *blames, ThreadId thread, PathState state, uint16_t syscall)
{
	thread = thread == THREAD_UNKNOWN ? 0 : thread;
	uint32_t detail = (uint32_t)syscall << STATE_BITS | state;
	typeof(**blames->recent_kinds) *recent = &blames->recent_kinds[thread][state];
	if (!recent->kind || recent->detail != detail) {
		recent->detail = detail;
		recent->kind = id_table_intern(&blames->kinds, detail, (uintptr_t)name_of(blames, thread),
		                               blames->kinds.count + 1);
	}
	return recent->kind;
}

static BlameId append_link(Blames *blames, Blame blame)
{
	const Blame *waiter = blame_get(blames, blame.waiter);
	bool is_ready = blame.state == PATH_RUNNABLE || blame.state == PATH_THROTTLED;
	SpanState state = blame.state == PATH_RUNNING ? SPAN_RUNNING : is_ready ? SPAN_RUNNABLE : SPAN_BLOCKED;
	blame.own_state = blame.waiter ? waiter->own_state : state;
	blame.depth = blame.waiter ? waiter->depth + 1 : 0;
	blame.rival = blame.waiter && waiter->state != PATH_WAITING;
	g_array_append_val(blames->links, ((Link){ .blame = blame }));
	return blames->links->len - 1;
}

BlameId blame_add(Blames *blames, BlameId waiter, ThreadId thread, StackId stack, PathState state, uint16_t syscall)
{
	uint64_t key = (uint64_t)stack << 32 | kind_of(blames, thread, state, syscall);
	BlameId id = id_table_intern(&blames->link_ids, waiter, key, blames->links->len);
	if (id == blames->links->len)
		append_link(blames, (Blame){ waiter, stack, name_of(blames, thread), syscall, .state = state });
	return id;
}

/* The trace does not say which lock a thread waits for. Waiting in the same way and place is the evidence. */
static bool waits_for_the_same(const Timeline *timeline, const Blame *a, const Blame *b)
{
	if (a->syscall != b->syscall || a->stack < STACK_FIRST_FREE || b->stack < STACK_FIRST_FREE)
		return false;
	WaitMechanism mechanism = wait_mechanism(timeline, a->stack, a->syscall);
	if (mechanism != wait_mechanism(timeline, b->stack, b->syscall))
		return false;
	StackPlace here = stack_culprit(timeline->trace, a->stack), there = stack_culprit(timeline->trace, b->stack);
	if (wait_is_for_lock(mechanism))
		return here.location->function == there.location->function;
	bool is_futex = mechanism == WAIT_FUTEX || mechanism == WAIT_SEMAPHORE || mechanism == WAIT_CONDITION;
	return here.stack == there.stack && (is_futex || a->thread == b->thread);
}

static BlameId choose_stand_in(Blames *blames, BlameId id)
{
	Blame wait = *blame_get(blames, id);
	for (BlameId earlier = wait.waiter; earlier; earlier = blame_get(blames, earlier)->waiter)
		if (waits_for_the_same(blames->timeline, blame_get(blames, earlier), &wait))
			return earlier;
	if (wait.depth < MAX_WAITS_IN_CHAIN)
		return id;
	if (blame_get(blames, wait.waiter)->skips)
		return wait.waiter;
	BlameId skipping = blame_add(blames, wait.waiter, THREAD_UNKNOWN, STACK_NONE, PATH_WAITING, SYSCALL_NONE);
	link_of(blames, skipping)->blame.skips = true;
	return skipping;
}

BlameId blame_add_wait(Blames *blames, BlameId waiter, ThreadId thread, const Span *blocked)
{
	BlameId id = blame_add(blames, waiter, thread, blocked->stack, PATH_WAITING, blocked->syscall);
	if (!link_of(blames, id)->stands_as) {
		BlameId stand_in = choose_stand_in(blames, id);
		link_of(blames, id)->stands_as = stand_in;
	}
	return link_of(blames, id)->stands_as;
}

char *blame_label(const Blames *blames, BlameId id)
{
	const Blame *blame = blame_get(blames, id);
	if (blame->thread == name_of(blames, THREAD_UNKNOWN))
		return g_strdup(blame->skips ? "[more threads]" : blame->thread);
	return g_strdup_printf("[thread %s]", blame->thread);
}

ContextId blame_context(Blames *blames, BlameId id)
{
	Link *link = link_of(blames, id);
	if (!id || link->context)
		return link->context;

	const Blame *blame = &link->blame;
	ContextTree *tree = blames->timeline->contexts;
	ContextId context = blame_context(blames, blame->waiter);
	if (blame->waiter) {
		g_autofree char *label = blame_label(blames, id);
		context = context_append_label(tree, context, label);
	}
	context = context_append_stack(tree, context, blames->timeline->trace, blame->stack);
	if (!blame->rival && blame->state != PATH_RUNNING && blame->state != PATH_WAITING) {
		g_autofree char *label = g_strdup_printf("[%s]", path_state_name(blame->state));
		context = context_append_label(tree, context, label);
	}
	return link->context = context;
}

BlameId blame_culprit(const Blames *blames, BlameId id)
{
	const Timeline *timeline = blames->timeline;
	BlameId with_stack = 0;
	for (BlameId at = id; at; at = blame_get(blames, at)->waiter) {
		StackId stack = blame_get(blames, at)->stack;
		if (!stack)
			continue;
		if (context_get(timeline->contexts, timeline_culprit(timeline, stack))->own)
			return at;
		with_stack = with_stack ? with_stack : at;
	}
	return with_stack ? with_stack : id;
}
