#include "support/flow_counts.h"

#include <Zydis/Zydis.h>
#include <inttypes.h>

FlowCounts flow_counts_new(void)
{
	return (FlowCounts){ .edges = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL) };
}

void flow_counts_clear(FlowCounts *counts)
{
	g_hash_table_unref(counts->edges);
}

static void add_edge(FlowCounts *counts, TransferKind kind, uint64_t from, uint64_t to, size_t count)
{
	/* A step cannot tell which way a branch to the next instruction went. */
	kind = kind == TRANSFER_NOT_TAKEN ? TRANSFER_TAKEN : kind;
	char *key = g_strdup_printf("%d %" PRIx64 " %" PRIx64, kind, from, to);
	count += GPOINTER_TO_SIZE(g_hash_table_lookup(counts->edges, key));
	g_hash_table_replace(counts->edges, key, GSIZE_TO_POINTER(count));
}

void flow_counts_add_step(FlowCounts *counts, const uint8_t *bytes, uint64_t from, uint64_t to)
{
	ZydisDecoder decoder;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	ZydisDecodedInstruction decoded;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZyanStatus status = ZydisDecoderDecodeFull(&decoder, bytes, ZYDIS_MAX_INSTRUCTION_LENGTH, &decoded, operands);
	g_assert(ZYAN_SUCCESS(status));
	ZydisInstructionCategory category = decoded.meta.category;
	bool repeats = from == to && category == ZYDIS_CATEGORY_STRINGOP;
	if (repeats || category == ZYDIS_CATEGORY_SYSCALL)
		return;

	counts->bytes += decoded.length;
	bool direct = decoded.operand_count && operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
	if (category == ZYDIS_CATEGORY_COND_BR)
		add_edge(counts, TRANSFER_TAKEN, from, to, 1);
	else if (category == ZYDIS_CATEGORY_UNCOND_BR)
		add_edge(counts, direct ? TRANSFER_JUMP : TRANSFER_INDIRECT_JUMP, from, to, 1);
	else if (category == ZYDIS_CATEGORY_CALL)
		add_edge(counts, direct ? TRANSFER_CALL : TRANSFER_INDIRECT_CALL, from, to, 1);
}

void flow_counts_add(FlowCounts *counts, const TransferCount *transfer)
{
	if (transfer->kind == TRANSFER_BLOCK)
		counts->bytes += (transfer->to - transfer->from) * transfer->count;
	else
		add_edge(counts, transfer->kind, transfer->from, transfer->to, transfer->count);
}

unsigned flow_counts_compare(const FlowCounts *expected, const FlowCounts *actual)
{
	unsigned differences = expected->bytes != actual->bytes;
	if (differences)
		g_printerr("bytes run: %" PRIu64 ", expected %" PRIu64 "\n", actual->bytes, expected->bytes);
	if (g_hash_table_size(expected->edges) != g_hash_table_size(actual->edges)) {
		g_printerr("%u edges, expected %u\n", g_hash_table_size(actual->edges),
		           g_hash_table_size(expected->edges));
		differences++;
	}
	GHashTableIter edges;
	gpointer key, count;
	for (g_hash_table_iter_init(&edges, expected->edges); g_hash_table_iter_next(&edges, &key, &count);) {
		gpointer found = g_hash_table_lookup(actual->edges, key);
		if (found != count && differences++ < 20)
			g_printerr("%s: %zu, expected %zu\n", (char *)key, GPOINTER_TO_SIZE(found),
			           GPOINTER_TO_SIZE(count));
	}
	return differences;
}
