#include "analysis/path/causes.h"

#include "analysis/path/keys.h"
#include "analysis/path/thresholds.h"
#include "timeline/ownership.h"
#include "timeline/places.h"

#include <math.h>

typedef struct {
	ContextId key;
	ContextId culprit_key;
	/* The chains with the least and the greatest weight. */
	Chain extremes[2];
	double extreme_ns[2];
} CauseDetail;

struct CauseKeys {
	ChainKeys *chains;
	IdTable cause_ids;
	GArray *details;
};

Causes *causes_new(const Timeline *timeline, const Timeline *baseline)
{
	Causes *causes = g_new0(Causes, 1);
	causes->causes = g_array_new(FALSE, TRUE, sizeof(Cause));
	causes->themes = g_array_new(FALSE, TRUE, sizeof(Theme));
	causes->keys = g_new0(struct CauseKeys, 1);
	causes->keys->chains = chain_keys_new(timeline, baseline);
	causes->keys->details = g_array_new(FALSE, TRUE, sizeof(CauseDetail));
	return causes;
}

void causes_free(Causes *causes)
{
	chain_keys_free(causes->keys->chains);
	id_table_clear(&causes->keys->cause_ids);
	g_array_unref(causes->keys->details);
	g_free(causes->keys);
	g_array_unref(causes->causes);
	g_array_unref(causes->themes);
	g_free(causes);
}

static CauseDetail *detail_of(const Causes *causes, uint32_t index)
{
	return &g_array_index(causes->keys->details, CauseDetail, index);
}

uint32_t causes_add(Causes *causes, Chain chain, double ns)
{
	ContextId key = chain_key(causes->keys->chains, chain);
	uint32_t index = id_table_intern(&causes->keys->cause_ids, key, 0, causes->causes->len + 1) - 1;
	if (index == causes->causes->len) {
		CauseDetail first = {
			key, chain_culprit_key(causes->keys->chains, chain), { chain, chain }, { ns, ns }
		};
		g_array_append_val(causes->keys->details, first);
		g_array_set_size(causes->causes, index + 1);
	}
	CauseDetail *detail = detail_of(causes, index);
	if (ns < detail->extreme_ns[0] || ns > detail->extreme_ns[1]) {
		bool is_greatest = ns > detail->extreme_ns[1];
		detail->extremes[is_greatest] = chain;
		detail->extreme_ns[is_greatest] = ns;
	}
	Cause *cause = &g_array_index(causes->causes, Cause, index);
	cause->ns += ns;
	if (chain_last(chain)->state == STATE_RUNNING)
		cause->work_ns[stack_traits(blames_timeline(chain.blames), chain_last(chain)->stack)->work] += ns;
	cause->example = detail->extremes[cause->ns >= 0];
	return index;
}

uint32_t causes_theme_of(const Causes *causes, Chain chain)
{
	uint32_t id = id_table_find(&causes->keys->cause_ids, chain_key(causes->keys->chains, chain), 0);
	return id ? causes_at(causes, id - 1)->theme : UINT32_MAX;
}

typedef struct {
	ContextId kind; /* The label at the root of this key. */
	double unclaimed_ns;
	uint32_t functions; /* How many causes make up `unclaimed_ns`. */
	ContextId gatherer; /* This key or the nearest above it that stands for its callees. */
	ContextId job;      /* The outermost key, this or one above, whose callees without source are one job. */
} KeyNode;

/* Numbers the combinations of a kind and a function, from 1. */
static uint32_t function_number(IdTable *numbers, const ContextTree *tree, const KeyNode *nodes, ContextId key)
{
	return id_table_intern(numbers, nodes[key].kind, (uintptr_t)context_get(tree, key)->name, numbers->count + 1);
}

