#include "arch/x86_64/instruction.h"

#include "arch/x86_64/decode.h"

#include <string.h>

static NativeFlow branch_flow(const ZydisDecodedInstruction *decoded)
{
	/* Intel and AMD disagree on what an operand-size prefix does to a branch, unless REX.W overrides it. */
	if (decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR || (has_prefix(decoded, 0x66) && !decoded->raw.rex.W))
		return NATIVE_UNSUPPORTED;
	bool direct = decoded->raw.imm[0].is_relative;
	if (!direct && has_prefix(decoded, 0x67))
		return NATIVE_UNSUPPORTED;

	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_JMP:
		return direct ? NATIVE_JUMP : NATIVE_INDIRECT_JUMP;
	case ZYDIS_MNEMONIC_CALL:
		return direct ? NATIVE_CALL : NATIVE_INDIRECT_CALL;
	case ZYDIS_MNEMONIC_RET:
		return decoded->opcode == 0xc3 ? NATIVE_RETURN : NATIVE_UNSUPPORTED;
	default:
		if (!direct || decoded->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
			return NATIVE_UNSUPPORTED;
		if ((decoded->opcode & 0xf0) == 0x70 || (decoded->opcode & 0xf0) == 0x80)
			return NATIVE_BRANCH;
		return (decoded->opcode & 0xfc) == 0xe0 ? NATIVE_COUNT_BRANCH : NATIVE_UNSUPPORTED;
	}
}

static NativeFlow flow_of(const ZydisDecodedInstruction *decoded)
{
	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_NOP:
		/* New extensions take their opcodes from the hinting NOPs, so only the two plain forms are dropped. */
		return decoded->opcode == 0x90 || decoded->opcode == 0x1f ? NATIVE_NOP : NATIVE_PLAIN;
	case ZYDIS_MNEMONIC_ENDBR64:
		return NATIVE_NOP;
	case ZYDIS_MNEMONIC_SYSCALL:
		return NATIVE_SYSCALL;
	case ZYDIS_MNEMONIC_POPF: /* These two may set the trap flag. */
	case ZYDIS_MNEMONIC_POPFQ:
	case ZYDIS_MNEMONIC_WRPKRU: /* It may deny access to the counters. */
	case ZYDIS_MNEMONIC_ENCLU:
	case ZYDIS_MNEMONIC_UIRET:
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
		return NATIVE_UNSUPPORTED;
	default:
		break;
	}
	switch (decoded->meta.category) {
	case ZYDIS_CATEGORY_COND_BR:
	case ZYDIS_CATEGORY_UNCOND_BR:
	case ZYDIS_CATEGORY_CALL:
	case ZYDIS_CATEGORY_RET:
		return branch_flow(decoded);
	case ZYDIS_CATEGORY_INTERRUPT:
	case ZYDIS_CATEGORY_SYSCALL:
	case ZYDIS_CATEGORY_SYSRET:
		return NATIVE_UNSUPPORTED;
	default:
		return decoded->raw.imm[0].is_relative ? NATIVE_UNSUPPORTED : NATIVE_PLAIN;
	}
}

static bool overwrites_flags(ZydisMnemonic mnemonic)
{
	switch (mnemonic) {
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_AND:
	case ZYDIS_MNEMONIC_CMP:
	case ZYDIS_MNEMONIC_COMISD:
	case ZYDIS_MNEMONIC_COMISS:
	case ZYDIS_MNEMONIC_NEG:
	case ZYDIS_MNEMONIC_OR:
	case ZYDIS_MNEMONIC_SUB:
	case ZYDIS_MNEMONIC_TEST:
	case ZYDIS_MNEMONIC_UCOMISD:
	case ZYDIS_MNEMONIC_UCOMISS:
	case ZYDIS_MNEMONIC_XOR:
		return true;
	default:
		return false;
	}
}

/* Loads are left out: the handler of a fault must see the register's old value. */
static int overwritten_register(const ZydisDecodedInstruction *decoded, bool is_rip_relative)
{
	if (decoded->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY || decoded->opcode_map != ZYDIS_OPCODE_MAP_DEFAULT ||
	    decoded->operand_width < 32)
		return NO_REGISTER;
	int reg = decoded->raw.modrm.reg | decoded->raw.rex.R << 3;
	int rm = decoded->raw.modrm.rm | decoded->raw.rex.B << 3;
	bool between_registers = decoded->raw.modrm.mod == 3 && reg != rm;

	int found = NO_REGISTER;
	if ((decoded->opcode & 0xf8) == 0xb8)
		found = (decoded->opcode & 7) | decoded->raw.rex.B << 3;
	else if (decoded->opcode == 0x89 && between_registers)
		found = rm;
	else if ((decoded->opcode == 0x8b && between_registers) || (decoded->opcode == 0x8d && is_rip_relative))
		found = reg;
	return found == ZydisRegisterGetId(ZYDIS_REGISTER_RSP) ? NO_REGISTER : found;
}

