#include "arch/x86_64/jump_tables.h"
#include "arch/x86_64/probe_places.h"

#include <string.h>

#define RECOVER(literal) flow_recover((const uint8_t *)(literal), sizeof(literal) - 1, 0x1000)

static void test_blocks_and_jumps(void)
{
	/* cmp (%rdi),%rax; je 1f; ret; nop; 1: div %rcx; rep movsb; jmp to the start */
	g_autoptr(Flow) flow = RECOVER("\x48\x3b\x07\x74\x02\xc3\x90\x48\xf7\xf1\xf3\xa4\xeb\xf2");
	const Instruction *at = flow->instructions;
	g_assert_cmpuint(flow->count, ==, 7);
	g_assert_cmpuint(at[0].traits, ==, TRAIT_LOADS | TRAIT_FUSES | TRAIT_LEADER);
	g_assert_cmpuint(at[0].first_jump, ==, 6);
	g_assert_true(at[3].traits & TRAIT_PADDING);
	g_assert_false(flow_falls_into(flow, 4));
	g_assert_cmpuint(at[4].first_jump, ==, 1);
	g_assert_true(at[4].traits & TRAIT_SLOW);
	g_assert_true(at[5].traits & TRAIT_REPEATS);
	g_assert_cmpuint(flow_holding(flow, 0x1008), ==, 4);
	g_assert_cmpuint(flow_at(flow, 0x1008), ==, FLOW_NONE);
	g_assert_cmpuint(flow_holding(flow, 0xfff), ==, FLOW_NONE);
}

static void test_refusals(void)
{
	g_assert_null(RECOVER("\x90\x06"));             /* No such opcode. */
	g_assert_null(RECOVER("\x90\x48\x8b"));         /* Cut short. */
	g_assert_null(RECOVER("\xeb\x01\x48\x8b\x07")); /* A jump into an instruction. */
	g_autoptr(Flow) over_lock = RECOVER("\x74\x01\xf0\xff\x07\xc3");
	g_assert_cmpuint(over_lock->instructions[1].first_jump, ==, 0);
}

static size_t read_table(const void *table, uint64_t address, void *out, size_t size)
{
	size = address == 0x2000 ? MIN(size, 3 * sizeof(int32_t)) : 0;
	memcpy(out, table, size);
	return size;
}

static void test_jump_table(void)
{
	/* lea 0x2000(%rip),%rdx; jmp *%rax; cld; cld; ret */
	static const uint8_t CODE[] = "\x48\x8d\x15\xf9\x0f\0\0\xff\xe0\xfc\xfc\xc3";
	static const int32_t TABLE[] = { 0x100a - 0x2000, 0x1009 - 0x2000, 77 };
	g_autoptr(Flow) flow = RECOVER(CODE);
	g_assert_true(jump_tables_may_be_used(CODE, sizeof CODE));
	g_autoptr(GArray) targets = jump_tables_read(flow, read_table, TABLE);
	g_assert_cmpmem(targets->data, targets->len * sizeof(uint64_t), ((uint64_t[]){ 0x1009, 0x100a }), 16);
	g_autofree char *text = flow_disassemble(CODE + 7, &flow->instructions[1]);
	g_assert_cmpstr(text, ==, "jmp *%rax");
}

static void test_random_bytes(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	int decoded = 0;
	for (int round = 0; round < 20000; round++) {
		uint8_t bytes[24];
		size_t size = g_rand_int_range(random, 1, sizeof bytes), covered = 0;
		for (size_t i = 0; i < size; i++)
			bytes[i] = g_rand_int(random);
		g_autoptr(Flow) flow = flow_recover(bytes, size, 0x1000);
		for (uint32_t i = 0; flow && i < flow->count; covered += flow->instructions[i++].size)
			g_assert_cmpuint(flow_at(flow, 0x1000 + covered), ==, i);
		g_assert_cmpuint(covered, ==, flow ? size : 0);
		decoded += flow != NULL;
	}
	g_assert_cmpint(decoded, >, 1000);
}

static void test_probes_avoid_prefixed_nops(void)
{
	/* xchg %ax,%ax, which the kernel refuses; xchg %rax,%r8, which it would drop; ret */
	static const uint8_t CODE[] = "\x66\x90\x49\x90\xc3";
	g_autoptr(Flow) flow = RECOVER(CODE);
	ProbePlace place;
	g_assert_true(probe_place_after((ProbedCode){ flow, CODE }, 0, &place));
	g_assert_cmphex(place.address, ==, 0x1004);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/flow/blocks-and-jumps", test_blocks_and_jumps);
	g_test_add_func("/flow/refusals", test_refusals);
	g_test_add_func("/flow/jump-table", test_jump_table);
	g_test_add_func("/flow/random-bytes", test_random_bytes);
	g_test_add_func("/flow/probes-avoid-prefixed-nops", test_probes_avoid_prefixed_nops);
	return g_test_run();
}