/* Small amounts rise through their callers until they add up to something. Children have larger ids. */
static void choose_gatherers(const ContextTree *tree, KeyNode *nodes, double small_ns)
{
	for (ContextId key = context_count(tree); --key;) {
		ContextId parent = context_get(tree, key)->parent;
		if (parent && fabs(nodes[key].unclaimed_ns) >= small_ns && nodes[key].functions > 1) {
			nodes[key].gatherer = key;
		} else {
			nodes[parent].unclaimed_ns += nodes[key].unclaimed_ns;
			nodes[parent].functions += nodes[key].functions;
		}
	}
	/* One job should not be told in slices, so a gatherer inside another stays apart only if it is large. */
	for (ContextId key = 1; key < context_count(tree); key++) {
		ContextId outer = nodes[context_get(tree, key)->parent].gatherer;
		if (outer && (!nodes[key].gatherer || fabs(nodes[key].unclaimed_ns) < 3 * small_ns))
			nodes[key].gatherer = outer;
	}
}

typedef enum {
	CODE_WITH_SOURCE,
	CODE_OF_PROGRAM, /* Without source, like the next. */
	CODE_OF_LIBRARY,
} Provenance;

static Provenance provenance_of(Chain chain)
{
	const Trace *trace = blames_timeline(chain.blames)->trace;
	StackId stack = blame_get(chain.blames, blame_culprit(chain.blames, chain.id))->stack;
	StackPlace place = stack_culprit(trace, stack ?: STACK_MISSING);
	const Module *module = trace_module(trace, stack_leaf(trace, place.stack)->module);
	if (!is_own_code(module, place.location))
		return CODE_OF_LIBRARY;
	return place.location->line             ? CODE_WITH_SOURCE
	       : module->kind == MODULE_LIBRARY ? CODE_OF_LIBRARY
	                                        : CODE_OF_PROGRAM;
}

typedef struct {
	ContextId key;
	Provenance provenance;
	double ns;
} Slab;

/* The nearest named caller of both, if that is close. A program's own functions are one job only if one calls the
 * other. */
static ContextId common_job(const ContextTree *tree, const Slab *a, const Slab *b)
{
	ContextId left = a->key, right = b->key;
	while (left != right)
		*(left > right ? &left : &right) = context_get(tree, MAX(left, right))->parent;
	bool is_nested = left == a->key || left == b->key;
	uint32_t depth = context_get(tree, left)->depth;
	uint32_t distance = MAX(context_get(tree, a->key)->depth, context_get(tree, b->key)->depth) - depth;
	if (a->ns * b->ns < 0 || distance > MIN(JOB_MOST_FRAMES, depth) ||
	    (!is_nested && (a->provenance != CODE_OF_LIBRARY || b->provenance != CODE_OF_LIBRARY)))
		return 0;
	while (left && place_is_unnamed(context_get(tree, left)->name))
		left = context_get(tree, left)->parent;
	return context_get(tree, left)->depth > 1 ? left : 0;
}

/* A user cannot tell the helpers of code without source apart, so large ones under one close caller go by its name. */
static void choose_jobs(const Causes *causes, KeyNode *nodes, const ContextId *anchors, double small_ns)
{
	const ContextTree *tree = chain_keys_tree(causes->keys->chains);
	g_autofree Slab *slabs = g_new0(Slab, context_count(tree));
	for (uint32_t i = 0; i < causes->causes->len; i++) {
		Provenance provenance = provenance_of(causes_at(causes, i)->example);
		if (provenance != CODE_WITH_SOURCE)
			slabs[anchors[i]] =
				(Slab){ anchors[i], provenance, slabs[anchors[i]].ns + causes_at(causes, i)->ns };
	}
	uint32_t count = 0;
	for (ContextId key = 1; key < context_count(tree) && count < MOST_JOB_PARTS; key++)
		if (fabs(slabs[key].ns) > small_ns / 2)
			slabs[count++] = slabs[key];
	for (uint32_t a = 0; a < count; a++) {
		for (uint32_t b = 0; b < a; b++) {
			ContextId job = common_job(tree, &slabs[a], &slabs[b]);
			nodes[job].job = job;
		}
	}
	for (ContextId key = 1; key < context_count(tree); key++)
		nodes[key].job = nodes[context_get(tree, key)->parent].job ?: nodes[key].job;
}

