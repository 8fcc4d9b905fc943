#include "analysis/path/blame.h"

#include "analysis/path/thresholds.h"

enum {
	STATE_BITS = 4,
	RECENT_COUNT = 1 << 10,
};

static const char UNNAMED[] = "[other tasks]";

typedef struct {
	Blame blame;
	BlameId stands_as; /* For a wait: what blame_add_wait() returns. */
	ContextId context;
} Link;

struct Blames {
	const Timeline *timeline;
	GArray *links;
	Patterns *patterns;
	uint32_t requests;
	IdTable kinds;    /* Numbers each combination of a thread's name, a state and a wait. */
	IdTable link_ids; /* By waiter, stack and kind. */
	IdSlot recent_kinds[RECENT_COUNT];
};

Blames *blames_new(const Timeline *timeline)
{
	Blames *blames = g_new0(Blames, 1);
	blames->timeline = timeline;
	blames->links = g_array_new(FALSE, TRUE, sizeof(Link));
	g_array_set_size(blames->links, 1);
	return blames;
}

void blames_free(Blames *blames)
{
	g_array_unref(blames->links);
	id_table_clear(&blames->kinds);
	id_table_clear(&blames->link_ids);
	g_clear_pointer(&blames->patterns, patterns_free);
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

const Patterns *blames_patterns(Blames *blames)
{
	return blames->patterns = blames->patterns ?: patterns_find(blames->timeline);
}

void blames_set_requests(Blames *blames, uint32_t count)
{
	blames->requests = count;
}

uint32_t blames_requests(const Blames *blames)
{
	return blames->requests;
}

static uint32_t kind_of(Blames *blames, NameId name, State state, WaitId wait)
{
	uint64_t detail = (uint64_t)wait << STATE_BITS | state;
	IdSlot *recent = &blames->recent_kinds[(detail + (uint64_t)name * 61) % RECENT_COUNT];
	if (!recent->id || recent->wide != detail || recent->narrow != name)
		*recent = (IdSlot){ detail, name,
			            id_table_intern(&blames->kinds, name, detail, blames->kinds.count + 1) };
	return recent->id;
}

static BlameId append_link(Blames *blames, Blame blame)
{
	const Blame *waiter = blame_get(blames, blame.waiter);
	bool is_ready = blame.state == STATE_RUNNABLE || blame.state == STATE_THROTTLED;
	SpanState state = blame.state == STATE_RUNNING ? SPAN_RUNNING : is_ready ? SPAN_RUNNABLE : SPAN_BLOCKED;
	blame.own_state = blame.waiter ? waiter->own_state : state;
	blame.need = MAX(waiter->need, timeline_wait(blames->timeline, waiter->wait)->purpose);
	blame.depth = blame.waiter ? waiter->depth + 1 : 0;
	blame.rival = blame.waiter && waiter->state != STATE_THREAD;
	g_array_append_val(blames->links, ((Link){ .blame = blame }));
	return blames->links->len - 1;
}

BlameId blame_add(Blames *blames, BlameId waiter, NameId name, StackId stack, State state, WaitId wait)
{
	uint64_t key = (uint64_t)stack << 32 | kind_of(blames, name, state, wait);
	BlameId id = id_table_intern(&blames->link_ids, waiter, key, blames->links->len);
	if (id == blames->links->len)
		append_link(blames, (Blame){ waiter, stack,
		                             name == NAME_UNKNOWN ? UNNAMED : timeline_name(blames->timeline, name),
		                             wait, .state = state });
	return id;
}

static bool waits_for_the_same(const Timeline *timeline, const Blame *a, const Blame *b)
{
	LockId lock = timeline_wait(timeline, a->wait)->lock;
	if (lock)
		return lock == timeline_wait(timeline, b->wait)->lock;
	return a->wait == b->wait && a->stack == b->stack && a->stack >= STACK_FIRST_FREE && a->thread == b->thread;
}

static BlameId choose_stand_in(Blames *blames, BlameId id)
{
	Blame wait = *blame_get(blames, id);
	for (BlameId earlier = wait.waiter; earlier; earlier = blame_get(blames, earlier)->waiter)
		if (waits_for_the_same(blames->timeline, blame_get(blames, earlier), &wait))
			return earlier;
	if (wait.depth < MOST_WAITS_IN_CHAIN)
		return id;
	if (blame_get(blames, wait.waiter)->skips)
		return wait.waiter;
	BlameId skipping = blame_add(blames, wait.waiter, NAME_UNKNOWN, STACK_NONE, STATE_THREAD, 0);
	link_of(blames, skipping)->blame.skips = true;
	return skipping;
}

BlameId blame_add_wait(Blames *blames, BlameId waiter, NameId name, const Span *blocked)
{
	BlameId id = blame_add(blames, waiter, name, blocked->stack, STATE_THREAD, blocked->wait);
	if (!link_of(blames, id)->stands_as) {
		BlameId stand_in = choose_stand_in(blames, id);
		link_of(blames, id)->stands_as = stand_in;
	}
	return link_of(blames, id)->stands_as;
}

char *blame_label(const Blames *blames, BlameId id)
{
	const Blame *blame = blame_get(blames, id);
	if (blame->thread == UNNAMED)
		return g_strdup(blame->skips ? "[more threads]" : blame->thread);
	return g_strdup_printf("[thread %s]", blame->thread);
}

const char *blame_request_label(const Blames *blames, BlameId id)
{
	const Blame *blame = blame_get(blames, id);
	if (blame->stack || !blame->wait)
		return NULL;
	WaitMechanism how = timeline_wait(blames->timeline, blame->wait)->mechanism;
	return how == WAIT_UNREAD       ? "[unread]"
	       : how == WAIT_SET_ASIDE  ? "[set aside]"
	       : how == WAIT_UNFOLLOWED ? "[goroutine not followed]"
	       : how == WAIT_REPLY      ? "[call]"
	                                : "[upload]";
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
	if (blame_request_label(blames, id))
		context = context_append_label(tree, context, blame_request_label(blames, id));
	if (!blame->rival && blame->state != STATE_RUNNING && blame->state != STATE_THREAD) {
		g_autofree char *label = g_strdup_printf("[%s]", state_name(blame->state));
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
