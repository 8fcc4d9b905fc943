#include "record/marker_calls.h"

#include "cpu/jump_tables.h"
#include "cpu/probe_places.h"
#include "symbols/elf_file.h"
#include "symbols/plt.h"
#include "unwind/rule.h"

enum {
	MAX_FUNCTION_SIZE = 16 << 20,
	MAX_TEXT_SIZE = 1 << 30,
	MAX_FOLLOWED = 256,
	MAX_CALLERS = 256,
	/* A tail callee with more callers is a common helper, and probes in it would slow them all. */
	MAX_PRIVATE_CALLERS = 2,
	WORD = sizeof(uint64_t),
};

CallFinder *call_finder_new(Binary *binary, int root_fd)
{
	g_autoptr(Elf) elf = binary_new_elf(binary);
	GElf_Shdr text = { 0 };
	gelf_getshdr(elf_file_section(elf, ".text"), &text);
	CallFinder *finder = g_new(CallFinder, 1);
	*finder = (CallFinder){ .binary = binary_ref(binary),
		                .symbolizer = symbolizer_new(binary, root_fd),
		                .go = go_table_read(binary),
		                .cfi = cfi_new(binary),
		                .stubs = plt_read(binary),
		                .text = { text.sh_addr, text.sh_addr + MIN(text.sh_size, binary_size(binary)) } };
	return finder;
}

void call_finder_free(CallFinder *finder)
{
	g_clear_pointer(&finder->transfers, g_array_unref);
	g_array_unref(finder->stubs);
	cfi_free(finder->cfi);
	go_table_free(finder->go);
	symbolizer_free(finder->symbolizer);
	binary_unref(finder->binary);
	g_free(finder);
}

typedef struct {
	Flow *flow;
	uint8_t *bytes;
	uint64_t start;
	bool is_go;
} Body;

static void body_clear(Body *body)
{
	flow_free(body->flow);
	g_free(body->bytes);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Body, body_clear)

static ProbedCode code_of(const Body *body)
{
	return (ProbedCode){ body->flow, body->bytes };
}

/* Decodes the function around an address. Without a `flow`, that failed. */
static Body body_around(CallFinder *finder, uint64_t elf_address)
{
	Body body = { 0 };
	uint64_t size = 0;
	if (!symbolizer_bounds(finder->symbolizer, elf_address, &body.start, &size) || size > MAX_FUNCTION_SIZE)
		return body;
	body.is_go = go_table_find(finder->go, elf_address, &(GoFunction){ 0 });
	body.bytes = g_malloc(size);
	body.flow = flow_recover(body.bytes, binary_read(finder->binary, body.start, body.bytes, size), body.start);
	if (!body.flow)
		return body;
	g_autoptr(GArray) cases = jump_tables_read(body.flow, binary_peek, finder->binary);
	for (guint i = 0; i < cases->len; i++)
		flow_add_indirect_target(body.flow, g_array_index(cases, uint64_t, i));
	return body;
}

static void add_site(GArray *sites, const Body *body, ProbePlace place, SiteRole role, uint8_t point)
{
	MarkerSite site = {
		.action = { .frame_size = place.pushed - (role == SITE_RETURNED ? WORD : 0),
		            .role = role,
		            .traits = (place.is_stepped ? SITE_STEPPED : 0) | (body->is_go ? SITE_GOROUTINE : 0),
		            .point = point,
		            .condition = place.condition },
		.elf_address = place.address,
	};
	g_array_append_val(sites, site);
}

static bool add_site_at(GArray *sites, const Body *body, uint64_t elf_address, SiteRole role, uint8_t point)
{
	ProbePlace place;
	bool found = body->flow && probe_place_after(code_of(body), flow_at(body->flow, elf_address), &place);
	if (found)
		add_site(sites, body, place, role, point);
	return found;
}

static bool holds(const GArray *addresses, uint64_t address)
{
	for (guint i = 0; i < addresses->len; i++)
		if (g_array_index(addresses, uint64_t, i) == address)
			return true;
	return false;
}

static void add_once(GArray *addresses, uint64_t address)
{
	if (!holds(addresses, address))
		g_array_append_val(addresses, address);
}