bool instruction_decode(const uint8_t *bytes, size_t size, uint64_t address, NativeInstruction *instruction)
{
	*instruction = (NativeInstruction){
		.bytes = bytes, .address = address, .size = 1, .flow = NATIVE_UNSUPPORTED, .overwritten = NO_REGISTER
	};
	ZydisDecodedInstruction decoded;
	ZyanStatus status = decode_head(bytes, size, &decoded);
	if (!ZYAN_SUCCESS(status))
		return status != ZYDIS_STATUS_NO_MORE_DATA;

	instruction->size = decoded.length;
	instruction->flow = flow_of(&decoded);
	instruction->opcode = decoded.opcode;
	instruction->modrm_offset = decoded.raw.modrm.offset;
	instruction->rex = decoded.raw.rex.W << 3 | decoded.raw.rex.R << 2 | decoded.raw.rex.X << 1 | decoded.raw.rex.B;
	instruction->segment_prefix = decoded.attributes & ZYDIS_ATTRIB_HAS_SEGMENT_FS   ? 0x64
	                              : decoded.attributes & ZYDIS_ATTRIB_HAS_SEGMENT_GS ? 0x65
	                                                                                 : 0;
	instruction->is_rip_relative = (decoded.attributes & ZYDIS_ATTRIB_HAS_MODRM) && decoded.raw.modrm.mod == 0 &&
	                               decoded.raw.modrm.rm == 5;
	instruction->reads_flags = !decoded.cpu_flags || decoded.cpu_flags->tested;
	instruction->overwrites_flags = overwrites_flags(decoded.mnemonic);
	instruction->overwritten = overwritten_register(&decoded, instruction->is_rip_relative);

	if (instruction->is_rip_relative) {
		instruction->target = instruction_end(instruction) + decoded.raw.disp.value;
		if (has_prefix(&decoded, 0x67) || decoded.raw.disp.size != 32)
			instruction->flow = NATIVE_UNSUPPORTED;
	} else if (native_is_direct(instruction->flow)) {
		instruction->target = instruction_end(instruction) + decoded.raw.imm[0].value.s;
	}
	return true;
}

/* The base of the explicit memory operand, if no other operand uses that register. */
static int private_base(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands)
{
	unsigned used = 0;
	int base = NO_REGISTER;
	for (unsigned i = 0; i < decoded->operand_count; i++) {
		const ZydisDecodedOperand *operand = &operands[i];
		bool is_memory = operand->type == ZYDIS_OPERAND_TYPE_MEMORY;
		if (!is_memory && operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
			continue;
		ZydisRegister whole = whole_register(is_memory ? operand->mem.base : operand->reg.value);
		if (ZydisRegisterGetClass(whole) != ZYDIS_REGCLASS_GPR64)
			continue;
		if (is_memory && operand->encoding == ZYDIS_OPERAND_ENCODING_MODRM_RM)
			base = (uint8_t)ZydisRegisterGetId(whole);
		else
			used |= 1U << ZydisRegisterGetId(whole);
	}
	return base == NO_REGISTER || used & 1U << base ? NO_REGISTER : base;
}

int instruction_rebase(const NativeInstruction *instruction, uint8_t *out)
{
	/* A prefix may add 8 to these numbers, so each attempt is decoded again to see which register it names. */
	static const uint8_t candidates[] = { 6, 7, 5, 3, 1 };
	memcpy(out, instruction->bytes, instruction->size);
	uint8_t *modrm = out + instruction->modrm_offset;
	memset(modrm + 1, 0, sizeof(int32_t));

	for (size_t i = 0; i < sizeof candidates; i++) {
		*modrm = 0x80 | (*modrm & 0x38) | candidates[i];
		Decoded decoded;
		if (!decode(out, instruction->size, &decoded))
			break;
		int base = private_base(&decoded.head, decoded.operands);
		if (base != NO_REGISTER)
			return base;
	}
	return NO_REGISTER;
}
