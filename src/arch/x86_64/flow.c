#include "arch/x86_64/flow.h"

#include "arch/x86_64/decode.h"

enum {
	LOCK_PREFIX = 0xf0
};

static FlowKind kind_of(const ZydisDecodedInstruction *instruction)
{
	bool direct = instruction->raw.imm[0].is_relative;
	switch (instruction->mnemonic) {
	case ZYDIS_MNEMONIC_JMP:
		return direct ? FLOW_JUMP : FLOW_INDIRECT_JUMP;
	case ZYDIS_MNEMONIC_CALL:
		return direct ? FLOW_CALL : FLOW_INDIRECT_CALL;
	case ZYDIS_MNEMONIC_RET:
		return FLOW_RETURN;
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_INT3:
		return FLOW_TRAP;
	default:
		return direct ? FLOW_BRANCH : FLOW_NEXT;
	}
}

static InstructionTraits traits_by_name(const ZydisDecodedInstruction *instruction)
{
	switch (instruction->mnemonic) {
	case ZYDIS_MNEMONIC_NOP:
	case ZYDIS_MNEMONIC_INT3:
		return TRAIT_NOP;
	case ZYDIS_MNEMONIC_CMP:
	case ZYDIS_MNEMONIC_TEST:
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
	case ZYDIS_MNEMONIC_AND:
	case ZYDIS_MNEMONIC_INC:
	case ZYDIS_MNEMONIC_DEC:
		return TRAIT_FUSES;
	case ZYDIS_MNEMONIC_PAUSE:
		return TRAIT_SLOW | TRAIT_PAUSES;
	case ZYDIS_MNEMONIC_CPUID:
	case ZYDIS_MNEMONIC_RDTSC:
	case ZYDIS_MNEMONIC_RDTSCP:
	case ZYDIS_MNEMONIC_RDRAND:
	case ZYDIS_MNEMONIC_RDSEED:
	case ZYDIS_MNEMONIC_LFENCE:
	case ZYDIS_MNEMONIC_MFENCE:
	case ZYDIS_MNEMONIC_SFENCE:
	case ZYDIS_MNEMONIC_SYSCALL:
		return TRAIT_SLOW;
	default:
		break;
	}
	/* Divisions and roots come in dozens of widths and encodings, whose names all say so. */
	const char *name = ZydisMnemonicGetString(instruction->mnemonic);
	return strstr(name, "div") || strstr(name, "sqrt") ? TRAIT_SLOW : 0;
}

static void note_memory_operand(Instruction *out, const ZydisDecodedOperand *operand)
{
	if (operand->mem.base == ZYDIS_REGISTER_RIP && operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN)
		out->target = out->address + out->size + operand->mem.disp.value;
	else if (operand->mem.base == ZYDIS_REGISTER_NONE && operand->mem.scale == sizeof(uint64_t))
		out->target = operand->mem.disp.value;

	bool on_stack = operand->mem.base == ZYDIS_REGISTER_RSP && operand->mem.index == ZYDIS_REGISTER_NONE;
	if (on_stack || operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN || out->traits & TRAIT_NOP)
		return;
	if (operand->mem.base == ZYDIS_REGISTER_RIP)
		out->traits |= TRAIT_GLOBAL;
	if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ)
		out->traits |= TRAIT_LOADS;
	if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
		out->traits = (out->traits | TRAIT_STORES) & ~TRAIT_FUSES;
}

static Instruction describe(const Decoded *decoded, uint64_t address)
{
	const ZydisDecodedInstruction *instruction = &decoded->head;
	Instruction out = {
		.address = address,
		.size = instruction->length,
		.kind = kind_of(instruction),
		.traits = traits_by_name(instruction),
		.first_jump = FLOW_NONE,
		.next_jump = FLOW_NONE,
	};
	for (int i = 0; i < instruction->operand_count; i++)
		if (decoded->operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY)
			note_memory_operand(&out, &decoded->operands[i]);
	if (instruction->raw.imm[0].is_relative)
		out.target = address + out.size + instruction->raw.imm[0].value.s;
	bool locks_unasked = instruction->mnemonic == ZYDIS_MNEMONIC_XCHG && out.traits & TRAIT_STORES;
	if (instruction->attributes & ZYDIS_ATTRIB_HAS_LOCK || locks_unasked)
		out.traits |= TRAIT_SLOW;
	if (instruction->attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE))
		out.traits |= TRAIT_REPEATS | TRAIT_SLOW;
	return out;
}

static bool link_jumps(Flow *flow, const uint8_t *bytes)
{
	for (uint32_t i = flow->count; i-- > 0;) {
		Instruction *jump = &flow->instructions[i];
		flow->has_indirect_jump |= jump->kind == FLOW_INDIRECT_JUMP;
		uint32_t index = instruction_jumps_directly(jump) ? flow_holding(flow, jump->target) : FLOW_NONE;
		if (index == FLOW_NONE)
			continue;
		Instruction *target = &flow->instructions[index];
		/* Older glibc jumps over the lock prefix in single-threaded programs. */
		bool skips_lock = jump->target == target->address + 1 &&
		                  bytes[target->address - flow->instructions[0].address] == LOCK_PREFIX;
		if (jump->target != target->address && !skips_lock)
			return false;
		jump->next_jump = target->first_jump;
		target->first_jump = i;
	}
	return true;
}