/* The ends of what may be calls of the target, or jumps to it. */
static GArray *references_to(CallFinder *finder, uint64_t target)
{
	if (!finder->transfers) {
		size_t size = MIN(finder->text.end - finder->text.start, MAX_TEXT_SIZE);
		g_autofree uint8_t *bytes = g_malloc(size);
		finder->transfers = g_array_new(FALSE, FALSE, sizeof(Transfer));
		probe_scan_transfers(bytes, binary_read(finder->binary, finder->text.start, bytes, size),
		                     finder->transfers);
	}
	GArray *ends = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	for (guint i = 0; i < finder->transfers->len; i++) {
		Transfer transfer = g_array_index(finder->transfers, Transfer, i);
		uint64_t end = finder->text.start + transfer.end;
		if (finder->text.start + transfer.target == target)
			g_array_append_val(ends, end);
	}
	return ends;
}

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
	g_autoptr(GArray) ends = references_to(finder, callee);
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
	if (holds(search->entries, jump->target) && probe_place_of_jump(code_of(body), index, &place))
		add_site(search->sites, body, place, SITE_REENTRY, search->point);
	if (flow_holding(body->flow, jump->target) != FLOW_NONE)
		return;
	if (ranges_find(finder->stubs, jump->target) ||
	    !symbolizer_bounds(finder->symbolizer, jump->target, &start, &size)) {
		search->escapes = true;
	} else if (!holds(search->pieces, start)) {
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
			add_site(search->sites, body, probe_place_of_return(code_of(body), i), SITE_EXIT,
			         search->point);
		else if (instruction_jumps_directly(instruction))
			follow_jump(search, body, i);
		else if (instruction->kind == FLOW_INDIRECT_JUMP && !body->is_go)
			search->escapes |= may_be_tail_call(search->finder, instruction);
	}
}

CallShape calls_add_functions(CallFinder *finder, const GArray *entries, const GArray *fragments, uint8_t point,
                              GArray *sites)
{
	g_autoptr(GArray) distinct = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	CallShape shape = { 0 };
	guint first = sites->len;
	for (guint i = 0; i < entries->len && distinct->len < MAX_MARKER_SITES; i++)
		add_once(distinct, g_array_index(entries, uint64_t, i));
	for (guint i = 0; i < distinct->len; i++) {
		uint64_t entry = g_array_index(distinct, uint64_t, i);
		g_auto(Body) body = body_around(finder, entry);
		if (add_site_at(sites, &body, entry, SITE_ENTRY, point))
			add_once(pieces, body.start);
		else
			shape.undecoded = true;
	}
	for (guint i = 0; i < MIN(fragments->len, MAX_MARKER_SITES); i++)
		add_once(pieces, g_array_index(fragments, uint64_t, i));

	ExitSearch search = { finder, distinct, pieces, sites, point, false };
	for (guint i = 0; i < pieces->len; i++) {
		g_auto(Body) body = body_around(finder, g_array_index(pieces, uint64_t, i));
		if (body.flow)
			add_exits(&search, &body);
		else
			search.escapes = true;
	}
	shape.escapes = search.escapes;
	for (guint i = first; i < sites->len && shape.escapes; i++)
		g_array_index(sites, MarkerSite, i).action.traits |= SITE_ESCAPES;
	if (shape.escapes)
		calls_add_callers(finder, distinct, point, sites);
	return shape;
}

static const Instruction *instruction_ending_at(const Body *body, uint64_t end)
{
	uint32_t index = body->flow ? flow_holding(body->flow, end - 1) : FLOW_NONE;
	const Instruction *last = index == FLOW_NONE ? NULL : &body->flow->instructions[index];
	return last && last->address + last->size == end ? last : NULL;
}

void calls_add_callers(CallFinder *finder, const GArray *callees, uint8_t point, GArray *sites)
{
	g_autoptr(GArray) targets = g_array_copy((GArray *)callees);
	guint budget = MAX_CALLERS;
	for (guint i = 0; i < targets->len && budget; i++) {
		g_autoptr(GArray) ends = references_to(finder, g_array_index(targets, uint64_t, i));
		for (guint j = 0; j < ends->len && budget; j++, budget--) {
			uint64_t end = g_array_index(ends, uint64_t, j);
			g_auto(Body) body = body_around(finder, end - 1);
			const Instruction *transfer = instruction_ending_at(&body, end);
			if (transfer && transfer->kind == FLOW_CALL)
				add_site_at(sites, &body, end, SITE_RETURNED, point);
			else if (transfer && instruction_jumps_directly(transfer))
				add_once(targets, body.start);
		}
	}
}

void calls_add_return(CallFinder *finder, uint64_t return_address, uint8_t point, GArray *sites)
{
	g_auto(Body) body = body_around(finder, return_address - 1);
	const Instruction *call = instruction_ending_at(&body, return_address);
	if (call && instruction_is_call(call))
		add_site_at(sites, &body, return_address, SITE_RETURNED, point);
}

void calls_add_catch(CallFinder *finder, uint64_t routine, uint8_t point, GArray *sites)
{
	g_auto(Body) body = body_around(finder, routine);
	add_site_at(sites, &body, routine, SITE_CATCH, point);
}

void calls_resolve_indirect(CallFinder *finder, uint64_t resolver, GArray *entries)
{
	g_auto(Body) body = body_around(finder, resolver);
	if (!body.flow)
		return;
	g_autoptr(GArray) choices = probe_loaded_addresses(code_of(&body));
	for (guint i = 0; i < choices->len; i++) {
		uint64_t choice = g_array_index(choices, uint64_t, i), start = 0, size = 0;
		if (symbolizer_bounds(finder->symbolizer, choice, &start, &size) && start == choice)
			g_array_append_val(entries, choice);
	}
}