static void join_theme(Causes *causes, uint32_t index, uint32_t theme_index)
{
	Cause *cause = &g_array_index(causes->causes, Cause, index);
	if (theme_index == causes->themes->len)
		g_array_append_val(causes->themes, ((Theme){ .main_cause = index }));
	cause->theme = theme_index;
	Theme *theme = &g_array_index(causes->themes, Theme, theme_index);
	theme->ns += cause->ns;
	for (Work work = 0; work < WORK_COUNT; work++)
		theme->work_ns[work] += cause->work_ns[work];
}

static bool begin_alike(Chain a, Chain b)
{
	const Blame *left = chain_first(a), *right = chain_first(b);
	const Location *here = stack_culprit(blames_timeline(a.blames)->trace, left->stack).location;
	const Location *there = stack_culprit(blames_timeline(b.blames)->trace, right->stack).location;
	return left->state == right->state && g_str_equal(here->function, there->function);
}

/*
 * The largest cause of a scattered theme is often an odd one that happens to be in one piece. Going down into the
 * heaviest branch at every frame finds a typical one.
 */
static uint32_t find_typical_cause(const Causes *causes, uint32_t theme)
{
	const ContextTree *tree = chain_keys_tree(causes->keys->chains);
	g_autofree struct {
		double ns, best_ns;
		uint32_t best_cause;
	} *branches = g_malloc0_n(context_count(tree), sizeof *branches);
	double sign = causes_theme(causes, theme)->ns < 0 ? -1 : 1;
	for (uint32_t i = 0; i < causes->causes->len; i++) {
		double ns = sign * causes_at(causes, i)->ns;
		if (causes_at(causes, i)->theme == theme && ns > 0)
			branches[detail_of(causes, i)->key] = (typeof(*branches)){ ns, ns, i };
	}
	for (ContextId key = context_count(tree); --key;) {
		typeof(branches) parent = &branches[context_get(tree, key)->parent];
		parent->ns += branches[key].ns;
		if (branches[key].ns > parent->best_ns) {
			parent->best_ns = branches[key].ns;
			parent->best_cause = branches[key].best_cause;
		}
	}
	return branches[CONTEXT_ROOT].best_cause;
}

static void choose_main_causes(Causes *causes, double small_ns)
{
	for (uint32_t i = 0; i < causes->causes->len; i++) {
		const Cause *cause = causes_at(causes, i);
		Theme *theme = &g_array_index(causes->themes, Theme, cause->theme);
		double lead_ns = cause->ns - causes_at(causes, theme->main_cause)->ns;
		if (theme->ns < 0 ? lead_ns < 0 : lead_ns > 0)
			theme->main_cause = i;
	}
	for (uint32_t i = 0; i < causes->themes->len; i++) {
		Theme *theme = &g_array_index(causes->themes, Theme, i);
		if (fabs(theme->ns) > small_ns / 2 &&
		    fabs(causes_at(causes, theme->main_cause)->ns) < fabs(theme->ns) / 2)
			theme->main_cause = find_typical_cause(causes, i);
	}
}

static void describe_themes(Causes *causes)
{
	g_auto(IdTable) names = { 0 };
	for (uint32_t i = 0; i < causes->causes->len; i++) {
		const Cause *cause = causes_at(causes, i);
		Theme *theme = &g_array_index(causes->themes, Theme, cause->theme);
		if (begin_alike(cause->example, causes_at(causes, theme->main_cause)->example))
			theme->own_way_ns += cause->ns;
		uint64_t name = (uintptr_t)chain_last(cause->example)->thread;
		if (cause->ns * theme->ns > 0 &&
		    fabs(cause->ns) >= NOTABLE_SHARE * fabs(causes_at(causes, theme->main_cause)->ns))
			theme->thread_names += id_table_intern(&names, cause->theme, name, i + 1) == i + 1;
	}
}

