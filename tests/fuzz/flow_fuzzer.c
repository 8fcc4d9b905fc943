/* Control-flow recovery. The input is one function, and also stands in for the file that holds its jump tables. */
#include "arch/x86_64/idioms.h"
#include "arch/x86_64/jump_tables.h"
#include "fuzz/fuzz.h"

enum {
	ADDRESS = 0x1000
};

static size_t read_input(const void *source, uint64_t address, void *out, size_t size)
{
	Cursor input = *(const Cursor *)source;
	cursor_take(&input, address - ADDRESS);
	size = MIN(size, cursor_left(&input));
	cursor_copy(&input, out, size);
	return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	Cursor input = cursor_over(bytes, size);
	g_autoptr(Flow) flow = flow_recover(bytes, size, ADDRESS);
	if (!flow)
		return 0;
	g_autoptr(GArray) targets = jump_tables_read(flow, read_input, &input);
	for (guint i = 0; i < targets->len; i++)
		flow_add_indirect_target(flow, g_array_index(targets, uint64_t, i));

	uint64_t address = ADDRESS;
	for (uint32_t i = 0; i < flow->count; address += flow->instructions[i++].size) {
		g_assert_cmpuint(flow_at(flow, address), ==, i);
		for (uint32_t jump = flow->instructions[i].first_jump; jump != FLOW_NONE;
		     jump = flow->instructions[jump].next_jump)
			g_assert_cmpuint(flow_holding(flow, flow->instructions[jump].target), ==, i);
		g_free(flow_disassemble(bytes + (address - ADDRESS), &flow->instructions[i]));
		idiom_is_at_pause(address, read_input, &input);
		idiom_call_before(address, read_input, &input);
	}
	g_assert_cmpuint(address, ==, ADDRESS + size);
	return 0;
}
