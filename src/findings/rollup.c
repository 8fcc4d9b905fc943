#include "findings/rollup.h"

#include "base/units.h"
#include "findings/thresholds.h"
#include "findings/vote.h"
#include "timeline/ownership.h"
#include "timeline/places.h"

#include <float.h>
#include <string.h>

typedef struct {
	const Timeline *timeline;
	const GArray *items;
	ContextId *anchors; /* By item. */
	bool *taken;
	GArray *rollups;
	double least_ns;
	IdTable rollup_ids;
} Gatherer;

static ContextId find_anchor(const Timeline *timeline, StackId stack)
{
	const ContextTree *tree = timeline->contexts;
	ContextId culprit = timeline_culprit(timeline, stack);
	const Module *module = context_get(tree, culprit)->module;
	for (ContextId id = culprit; id && context_get(tree, id)->module == module; id = context_get(tree, id)->parent)
		if (!place_is_unnamed(context_get(tree, id)->name))
			return context_get(tree, id)->own ? id : culprit;
	return culprit;
}

/* Items with equal keys belong to one place. */
static const void *place_key(const Gatherer *gatherer, guint item, RollupKind *kind)
{
	const Context *anchor = context_get(gatherer->timeline->contexts, gatherer->anchors[item]);
	*kind = !anchor->module || anchor->module->kind == MODULE_LABEL ? ROLLUP_THREAD
	        : place_is_unnamed(anchor->name)                        ? ROLLUP_MODULE
	                                                                : ROLLUP_FUNCTION;
	if (*kind == ROLLUP_THREAD)
		return g_array_index(gatherer->items, RollupItem, item).thread;
	return *kind == ROLLUP_MODULE ? (const void *)anchor->module : anchor->name;
}

/* Opens the rollup if the key is new. */
static uint32_t find_rollup(Gatherer *gatherer, RollupKind kind, const void *key, ContextId context)
{
	uint32_t id = id_table_intern(&gatherer->rollup_ids, kind, (uintptr_t)key, gatherer->rollups->len + 1);
	if (id > gatherer->rollups->len)
		g_array_append_vals(gatherer->rollups,
		                    &(Rollup){ kind, context, .items = g_array_new(FALSE, FALSE, sizeof(RollupItem)) },
		                    1);
	return id;
}

static void take_item(Gatherer *gatherer, uint32_t rollup_id, guint item)
{
	Rollup *rollup = &g_array_index(gatherer->rollups, Rollup, rollup_id - 1);
	g_array_append_val(rollup->items, g_array_index(gatherer->items, RollupItem, item));
	rollup->ns += g_array_index(gatherer->items, RollupItem, item).ns;
	gatherer->taken[item] = true;
}

static void gather_by_place(Gatherer *gatherer)
{
	g_auto(Vote) sums = { 0 };

	RollupKind kind;
	for (guint i = 0; i < gatherer->items->len; i++) {
		const void *key = place_key(gatherer, i, &kind);
		double sum_ns = vote_add(&sums, key, kind, NULL, g_array_index(gatherer->items, RollupItem, i).ns);
		if (sum_ns >= gatherer->least_ns)
			find_rollup(gatherer, kind, key, CONTEXT_ROOT);
	}
	for (guint i = 0; i < gatherer->items->len; i++) {
		const void *key = place_key(gatherer, i, &kind);
		uint32_t id = id_table_find(&gatherer->rollup_ids, kind, (uintptr_t)key);
		if (id)
			take_item(gatherer, id, i);
	}
}

typedef struct {
	double loose_ns;
	bool above_place; /* Something beneath it is already named. */
	uint32_t rollup;
} Node;

static void gather_by_caller(Gatherer *gatherer)
{
	const ContextTree *tree = gatherer->timeline->contexts;
	g_autofree Node *nodes = g_new0(Node, context_count(tree));
	for (guint i = 0; i < gatherer->items->len; i++) {
		Node *node = &nodes[gatherer->anchors[i]];
		node->above_place |= gatherer->taken[i];
		node->loose_ns += gatherer->taken[i] ? 0 : g_array_index(gatherer->items, RollupItem, i).ns;
	}
	for (ContextId id = context_count(tree) - 1; id; id--) {
		const Context *context = context_get(tree, id);
		Node *node = &nodes[id], *parent = &nodes[context->parent];
		/* A remainder says little, so it has to be larger. */
		if (node->loose_ns >= gatherer->least_ns * (node->above_place ? 2 : 1) && context->own &&
		    !place_is_unnamed(context->name))
			node->rollup = find_rollup(gatherer, node->above_place ? ROLLUP_REST : ROLLUP_SUBTREE,
			                           context->name, id);
		parent->above_place |= node->above_place || node->rollup;
		parent->loose_ns += node->rollup ? 0 : node->loose_ns;
	}
	for (ContextId id = 1; id < context_count(tree); id++)
		nodes[id].rollup = nodes[id].rollup ?: nodes[context_get(tree, id)->parent].rollup;
	for (guint i = 0; i < gatherer->items->len; i++)
		if (!gatherer->taken[i] && nodes[gatherer->anchors[i]].rollup)
			take_item(gatherer, nodes[gatherer->anchors[i]].rollup, i);
}

static const Location *find_location(const Trace *trace, StackId stack, const char *function)
{
	for (; stack; stack = trace_stack(trace, stack)->outer) {
		const Frame *frame = stack_leaf(trace, stack);
		for (int i = frame->location_count - 1; i >= 0; i--)
			if (g_str_equal(frame_locations(trace, frame)[i].function, function))
				return &frame_locations(trace, frame)[i];
	}
	return NULL;
}

