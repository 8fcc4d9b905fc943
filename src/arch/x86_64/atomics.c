#include "arch/x86_64/atomics.h"

#include "arch/x86_64/decode.h"

#include <string.h>

enum {
	LONGEST = ZYDIS_MAX_INSTRUCTION_LENGTH,
	MAX_FUNCTION_SIZE = 64 << 10,
};

/* The address is that of bytes[LONGEST]. */
typedef struct {
	uint8_t bytes[2 * LONGEST];
} Window;

static bool is_locked(const ZydisDecodedInstruction *head)
{
	bool exchanges_memory = head->mnemonic == ZYDIS_MNEMONIC_XCHG && head->attributes & ZYDIS_ATTRIB_HAS_MODRM &&
	                        head->raw.modrm.mod != 3;
	return head->attributes & ZYDIS_ATTRIB_HAS_LOCK || exchanges_memory;
}

/* Spares nearly all decoding: such an instruction has the lock prefix or an opcode of xchg among its first bytes. */
static bool may_be_locked(const uint8_t *bytes)
{
	return memchr(bytes, 0xf0, 3) || memchr(bytes, 0x86, 3) || memchr(bytes, 0x87, 3);
}

static int guess_distance(uint64_t address, CodeReader read, const void *source, Window *window)
{
	*window = (Window){ 0 };
	read(source, address - LONGEST, window->bytes, sizeof window->bytes);
	for (int distance = LONGEST; distance >= 0; distance--) {
		const uint8_t *start = window->bytes + LONGEST - distance;
		ZydisDecodedInstruction head;
		if (!may_be_locked(start) || !ZYAN_SUCCESS(decode_head(start, LONGEST, &head)) || !is_locked(&head))
			continue;
		/* A byte of the instruction before can pass for a prefix that does nothing. */
		bool starts_idly = head.raw.prefix_count && head.raw.prefixes[0].type == ZYDIS_PREFIX_TYPE_IGNORED;
		if (!distance || (head.length == distance && !starts_idly))
			return distance;
	}
	return ATOMIC_NONE;
}

static bool decode_at(uint64_t address, CodeReader read, const void *source, ZydisDecodedInstruction *head)
{
	uint8_t bytes[LONGEST];
	return ZYAN_SUCCESS(decode_head(bytes, read(source, address, bytes, sizeof bytes), head));
}

int atomic_distance(uint64_t address, uint64_t function_start, CodeReader read, const void *source)
{
	Window window;
	if (address - function_start > MAX_FUNCTION_SIZE ||
	    guess_distance(address, read, source, &window) == ATOMIC_NONE)
		return ATOMIC_NONE;
	ZydisDecodedInstruction head;
	uint64_t at = function_start;
	for (; at < address; at += head.length)
		if (!decode_at(at, read, source, &head))
			return ATOMIC_NONE;
	if (at != address)
		return ATOMIC_NONE;
	if (at != function_start && is_locked(&head))
		return head.length;
	return decode_at(at, read, source, &head) && is_locked(&head) ? 0 : ATOMIC_NONE;
}

static uint64_t register_value(const Registers *registers, ZydisRegister name)
{
	static const uint8_t BY_ENCODING[] = { CPU_RAX, CPU_RCX, CPU_RDX, CPU_RBX, CPU_RSP, CPU_RBP, CPU_RSI, CPU_RDI,
		                               CPU_R8,  CPU_R9,  CPU_R10, CPU_R11, CPU_R12, CPU_R13, CPU_R14, CPU_R15 };
	return name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15
	               ? registers->values[BY_ENCODING[name - ZYDIS_REGISTER_RAX]]
	               : 0;
}

static bool overwrites_address(const Decoded *instruction, const ZydisDecodedOperandMem *memory)
{
	for (int i = 0; i < instruction->head.operand_count; i++) {
		const ZydisDecodedOperand *operand = &instruction->operands[i];
		if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
		    !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			continue;
		ZydisRegister written = whole_register(operand->reg.value);
		if (written != ZYDIS_REGISTER_NONE && (written == memory->base || written == memory->index))
			return true;
	}
	return false;
}

int atomic_guess_target(uint64_t address, CodeReader read, const void *source, const Registers *registers,
                        uint64_t *target)
{
	Window window;
	Decoded instruction;
	int distance = guess_distance(address, read, source, &window);
	if (distance == ATOMIC_NONE || !decode(window.bytes + LONGEST - distance, LONGEST, &instruction))
		return ATOMIC_NONE;
	const ZydisDecodedOperand *operands = instruction.operands;
	const ZydisDecodedOperandMem *memory = &operands[operands[0].type != ZYDIS_OPERAND_TYPE_MEMORY].mem;
	if (memory->segment == ZYDIS_REGISTER_FS || memory->segment == ZYDIS_REGISTER_GS ||
	    instruction.head.address_width != 64 || (distance && overwrites_address(&instruction, memory)))
		return ATOMIC_NONE;
	uint64_t base = memory->base == ZYDIS_REGISTER_RIP
	                        ? registers->values[CPU_RIP] - distance + instruction.head.length
	                        : register_value(registers, memory->base);
	*target = base + register_value(registers, memory->index) * memory->scale + memory->disp.value;
	return distance;
}