static void mark_blocks(Flow *flow)
{
	flow->instructions[0].traits |= TRAIT_LEADER;
	for (uint32_t i = 1; i < flow->count; i++) {
		Instruction *at = &flow->instructions[i];
		bool jumped_to = at->first_jump != FLOW_NONE, fallen_into = flow_falls_into(flow, i);
		if (jumped_to || !fallen_into || at[-1].kind != FLOW_NEXT)
			at->traits |= TRAIT_LEADER;
		if (!jumped_to && !fallen_into)
			at->traits |= at->traits & TRAIT_NOP ? TRAIT_PADDING : TRAIT_INDIRECT;
		if (at->kind != FLOW_BRANCH || jumped_to)
			at[-1].traits &= ~TRAIT_FUSES;
	}
	flow->instructions[flow->count - 1].traits &= ~TRAIT_FUSES;
}

Flow *flow_recover(const uint8_t *bytes, size_t size, uint64_t address)
{
	if (!size || size >= FLOW_NONE || address + size < address)
		return NULL;
	g_autoptr(GArray) instructions = g_array_new(FALSE, FALSE, sizeof(Instruction));
	Decoded decoded;
	for (size_t offset = 0; offset < size; offset += decoded.head.length) {
		if (!decode(bytes + offset, size - offset, &decoded))
			return NULL;
		Instruction instruction = describe(&decoded, address + offset);
		g_array_append_val(instructions, instruction);
	}
	g_autoptr(Flow) flow = g_new0(Flow, 1);
	flow->count = instructions->len;
	flow->instructions = g_array_steal(instructions, NULL);
	if (!link_jumps(flow, bytes))
		return NULL;
	mark_blocks(flow);
	return g_steal_pointer(&flow);
}

void flow_free(Flow *flow)
{
	if (flow)
		g_free(flow->instructions);
	g_free(flow);
}

void flow_add_indirect_target(Flow *flow, uint64_t address)
{
	uint32_t index = flow_at(flow, address);
	if (index == FLOW_NONE)
		return;
	flow->instructions[index].traits |= TRAIT_INDIRECT | TRAIT_LEADER;
	for (; index < flow->count && flow->instructions[index].traits & TRAIT_PADDING; index++)
		flow->instructions[index].traits &= ~TRAIT_PADDING;
}

uint32_t flow_holding(const Flow *flow, uint64_t address)
{
	uint32_t low = 0, high = flow->count;
	while (high - low > 1) {
		uint32_t middle = low + (high - low) / 2;
		*(flow->instructions[middle].address <= address ? &low : &high) = middle;
	}
	return address - flow->instructions[low].address < flow->instructions[low].size ? low : FLOW_NONE;
}

uint32_t flow_at(const Flow *flow, uint64_t address)
{
	uint32_t index = flow_holding(flow, address);
	return index != FLOW_NONE && flow->instructions[index].address == address ? index : FLOW_NONE;
}

bool flow_falls_into(const Flow *flow, uint32_t index)
{
	if (index == 0)
		return false;
	const Instruction *before = &flow->instructions[index - 1];
	return !(before->traits & TRAIT_PADDING) &&
	       (before->kind == FLOW_NEXT || before->kind == FLOW_BRANCH || instruction_is_call(before));
}

char *flow_disassemble(const uint8_t *bytes, const Instruction *instruction)
{
	ZydisFormatter formatter;
	ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
	static const ZydisFormatterProperty PADDINGS[] = { ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
		                                           ZYDIS_FORMATTER_PROP_DISP_PADDING,
		                                           ZYDIS_FORMATTER_PROP_IMM_PADDING };
	for (size_t i = 0; i < G_N_ELEMENTS(PADDINGS); i++)
		ZydisFormatterSetProperty(&formatter, PADDINGS[i], ZYDIS_PADDING_DISABLED);

	Decoded decoded;
	char text[256];
	bool known = decode(bytes, instruction->size, &decoded) &&
	             ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &decoded.head, decoded.operands,
	                                                          decoded.head.operand_count_visible, text, sizeof text,
	                                                          instruction->address, NULL));
	GString *result = g_string_new(known ? text : "(unknown)");
	/* Zydis leaves out the star that marks an indirect target. */
	const char *space = strrchr(result->str, ' ');
	if (space && (instruction->kind == FLOW_INDIRECT_CALL || instruction->kind == FLOW_INDIRECT_JUMP))
		g_string_insert_c(result, space + 1 - result->str, '*');
	return g_string_free(result, FALSE);
}
