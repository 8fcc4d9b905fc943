#include "arch/x86_64/probe_places.h"

#include "arch/x86_64/decode.h"
#include "arch/x86_64/operand.h"
#include "base/cursor.h"

enum {
	MAX_SLIDE = 16, /* Instructions. */
	WORD = sizeof(uint64_t),
};

static Decoded parse(ProbedCode code, uint32_t index)
{
	const Instruction *instruction = &code.flow->instructions[index];
	Decoded parsed = { 0 };
	decode(code.bytes + (instruction->address - code.flow->instructions[0].address), instruction->size, &parsed);
	return parsed;
}

static uint8_t condition_of(const Decoded *parsed)
{
	bool is_short = parsed->head.opcode_map == ZYDIS_OPCODE_MAP_DEFAULT;
	return (parsed->head.opcode & 0xf0) == (is_short ? 0x70 : 0x80) ? parsed->head.opcode & 0xf : CONDITION_ALWAYS;
}

/*
 * The kernel refuses some prefixes, and has mistaken vector instructions for the jumps with the same opcode byte. It
 * takes that of a no-op at face value, even where a prefix makes it an exchange.
 */
static bool is_safe(const Instruction *instruction, const Decoded *parsed)
{
	static const uint8_t REFUSED[] = { 0x26, 0x2e, 0x36, 0x3e, 0xf0 };
	for (size_t i = 0; i < sizeof REFUSED; i++)
		if (has_prefix(&parsed->head, REFUSED[i]))
			return false;
	if ((has_prefix(&parsed->head, 0x66) && instruction->kind != FLOW_NEXT) ||
	    (parsed->head.opcode_map == ZYDIS_OPCODE_MAP_DEFAULT && parsed->head.opcode == 0x90 &&
	     instruction->size > 1))
		return false;
	if (instruction->kind == FLOW_BRANCH)
		return condition_of(parsed) != CONDITION_ALWAYS;
	return parsed->head.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY && instruction->kind != FLOW_TRAP &&
	       parsed->head.opcode_map <= ZYDIS_OPCODE_MAP_0F && !(instruction->traits & TRAIT_REPEATS) &&
	       parsed->head.mnemonic != ZYDIS_MNEMONIC_SYSCALL;
}

static bool is_emulated(const Instruction *instruction, const Decoded *parsed)
{
	bool pushes_register = parsed->head.mnemonic == ZYDIS_MNEMONIC_PUSH && (parsed->head.opcode & 0xf8) == 0x50;
	return instruction_jumps_directly(instruction) || instruction->kind == FLOW_CALL || pushes_register ||
	       (instruction->traits & TRAIT_NOP && instruction->size == 1);
}

/* Adds what a plain instruction pushes. False if it moves the stack pointer by an unknown amount. */
static bool track_stack(const Decoded *parsed, int32_t *pushed)
{
	ZydisMnemonic mnemonic = parsed->head.mnemonic;
	const ZydisDecodedOperand *operands = parsed->operands;
	for (int i = 0; i < parsed->head.operand_count; i++) {
		if (operands[i].type != ZYDIS_OPERAND_TYPE_REGISTER ||
		    !(operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) ||
		    whole_register(operands[i].reg.value) != ZYDIS_REGISTER_RSP)
			continue;
		if (parsed->head.operand_width != 64)
			return false;
		if (i > 0 && (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_POP)) {
			*pushed += mnemonic == ZYDIS_MNEMONIC_PUSH ? WORD : -WORD;
			return true;
		}
		int64_t amount = operands[1].imm.value.s;
		if ((mnemonic != ZYDIS_MNEMONIC_SUB && mnemonic != ZYDIS_MNEMONIC_ADD) ||
		    operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE || ABS(amount) > INT32_MAX / (2 * MAX_SLIDE))
			return false;
		*pushed += (int32_t)(mnemonic == ZYDIS_MNEMONIC_SUB ? amount : -amount);
		return true;
	}
	return true;
}

/* Memory other than the stack and the thread's own block may fault, and that time belongs to the function. */
static bool is_instant(const Instruction *instruction, const Decoded *parsed)
{
	const ZydisDecodedOperand *source = &parsed->operands[1];
	bool reads_guard = source->type == ZYDIS_OPERAND_TYPE_MEMORY &&
	                   (source->mem.segment == ZYDIS_REGISTER_FS ||
	                    (parsed->head.mnemonic == ZYDIS_MNEMONIC_CMP && source->mem.base == ZYDIS_REGISTER_R14));
	return !(instruction->traits & (TRAIT_SLOW | TRAIT_STORES | (reads_guard ? 0 : TRAIT_LOADS)));
}

