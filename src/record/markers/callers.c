#include "record/markers/callers.h"

#include "symbols/elf/references.h"

enum {
	MAX_CALLERS = 256,
	MAX_ENCLOSED_FUNCTIONS = 8,
	MAX_ENCLOSED_CALLS = 32,
	MAX_PADDING = 64,
};

void callers_add_returns(CallFinder *finder, const GArray *callees, uint8_t point, GArray *sites)
{
	g_autoptr(GArray) targets = g_array_copy((GArray *)callees);
	guint budget = MAX_CALLERS;
	for (guint i = 0; i < targets->len && budget; i++) {
		g_autoptr(GArray) ends = call_finder_transfers_to(finder, g_array_index(targets, uint64_t, i));
		for (guint j = 0; j < ends->len && budget; j++, budget--) {
			uint64_t end = g_array_index(ends, uint64_t, j);
			g_auto(Body) body = body_around(finder, end - 1);
			const Instruction *transfer = body_instruction_before(&body, end);
			if (transfer && transfer->kind == FLOW_CALL)
				sites_add_after(sites, &body, end, SITE_RETURNED, point);
			else if (transfer && instruction_jumps_directly(transfer))
				addresses_add_once(targets, body.start);
		}
	}
}

void callers_add_return(CallFinder *finder, uint64_t return_address, uint8_t point, GArray *sites)
{
	g_auto(Body) body = body_around(finder, return_address - 1);
	const Instruction *call = body_instruction_before(&body, return_address);
	if (call && instruction_is_call(call))
		sites_add_after(sites, &body, return_address, SITE_RETURNED, point);
}

typedef struct {
	CallFinder *finder;
	const GArray *entries;
	const GArray *fragments;
	uint8_t point;
	Enclosure result;
} Encloser;

/* Hand-written code may run on into the next function. */
static bool is_fallen_into(CallFinder *finder, uint64_t entry)
{
	uint64_t start = 0, size = 0, back = 1;
	while (!symbolizer_bounds(finder->symbolizer, entry - back, &start, &size))
		if (++back > MAX_PADDING)
			return false;
	g_auto(Body) before = body_around(finder, start);
	if (!before.flow || start + size > entry)
		return true;
	const Instruction *last = &before.flow->instructions[before.flow->count - 1];
	while (last > before.flow->instructions && last->traits & TRAIT_NOP)
		last--;
	return last->kind == FLOW_NEXT || last->kind == FLOW_BRANCH;
}

/* If anything else led to the instruction after the call, its probe could be far hotter than the function. */
static bool enclose_call(Encloser *encloser, const Body *body, const Instruction *call)
{
	GArray *sites = encloser->result.sites;
	uint32_t index = call - body->flow->instructions;
	ProbePlace place;
	if (index + 1 == body->flow->count || call[1].first_jump != FLOW_NONE || call[1].traits & TRAIT_INDIRECT ||
	    !probe_place_of_jump(body_code(body), index, &place))
		return false;
	place.pushed = -(int32_t)sizeof(uint64_t);
	sites_add(sites, body, place, SITE_ENTRY, encloser->point)->action.call_size = call->size;
	if (!probe_place_after(body_code(body), index + 1, &place))
		return false;
	sites_add(sites, body, place, SITE_RETURNED, encloser->point)->action.traits |= SITE_PAIRED;
	return true;
}

static bool enclose_reference(Encloser *encloser, uint64_t entry, uint64_t end)
{
	g_auto(Body) body = body_around(encloser->finder, end - 1);
	/* Padding ends in zeros, which read as a distance to what follows. */
	if (!body.flow)
		return end == entry;
	const Instruction *instruction = body_instruction_before(&body, end);
	if (!instruction || instruction->target != entry)
		return true;
	bool is_call = instruction->kind == FLOW_CALL;
	if (!addresses_hold(encloser->entries, body.start) && !addresses_hold(encloser->fragments, body.start))
		return is_call && enclose_call(encloser, &body, instruction);
	encloser->result.is_recursive |= is_call;
	return is_call || instruction_jumps_directly(instruction);
}

static bool enclose_function(Encloser *encloser, uint64_t entry)
{
	g_autoptr(GArray) ends = references_find(encloser->finder->binary, entry);
	bool is_enclosed = ends && ends->len <= MAX_CALLERS && !is_fallen_into(encloser->finder, entry);
	for (guint i = 0; is_enclosed && i < ends->len; i++)
		is_enclosed = enclose_reference(encloser, entry, g_array_index(ends, uint64_t, i)) &&
		              encloser->result.sites->len <= 2 * MAX_ENCLOSED_CALLS;
	return is_enclosed;
}

Enclosure callers_enclose(CallFinder *finder, const GArray *entries, const GArray *fragments, uint8_t point)
{
	Encloser encloser = {
		finder, entries, fragments, point, { g_array_new(FALSE, FALSE, sizeof(MarkerSite)), false }
	};
	bool is_enclosed = !finder->go && entries->len <= MAX_ENCLOSED_FUNCTIONS;
	for (guint i = 0; is_enclosed && i < entries->len; i++)
		is_enclosed = enclose_function(&encloser, g_array_index(entries, uint64_t, i));
	if (!is_enclosed || !encloser.result.sites->len)
		g_clear_pointer(&encloser.result.sites, g_array_unref);
	return encloser.result;
}
