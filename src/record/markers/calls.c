#include "record/markers/calls.h"

#include "record/markers/callers.h"
#include "unwind/rule.h"

enum {
	MAX_FOLLOWED = 256,
	/* A tail callee with more callers is a common helper, and probes in it would slow them all. */
	MAX_PRIVATE_CALLERS = 2,
	WORD = sizeof(uint64_t),
};

/* A jump with anything but the return address on the stack stays within its function. */
static bool may_be_tail_call(CallFinder *finder, const Instruction *jump)
{
	const Rule *rule = cfi_rule(finder->cfi, jump->address, STOP_INTERRUPTED);
	return rule->kind != RULE_EXACT || (rule->cfa_register == CPU_STACK_POINTER && rule->cfa_offset == WORD);
}

typedef struct {
	CallFinder *finder;
	const GArray *entries;
	GArray *pieces; /* The starts of all code that runs in the marked functions' own frames. */
	GArray *sites;
	uint8_t point;
	bool escapes;
} ExitSearch;

static bool is_private(CallFinder *finder, const Body *caller, uint64_t callee)
{
	g_autoptr(GArray) ends = call_finder_transfers_to(finder, callee);
	guint others = 0;
	for (guint i = 0; i < ends->len; i++)
		others += flow_holding(caller->flow, g_array_index(ends, uint64_t, i) - 1) == FLOW_NONE;
	return others <= MAX_PRIVATE_CALLERS;
}

static void follow_jump(ExitSearch *search, const Body *body, uint32_t index)
{
	const Instruction *jump = &body->flow->instructions[index];
	CallFinder *finder = search->finder;
	ProbePlace place;
	uint64_t start = 0, size = 0;
	if (addresses_hold(search->entries, jump->target) && probe_place_of_jump(body_code(body), index, &place))
		sites_add(search->sites, body, place, SITE_REENTRY, search->point);
	if (flow_holding(body->flow, jump->target) != FLOW_NONE)
		return;
	if (ranges_find(finder->stubs, jump->target) ||
	    !symbolizer_bounds(finder->symbolizer, jump->target, &start, &size)) {
		search->escapes = true;
	} else if (!addresses_hold(search->pieces, start)) {
		if (search->pieces->len < search->entries->len + MAX_FOLLOWED &&
		    (body->is_go || !may_be_tail_call(finder, jump) || is_private(finder, body, start)))
			g_array_append_val(search->pieces, start);
		else
			search->escapes = true;
	}
}

static void add_exits(ExitSearch *search, const Body *body)
{
	for (uint32_t i = 0; i < body->flow->count; i++) {
		const Instruction *instruction = &body->flow->instructions[i];
		if (instruction->kind == FLOW_RETURN)
			sites_add(search->sites, body, probe_place_of_return(body_code(body), i), SITE_EXIT,
			          search->point);
		else if (instruction_jumps_directly(instruction))
			follow_jump(search, body, i);
		else if (instruction->kind == FLOW_INDIRECT_JUMP && !body->is_go)
			search->escapes |= may_be_tail_call(search->finder, instruction);
	}
}

static CallShape add_own_sites(CallFinder *finder, const GArray *entries, const GArray *fragments, uint8_t point,
                               GArray *sites)
{
	g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	CallShape shape = { 0 };
	for (guint i = 0; i < entries->len; i++) {
		uint64_t entry = g_array_index(entries, uint64_t, i);
		g_auto(Body) body = body_around(finder, entry);
		if (sites_add_after(sites, &body, entry, SITE_ENTRY, point))
			addresses_add_once(pieces, body.start);
		else
			shape.undecoded = true;
	}
	for (guint i = 0; i < MIN(fragments->len, MAX_MARKER_SITES); i++)
		addresses_add_once(pieces, g_array_index(fragments, uint64_t, i));

	ExitSearch search = { finder, entries, pieces, sites, point, false };
	for (guint i = 0; i < pieces->len; i++) {
		g_auto(Body) body = body_around(finder, g_array_index(pieces, uint64_t, i));
		if (body.flow)
			add_exits(&search, &body);
		else
			search.escapes = true;
	}
	shape.escapes = search.escapes;
	for (guint i = 0; i < sites->len && shape.escapes; i++)
		g_array_index(sites, MarkerSite, i).action.traits |= SITE_ESCAPES;
	if (shape.escapes)
		callers_add_returns(finder, entries, point, sites);
	return shape;
}

static double stepped_share(const GArray *sites)
{
	guint steps = 0;
	for (guint i = 0; i < sites->len; i++)
		steps += g_array_index(sites, MarkerSite, i).action.traits & SITE_STEPPED;
	return (double)steps / MAX(sites->len, 1);
}

CallShape calls_add_functions(CallFinder *finder, const GArray *entries, const GArray *fragments, uint8_t point,
                              GArray *sites)
{
	g_autoptr(GArray) distinct = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	for (guint i = 0; i < entries->len && distinct->len < MAX_MARKER_SITES; i++)
		addresses_add_once(distinct, g_array_index(entries, uint64_t, i));
	g_autoptr(GArray) own = g_array_new(FALSE, FALSE, sizeof(MarkerSite));
	CallShape shape = add_own_sites(finder, distinct, fragments, point, own);

	Enclosure enclosure = callers_enclose(finder, distinct, fragments, point);
	g_autoptr(GArray) around = enclosure.sites;
	if (around && (enclosure.is_recursive || stepped_share(around) < stepped_share(own))) {
		g_array_append_vals(sites, around->data, around->len);
		return (CallShape){ 0 };
	}
	g_array_append_vals(sites, own->data, own->len);
	return shape;
}

void calls_add_catch(CallFinder *finder, uint64_t routine, uint8_t point, GArray *sites)
{
	g_auto(Body) body = body_around(finder, routine);
	sites_add_after(sites, &body, routine, SITE_CATCH, point);
}

void calls_resolve_indirect(CallFinder *finder, uint64_t resolver, GArray *entries)
{
	g_auto(Body) body = body_around(finder, resolver);
	if (!body.flow)
		return;
	g_autoptr(GArray) choices = probe_loaded_addresses(body_code(&body));
	for (guint i = 0; i < choices->len; i++) {
		uint64_t choice = g_array_index(choices, uint64_t, i), start = 0, size = 0;
		if (symbolizer_bounds(finder->symbolizer, choice, &start, &size) && start == choice)
			g_array_append_val(entries, choice);
	}
}
