#include "record/markers/code.h"

#include "arch/x86_64/jump_tables.h"
#include "symbols/elf/elf_file.h"
#include "symbols/elf/plt.h"

enum {
	MAX_FUNCTION_SIZE = 16 << 20,
	MAX_TEXT_SIZE = 1 << 30,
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

void body_clear(Body *body)
{
	flow_free(body->flow);
	g_free(body->bytes);
}

Body body_around(CallFinder *finder, uint64_t elf_address)
{
	Body body = { 0 };
	uint64_t size = 0;
	if (!symbolizer_bounds(finder->symbolizer, elf_address, &body.start, &size) || size > MAX_FUNCTION_SIZE)
		return body;
	body.reads_arguments = finder->reads_arguments;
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

MarkerSite *sites_add(GArray *sites, const Body *body, ProbePlace place, SiteRole role, uint8_t point)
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
	return &g_array_index(sites, MarkerSite, sites->len - 1);
}

bool sites_add_after(GArray *sites, const Body *body, uint64_t elf_address, SiteRole role, uint8_t point)
{
	ProbePlace place;
	bool found = body->flow &&
	             (role == SITE_ENTRY && body->reads_arguments ? probe_place_with_arguments : probe_place_after)(
			     body_code(body), flow_at(body->flow, elf_address), &place);
	if (found)
		sites_add(sites, body, place, role, point);
	return found;
}

bool addresses_hold(const GArray *addresses, uint64_t address)
{
	for (guint i = 0; i < addresses->len; i++)
		if (g_array_index(addresses, uint64_t, i) == address)
			return true;
	return false;
}

void addresses_add_once(GArray *addresses, uint64_t address)
{
	if (!addresses_hold(addresses, address))
		g_array_append_val(addresses, address);
}

GArray *call_finder_transfers_to(CallFinder *finder, uint64_t target)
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

const Instruction *body_instruction_before(const Body *body, uint64_t end)
{
	uint32_t index = body->flow ? flow_holding(body->flow, end - 1) : FLOW_NONE;
	const Instruction *last = index == FLOW_NONE ? NULL : &body->flow->instructions[index];
	return last && last->address + last->size == end ? last : NULL;
}