static bool may_change_argument(const Decoded *parsed)
{
	for (const ZydisDecodedOperand *at = parsed->operands; at < parsed->operands + parsed->head.operand_count;
	     at++) {
		if (at->type != ZYDIS_OPERAND_TYPE_REGISTER || !(at->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			continue;
		ZydisRegister whole = whole_register(at->reg.value);
		if (ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64 && whole != ZYDIS_REGISTER_RSP &&
		    whole != ZYDIS_REGISTER_RBP && whole < ZYDIS_REGISTER_R12)
			return true;
	}
	return false;
}

static bool slide(ProbedCode code, uint32_t index, bool keeps_arguments, ProbePlace *place)
{
	bool found = false;
	int32_t pushed = 0;
	for (uint32_t at = index; at < code.flow->count && at - index < MAX_SLIDE; at++) {
		const Instruction *instruction = &code.flow->instructions[at];
		if (at > index && instruction->traits & TRAIT_LEADER)
			break;
		Decoded parsed = parse(code, at);
		bool is_cheap = is_emulated(instruction, &parsed);
		if (is_safe(instruction, &parsed) && (is_cheap || !found)) {
			*place = (ProbePlace){ instruction->address, pushed, CONDITION_ALWAYS, !is_cheap };
			found = true;
		}
		if (instruction->kind != FLOW_NEXT || (found && (is_cheap || !is_instant(instruction, &parsed))) ||
		    (keeps_arguments && may_change_argument(&parsed)) || !track_stack(&parsed, &pushed))
			break;
	}
	return found;
}

bool probe_place_after(ProbedCode code, uint32_t index, ProbePlace *place)
{
	return slide(code, index, false, place);
}

bool probe_place_with_arguments(ProbedCode code, uint32_t index, ProbePlace *place)
{
	return slide(code, index, true, place);
}

bool probe_place_of_jump(ProbedCode code, uint32_t index, ProbePlace *place)
{
	const Instruction *jump = &code.flow->instructions[index];
	Decoded parsed = parse(code, index);
	*place = (ProbePlace){ jump->address, 0, condition_of(&parsed), false };
	return is_safe(jump, &parsed);
}

static bool leads_to_no_return(const Flow *flow, uint32_t index)
{
	return index == flow->count - 1 && flow->instructions[index].kind == FLOW_CALL;
}

/* A branch serves only if its other way is never taken, as in the check of a stack guard: it might be in a loop. */
static bool place_at_last_branch(ProbedCode code, uint32_t index, ProbePlace *place)
{
	int32_t pushed = 0;
	uint32_t at = index;
	while (!(code.flow->instructions[at].traits & TRAIT_LEADER)) {
		Decoded parsed = parse(code, --at);
		if (index - at > MAX_SLIDE || !is_instant(&code.flow->instructions[at], &parsed) ||
		    !track_stack(&parsed, &pushed))
			return false;
	}
	const Instruction *leader = &code.flow->instructions[at];
	if (!at || leader->first_jump != FLOW_NONE || leader->traits & TRAIT_INDIRECT ||
	    leader[-1].kind != FLOW_BRANCH || !leads_to_no_return(code.flow, flow_at(code.flow, leader[-1].target)) ||
	    !probe_place_of_jump(code, at - 1, place))
		return false;
	place->pushed = -pushed;
	place->condition ^= 1;
	return true;
}

ProbePlace probe_place_of_return(ProbedCode code, uint32_t index)
{
	ProbePlace place;
	if (place_at_last_branch(code, index, &place))
		return place;
	return (ProbePlace){ code.flow->instructions[index].address, 0, CONDITION_ALWAYS, true };
}

GArray *probe_loaded_addresses(ProbedCode code)
{
	GArray *addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	for (uint32_t i = 0; i < code.flow->count; i++) {
		Decoded parsed = parse(code, i);
		if (parsed.head.mnemonic == ZYDIS_MNEMONIC_LEA && code.flow->instructions[i].target)
			g_array_append_val(addresses, code.flow->instructions[i].target);
		else if (parsed.head.mnemonic == ZYDIS_MNEMONIC_MOV &&
		         parsed.operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
			g_array_append_val(addresses, parsed.operands[1].imm.value.u);
	}
	return addresses;
}

void probe_scan_transfers(const uint8_t *bytes, uint32_t size, GArray *transfers)
{
	for (uint32_t at = 1; at + sizeof(int32_t) < size; at++) {
		if ((bytes[at] & 0xfe) != 0xe8 && !(bytes[at - 1] == 0x0f && (bytes[at] & 0xf0) == 0x80))
			continue;
		Cursor distance = cursor_over(bytes + at + 1, sizeof(int32_t));
		uint32_t end = at + 1 + sizeof(int32_t);
		Transfer transfer = { (int32_t)end, (int32_t)(end + cursor_u32(&distance)) };
		g_array_append_val(transfers, transfer);
	}
}

static bool is_short_jump(uint8_t opcode)
{
	return opcode == 0xeb || (opcode & 0xf0) == 0x70 || (opcode & 0xfc) == 0xe0;
}

void probe_scan_distances(const uint8_t *bytes, size_t size, uint64_t address, uint64_t target, GArray *ends)
{
	for (size_t at = 2; at <= size; at++) {
		uint64_t end = address + at;
		int32_t distance = 0;
		if (at >= sizeof distance)
			memcpy(&distance, bytes + at - sizeof distance, sizeof distance);
		if ((at >= sizeof distance && end + distance == target) ||
		    (end + (int8_t)bytes[at - 1] == target && is_short_jump(bytes[at - 2])))
			g_array_append_val(ends, end);
	}
}

/* The stack pointer, or for a large frame an address below it in r12, is compared with the goroutine's limit. */
uint32_t probe_go_stack_check(const uint8_t start[GO_STACK_CHECK_SIZE])
{
	uint32_t lea = !memcmp(start, "\x4c\x8d\x64\x24", 4) ? 5 : !memcmp(start, "\x4c\x8d\xa4\x24", 4) ? 8 : 0;
	const uint8_t *jump = start + lea + 4;
	bool is_below_or_equal = jump[0] == 0x76 || (jump[0] == 0x0f && jump[1] == 0x86);
	return is_below_or_equal && !memcmp(start + lea, lea ? "\x4d\x3b\x66\x10" : "\x49\x3b\x66\x10", 4) ? lea + 4
	                                                                                                   : 0;
}