/* A theme that is nearly all one function is better told by that name. */
static void drop_needless_callers(Causes *causes, const uint32_t *function_of)
{
	g_autofree double *main_ns = g_new0(double, causes->themes->len + 1);
	for (uint32_t i = 0; i < causes->causes->len; i++) {
		const Cause *cause = causes_at(causes, i);
		if (function_of[i] == function_of[causes_theme(causes, cause->theme)->main_cause])
			main_ns[cause->theme] += cause->ns;
	}
	for (uint32_t i = 0; i < causes->themes->len; i++)
		if (fabs(main_ns[i]) >= (1 - NOTABLE_SHARE) * fabs(causes_theme(causes, i)->ns))
			g_array_index(causes->themes, Theme, i).caller = NULL;
}

void causes_find_themes(Causes *causes, double small_ns)
{
	const ContextTree *tree = chain_keys_tree(causes->keys->chains);
	uint32_t count = causes->causes->len;
	g_autofree KeyNode *nodes = g_new0(KeyNode, context_count(tree));
	for (ContextId key = 1; key < context_count(tree); key++)
		nodes[key].kind = context_get(tree, key)->parent ? nodes[context_get(tree, key)->parent].kind : key;

	g_auto(IdTable) numbers = { 0 };
	g_autofree double *function_ns = g_new0(double, count + 1);
	g_autofree uint32_t *function_of = g_new(uint32_t, count);
	for (uint32_t i = 0; i < count; i++) {
		function_of[i] = function_number(&numbers, tree, nodes, detail_of(causes, i)->culprit_key);
		function_ns[function_of[i]] += causes_at(causes, i)->ns;
	}
	for (uint32_t i = 0; i < count; i++) {
		if (fabs(function_ns[function_of[i]]) < small_ns) {
			nodes[detail_of(causes, i)->culprit_key].unclaimed_ns += causes_at(causes, i)->ns;
			nodes[detail_of(causes, i)->culprit_key].functions++;
		}
	}
	choose_gatherers(tree, nodes, small_ns);
	g_autofree ContextId *anchors = g_new(ContextId, count);
	for (uint32_t i = 0; i < count; i++) {
		ContextId key = detail_of(causes, i)->culprit_key;
		anchors[i] = (fabs(function_ns[function_of[i]]) < small_ns ? nodes[key].gatherer : 0) ?: key;
	}
	choose_jobs(causes, nodes, anchors, small_ns);

	g_auto(IdTable) theme_ids = { 0 };
	for (uint32_t i = 0; i < count; i++) {
		ContextId key = detail_of(causes, i)->culprit_key;
		ContextId gatherer = fabs(function_ns[function_of[i]]) < small_ns ? nodes[key].gatherer : 0;
		if (nodes[anchors[i]].job && provenance_of(causes_at(causes, i)->example) != CODE_WITH_SOURCE)
			gatherer = nodes[anchors[i]].job;
		uint32_t function = gatherer ? function_number(&numbers, tree, nodes, gatherer) : function_of[i];
		uint32_t index = id_table_intern(&theme_ids, function, 0, causes->themes->len + 1) - 1;
		join_theme(causes, i, index);
		Theme *theme = &g_array_index(causes->themes, Theme, index);
		theme->caller = gatherer ? context_get(tree, gatherer)->name : theme->caller;
		theme->anywhere = key == nodes[key].kind;
	}
	choose_main_causes(causes, small_ns);
	describe_themes(causes);
	drop_needless_callers(causes, function_of);
}

int causes_compare(const Causes *causes, uint32_t a, uint32_t b)
{
	return context_compare(chain_keys_tree(causes->keys->chains), detail_of(causes, a)->key,
	                       detail_of(causes, b)->key);
}

const Location *chain_location(Chain chain)
{
	StackId stack = blame_get(chain.blames, blame_culprit(chain.blames, chain.id))->stack;
	return stack_culprit(blames_timeline(chain.blames)->trace, stack ? stack : STACK_MISSING).location;
}
