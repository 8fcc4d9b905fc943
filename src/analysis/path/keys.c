#include "analysis/path/keys.h"

#include "timeline/places.h"

typedef struct {
	const Timeline *timeline;
	const char *program; /* The name of its first thread. */
	GHashTable *build_ids;
	IdTable links;    /* Keys by BlameId. */
	IdTable contexts; /* Keys by parent key and context. */
} Side;

struct ChainKeys {
	ContextTree *tree;
	Side sides[2];
	bool two_recordings;
};

static Side side_new(const Timeline *timeline)
{
	Side side = { .timeline = timeline, .program = "", .build_ids = g_hash_table_new(g_str_hash, g_str_equal) };
	for (ModuleId id = 1; timeline && id < timeline->trace->modules->len; id++)
		if (*trace_module(timeline->trace, id)->build_id)
			g_hash_table_add(side.build_ids, (void *)trace_module(timeline->trace, id)->build_id);
	for (ThreadId id = 1; timeline && id < timeline->thread_count && !*side.program; id++)
		if (!timeline->threads[id].outside)
			side.program = timeline->threads[id].name;
	return side;
}

ChainKeys *chain_keys_new(const Timeline *timeline, const Timeline *baseline)
{
	ChainKeys *keys = g_new(ChainKeys, 1);
	*keys = (ChainKeys){ context_tree_new(), { side_new(timeline), side_new(baseline) }, baseline != NULL };
	return keys;
}

void chain_keys_free(ChainKeys *keys)
{
	for (Side *side = keys->sides; side < keys->sides + 2; side++) {
		g_hash_table_unref(side->build_ids);
		id_table_clear(&side->links);
		id_table_clear(&side->contexts);
	}
	context_tree_free(keys->tree);
	g_free(keys);
}

ContextTree *chain_keys_tree(const ChainKeys *keys)
{
	return keys->tree;
}

static Side *side_of(ChainKeys *keys, Chain chain)
{
	return &keys->sides[blames_timeline(chain.blames) != keys->sides[0].timeline];
}

/* "worker-12" and "worker-3" are of one family. */
static char *thread_family(const Side *side, const char *name)
{
	GString *family = g_string_new(NULL);
	for (name = name == side->program ? "[program]" : name; *name; name++)
		if (!g_ascii_isdigit(name[0]) || !g_ascii_isdigit(name[1]))
			g_string_append_c(family, g_ascii_isdigit(*name) ? '#' : *name);
	return g_string_free(family, FALSE);
}

static ContextId append_function(ChainKeys *keys, const Side *side, ContextId key, const Context *context)
{
	const Side *other = &keys->sides[side == keys->sides];
	if (!keys->two_recordings || !place_is_unnamed(context->name) ||
	    g_hash_table_contains(other->build_ids, context->module->build_id))
		return context_append_label(keys->tree, key, context->name);
	g_autofree char *name =
		g_strconcat("unnamed code in ",
	                    context->module->kind == MODULE_PROGRAM ? "the program" : context->module->name, NULL);
	return context_append_label(keys->tree, key, name);
}

static ContextId append_to_culprit(ChainKeys *keys, Side *side, ContextId key, StackId stack)
{
	const ContextTree *contexts = side->timeline->contexts;
	ContextId culprit = timeline_culprit(side->timeline, stack);
	ContextId known = id_table_find(&side->contexts, key, culprit);
	if (known || !culprit)
		return known ? known : key;

	uint32_t depth = context_get(contexts, culprit)->depth;
	g_autofree ContextId *outermost_first = g_new(ContextId, depth);
	for (ContextId id = culprit; id; id = context_get(contexts, id)->parent)
		outermost_first[context_get(contexts, id)->depth - 1] = id;
	ContextId inner = key;
	for (uint32_t i = 0; i < depth; i++)
		inner = append_function(keys, side, inner, context_get(contexts, outermost_first[i]));
	id_table_set(&side->contexts, key, culprit, inner);
	return inner;
}

/* A request's own wait has no stack to tell it from another. A peer's port may differ between two recordings. */
static char *way_of_waiting(const ChainKeys *keys, Chain chain)
{
	const char *label = blame_request_label(chain.blames, chain.id);
	ObjectId peer = timeline_wait(blames_timeline(chain.blames), chain_last(chain)->wait)->object;
	return label ? g_strdup_printf(" %s %u", label, keys->two_recordings ? 0 : peer) : g_strdup("");
}

static ContextId link_key(ChainKeys *keys, Chain chain, bool is_last)
{
	Side *side = side_of(keys, chain);
	ContextId key = id_table_find(&side->links, chain.id, is_last);
	if (key)
		return key;
	const Blame *blame = chain_last(chain);
	key = blame->waiter ? link_key(keys, (Chain){ chain.blames, blame->waiter }, false) : CONTEXT_ROOT;
	g_autofree char *family = thread_family(side, blame->thread), *way = way_of_waiting(keys, chain);
	g_autofree char *label = g_strdup_printf("%u %s%s", blame->state,
	                                         is_last && !keys->two_recordings ? blame->thread : family, way);
	key = append_to_culprit(keys, side, context_append_label(keys->tree, key, label), blame->stack);
	id_table_set(&side->links, chain.id, is_last, key);
	return key;
}

ContextId chain_key(ChainKeys *keys, Chain chain)
{
	return link_key(keys, chain, true);
}

ContextId chain_culprit_key(ChainKeys *keys, Chain chain)
{
	Side *side = side_of(keys, chain);
	const Blame *last = chain_last(chain);
	bool is_kept_back = last->state == STATE_RUNNABLE || last->state == STATE_THROTTLED;
	/* Whether a thread runs while we wait for it or for its CPU is often the scheduler's whim. */
	bool holds_cpu = is_kept_back && last->rival && last->stack;
	bool is_anywhere = is_kept_back && !holds_cpu;
	bool is_bystander = last->rival && !last->stack && last->state != STATE_OUTSIDE;
	g_autofree char *family = thread_family(side, is_bystander ? "" : last->thread),
			*way = way_of_waiting(keys, chain);
	g_autofree char *label = g_strdup_printf("theme %u %u %s%s", holds_cpu ? STATE_RUNNING : last->state,
	                                         last->rival && !holds_cpu ? 2 : last->waiter != 0, family, way);
	ContextId key = context_append_label(keys->tree, CONTEXT_ROOT, label);
	if (is_anywhere)
		return key;
	BlameId culprit = holds_cpu ? chain.id : blame_culprit(chain.blames, chain.id);
	return append_to_culprit(keys, side, key, blame_get(chain.blames, culprit)->stack);
}