static void choose_context(const Timeline *timeline, Rollup *rollup)
{
	g_auto(Vote) contexts = { 0 };
	for (guint i = 0; i < rollup->items->len; i++) {
		const RollupItem *item = &g_array_index(rollup->items, RollupItem, i);
		ContextId anchor = find_anchor(timeline, item->stack);
		const char *name = context_get(timeline->contexts, anchor)->name;
		/* A module's largest function is wanted, but a function's largest caller. */
		vote_add(&contexts, name, rollup->kind == ROLLUP_MODULE ? 0 : anchor, item, item->ns);
	}
	const RollupItem *winner = contexts.winner ? contexts.winner : (const void *)rollup->items->data;
	rollup->context = find_anchor(timeline, winner->stack);
	if (rollup->kind == ROLLUP_MODULE && contexts.winner_ns >= MODULE_DOMINANT_SHARE * rollup->ns)
		rollup->kind = ROLLUP_FUNCTION;
}

static int compare_items(const void *left, const void *right)
{
	const RollupItem *a = left, *b = right;
	return COMPARE(b->ns, a->ns) ?: COMPARE(a->stack, b->stack);
}

static uintptr_t culprit_key(const Timeline *timeline, StackId stack)
{
	return (uintptr_t)context_get(timeline->contexts, timeline_culprit(timeline, stack))->name;
}

static void describe(const Timeline *timeline, Rollup *rollup)
{
	const Trace *trace = timeline->trace;
	g_array_sort(rollup->items, compare_items);
	if (!rollup->context)
		choose_context(timeline, rollup);
	const Context *context = context_get(timeline->contexts, rollup->context);

	g_auto(Vote) lines = { 0 }, callees = { 0 }, leaves = { 0 }, states = { 0 };
	const RollupItem *items = (const RollupItem *)rollup->items->data;
	rollup->thread = items->thread;
	for (const RollupItem *item = items; item < items + rollup->items->len; item++) {
		const Location *location = find_location(trace, item->stack, context->name);
		StackTraits traits = *stack_traits(timeline, item->seen);
		const char *leaf = frame_locations(trace, stack_leaf(trace, item->stack))->function;
		if (location)
			vote_add(&lines, location->file, location->line, location, item->ns);
		if (traits.entry && !g_str_equal(traits.entry, context->name))
			vote_add(&callees, traits.entry, 0, traits.entry, item->ns);
		if (traits.work == WORK_LIBRARY)
			vote_add(&leaves, leaf, 0, leaf, item->ns);
		if (place_is_unnamed(stack_culprit(trace, item->stack).location->function))
			rollup->nameless_ns += item->ns;
		/* The disk is what a call waits for, even where it also runs for longer. */
		vote_add(&states, NULL, item->state, item,
		         item->state == STATE_DISK ? item->ns / LEAST_WAIT_BESIDE_CPU : item->ns);
		rollup->work_ns[traits.work] += item->state == STATE_RUNNING ? item->ns : 0;
		rollup->thread = rollup->thread == item->thread ? rollup->thread : NULL;
		id_table_set(&rollup->culprits, 0, culprit_key(timeline, item->stack), 1);
	}
	rollup->location = lines.winner ? lines.winner : context_get(timeline->contexts, rollup->context)->location;
	rollup->callee = callees.winner;
	rollup->callee_ns = callees.winner_ns;
	rollup->leaf = leaves.winner;
	rollup->leaf_ns = leaves.winner_ns;
	for (rollup->typical = items;
	     states.winner && rollup->typical->state != ((const RollupItem *)states.winner)->state;)
		rollup->typical++;
}

bool rollup_covers(const Timeline *timeline, const Rollup *rollup, StackId stack)
{
	return id_table_find(&rollup->culprits, 0, culprit_key(timeline, stack)) != 0;
}

static int compare_rollups(const void *left, const void *right, void *tree)
{
	const Rollup *a = left, *b = right;
	return COMPARE(b->ns, a->ns) ?: context_compare(tree, a->context, b->context) ?: g_strcmp0(a->thread, b->thread);
}

static void clear_rollup(void *rollup)
{
	g_array_unref(((Rollup *)rollup)->items);
	id_table_clear(&((Rollup *)rollup)->culprits);
}

GArray *rollup_gather(const Timeline *timeline, const GArray *items, double least_ns)
{
	g_autofree ContextId *anchors = g_new(ContextId, items->len);
	g_autofree bool *taken = g_new0(bool, items->len);
	for (guint i = 0; i < items->len; i++)
		anchors[i] = find_anchor(timeline, g_array_index(items, RollupItem, i).stack);
	GArray *rollups = g_array_new(FALSE, FALSE, sizeof(Rollup));
	g_array_set_clear_func(rollups, clear_rollup);

	Gatherer gatherer = { timeline, items, anchors, taken, rollups, .least_ns = MAX(least_ns, DBL_MIN) };
	gather_by_place(&gatherer);
	gather_by_caller(&gatherer);
	id_table_clear(&gatherer.rollup_ids);
	for (guint i = 0; i < rollups->len; i++)
		describe(timeline, &g_array_index(rollups, Rollup, i));
	g_array_sort_with_data(rollups, compare_rollups, timeline->contexts);
	return rollups;
}
