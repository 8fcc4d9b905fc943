#include "support/random_program.h"

#include <Zydis/Zydis.h>
#include <glib.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>

enum {
	FUNCTIONS = 5,
	/* Random operands stay in the first half of the data. Loop counters and pointers are in the second. */
	OPERAND_AREA = PROGRAM_DATA_SIZE / 2,
	RSP = 4,
};

typedef struct {
	GRand *random;
	uint8_t *code;
	uint8_t *at;
	uint8_t *next_variable;
	uint8_t *functions[FUNCTIONS];
	unsigned function_count;
} Writer;

static unsigned below(Writer *writer, unsigned limit)
{
	return g_rand_int_range(writer->random, 0, limit);
}

static void put_bytes(Writer *writer, const void *bytes, size_t size)
{
	g_assert(writer->at + size <= writer->code + PROGRAM_CODE_SIZE);
	memcpy(writer->at, bytes, size);
	writer->at += size;
}

#define PUT(writer, ...) put_bytes(writer, (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))

/* Returns the displacement's end, for aim(). */
static uint8_t *put_distance(Writer *writer, const uint8_t *target, int trailing)
{
	int32_t distance = target ? target - (writer->at + 4 + trailing) : 0;
	put_bytes(writer, &distance, 4);
	return writer->at;
}

static void aim(Writer *writer, uint8_t *distance_end)
{
	int32_t distance = writer->at - distance_end;
	memcpy(distance_end - 4, &distance, 4);
}

static bool is_harmless_kind(const ZydisDecodedInstruction *decoded)
{
	switch (decoded->meta.category) {
	case ZYDIS_CATEGORY_BINARY:
		return decoded->mnemonic != ZYDIS_MNEMONIC_DIV && decoded->mnemonic != ZYDIS_MNEMONIC_IDIV;
	case ZYDIS_CATEGORY_BITBYTE:
		return decoded->raw.modrm.mod == 3; /* A bit offset reaches far beyond the operand. */
	case ZYDIS_CATEGORY_FLAGOP:
		return decoded->mnemonic != ZYDIS_MNEMONIC_STD;
	case ZYDIS_CATEGORY_SSE:
	case ZYDIS_CATEGORY_AVX:
		return decoded->operand_count_visible > 1; /* Not the ones that load or save control state. */
	case ZYDIS_CATEGORY_AVX2:
	case ZYDIS_CATEGORY_BMI1:
	case ZYDIS_CATEGORY_BMI2:
	case ZYDIS_CATEGORY_CMOV:
	case ZYDIS_CATEGORY_CONVERT:
	case ZYDIS_CATEGORY_DATAXFER:
	case ZYDIS_CATEGORY_LOGICAL:
	case ZYDIS_CATEGORY_NOP:
	case ZYDIS_CATEGORY_ROTATE:
	case ZYDIS_CATEGORY_SEMAPHORE:
	case ZYDIS_CATEGORY_SETCC:
	case ZYDIS_CATEGORY_SHIFT:
		return true;
	default:
		return decoded->mnemonic == ZYDIS_MNEMONIC_LEA;
	}
}

static bool is_harmless_operand(const ZydisDecodedOperand *operand)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
		return operand->mem.segment != ZYDIS_REGISTER_FS && operand->mem.segment != ZYDIS_REGISTER_GS &&
		       (operand->mem.base == ZYDIS_REGISTER_RIP || operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN);
	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
		return true;
	ZydisRegisterClass class = ZydisRegisterGetClass(operand->reg.value);
	if (class >= ZYDIS_REGCLASS_GPR8 && class <= ZYDIS_REGCLASS_GPR64)
		return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value) !=
		       ZYDIS_REGISTER_RSP;
	return class == ZYDIS_REGCLASS_XMM || class == ZYDIS_REGCLASS_YMM || class == ZYDIS_REGCLASS_FLAGS;
}

/* Random bytes, with a likely opening and an operand that is often RIP-relative. */
static void invent_bytes(Writer *writer, uint8_t *bytes)
{
	for (unsigned i = 0; i < ZYDIS_MAX_INSTRUCTION_LENGTH; i++)
		bytes[i] = below(writer, 256);
	unsigned shape = below(writer, 8), size = 0;
	if (shape == 0) {
		bytes[size++] = 0xc4;
		bytes[size] = (bytes[size] & 0xe0) | (1 + below(writer, 3));
		size += 2;
	} else {
		if (below(writer, 4) == 0)
			bytes[size++] = (uint8_t[]){ 0x66, 0x66, 0xf2, 0xf3, 0xf0 }[below(writer, 5)];
		if (below(writer, 3))
			bytes[size++] = 0x40 | below(writer, 16);
		if (shape <= 3)
			bytes[size++] = 0x0f;
		else if (shape == 4)
			bytes[size] = (uint8_t[]){ 0x89, 0x8b, 0x8d, 0xb9 }[below(writer, 4)];
	}
	uint8_t *modrm = &bytes[size + 1];
	*modrm = below(writer, 2) ? *modrm | 0xc0 : (*modrm & 0x38) | 5;
}

static void write_plain(Writer *writer)
{
	ZydisDecoder decoder;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	for (;;) {
		uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
		invent_bytes(writer, bytes);
		ZydisDecodedInstruction decoded;
		ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
		if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, sizeof bytes, &decoded, operands)))
			continue;
		bool harmless = is_harmless_kind(&decoded) && decoded.encoding != ZYDIS_INSTRUCTION_ENCODING_EVEX &&
		                decoded.encoding != ZYDIS_INSTRUCTION_ENCODING_MVEX;
		for (unsigned i = 0; i < decoded.operand_count; i++)
			harmless &= is_harmless_operand(&operands[i]);
		if (!harmless)
			continue;
		if (decoded.attributes & ZYDIS_ATTRIB_IS_RELATIVE) {
			uint8_t *operand = writer->code + PROGRAM_CODE_SIZE + 16 * below(writer, OPERAND_AREA / 16 - 2);
			int32_t distance = operand - (writer->at + decoded.length);
			memcpy(bytes + decoded.raw.disp.offset, &distance, 4);
		}
		put_bytes(writer, bytes, decoded.length);
		return;
	}
}

static void write_statements(Writer *writer, unsigned depth);

static uint8_t *new_variable(Writer *writer)
{
	g_assert(writer->next_variable < writer->code + PROGRAM_CODE_SIZE + PROGRAM_DATA_SIZE - 8);
	return writer->next_variable += 8;
}

static unsigned any_register(Writer *writer)
{
	unsigned reg = below(writer, 15);
	return reg + (reg >= RSP);
}

/* lea reg, [rip + ...] */
static uint8_t *put_address(Writer *writer, unsigned reg, const uint8_t *target)
{
	PUT(writer, 0x48 | reg >> 3 << 2, 0x8d, (reg & 7) << 3 | 5);
	return put_distance(writer, target, 0);
}

/* A call (operation 2) or jump (4) to the address in `reg`, in one of several forms. */
static void put_indirect(Writer *writer, unsigned operation, unsigned reg)
{
	uint8_t store_rex = 0x48 | reg >> 3 << 2;
	unsigned form = below(writer, 4);
	if (form == 0) {
		uint8_t *variable = new_variable(writer);
		PUT(writer, store_rex, 0x89, (reg & 7) << 3 | 5);
		put_distance(writer, variable, 0);
		PUT(writer, 0xff, operation << 3 | 5);
		put_distance(writer, variable, 0);
	} else if (form == 1) { /* Through the red zone. */
		PUT(writer, store_rex, 0x89, 0x44 | (reg & 7) << 3, 0x24, 0xf8, 0xff, 0x44 | operation << 3, 0x24,
		    0xf8);
	} else if (form == 2 && operation == 4) { /* push; ret */
		PUT(writer, 0x40 | reg >> 3, 0x50 | (reg & 7), 0xc3);
	} else { /* With the notrack prefix. */
		PUT(writer, 0x3e, 0x40 | reg >> 3, 0xff, 0xc0 | operation << 3 | (reg & 7));
	}
}

static void write_call(Writer *writer)
{
	uint8_t *callee = writer->functions[below(writer, writer->function_count)];
	if (below(writer, 2)) {
		PUT(writer, 0xe8);
		put_distance(writer, callee, 0);
		return;
	}
	unsigned reg = any_register(writer);
	put_address(writer, reg, callee);
	PUT(writer, 0x70 | below(writer, 16), 7);
	put_address(writer, reg, writer->functions[below(writer, writer->function_count)]);
	put_indirect(writer, 2, reg);
}

static void write_switch(Writer *writer, unsigned depth)
{
	unsigned reg = any_register(writer);
	uint8_t *first = put_address(writer, reg, NULL);
	PUT(writer, 0x70 | below(writer, 16), 7);
	uint8_t *second = put_address(writer, reg, NULL);
	put_indirect(writer, 4, reg);
	if (below(writer, 2))
		PUT(writer, below(writer, 256), below(writer, 256)); /* Data among the code. */
	aim(writer, first);
	write_statements(writer, depth);
	aim(writer, second);
}

static void write_loop(Writer *writer, unsigned depth)
{
	uint8_t *counter = new_variable(writer);
	PUT(writer, 0xc7, 0x05); /* mov dword [counter], ... */
	put_distance(writer, counter, 4);
	PUT(writer, 1 + below(writer, 3), 0, 0, 0);
	uint8_t *top = writer->at;
	write_statements(writer, depth);
	PUT(writer, 0xff, 0x0d); /* dec dword [counter], which keeps the carry */
	put_distance(writer, counter, 0);
	PUT(writer, 0x0f, 0x85);
	put_distance(writer, top, 0);
}

static void write_oddity(Writer *writer)
{
	switch (below(writer, 7)) {
	case 0: /* mov ecx, n; adc rax, rdx; loop */
		PUT(writer, 0xb9, 1 + below(writer, 4), 0, 0, 0, 0x48, 0x11, 0xd0, 0xe2, 0xfb);
		break;
	case 1: /* setcc cl; movzx ecx, cl; jrcxz over cmc */
		PUT(writer, 0x0f, 0x90 | below(writer, 16), 0xc1, 0x0f, 0xb6, 0xc9, 0xe3, 1, 0xf5);
		break;
	case 2: /* call the next instruction; pop rsi */
		PUT(writer, 0xe8, 0, 0, 0, 0, 0x5e);
		break;
	case 3: /* pushf; clear the trap flag in the copy; pop rdi */
		PUT(writer, 0x9c, 0xc6, 0x44, 0x24, 1, 0, 0x5f);
		break;
	case 4: /* A branch into the middle of an instruction: over its lock prefix. */
		PUT(writer, 0x70 | below(writer, 16), 1, 0xf0, 0x0f, 0xb1, 0x0d);
		put_distance(writer, writer->code + PROGRAM_CODE_SIZE, 0);
		break;
	case 5: /* A system call; then mov r11, rcx, as r11 shows the trap flag. */
		PUT(writer, 0xb8, SYS_getuid, 0, 0, 0, 0x0f, 0x05, 0x49, 0x89, 0xcb);
		break;
	default: /* Swap rax with a word of the red zone. */
		PUT(writer, 0x48, 0x87, 0x44, 0x24, -8 * (1 + below(writer, 16)));
	}
}

static void write_statements(Writer *writer, unsigned depth)
{
	for (unsigned left = below(writer, 5) + 2 * depth; left > 0; left--) {
		unsigned kind = below(writer, depth ? 12 : 7);
		if (kind == 5) {
			write_oddity(writer);
		} else if (kind == 6 && writer->function_count && below(writer, 2)) {
			write_call(writer);
		} else if (kind <= 6) {
			write_plain(writer);
		} else if (kind <= 9) {
			if (below(writer, 6))
				PUT(writer, 0x0f, 0x80 | below(writer, 16));
			else
				PUT(writer, 0xe9);
			uint8_t *skip = put_distance(writer, NULL, 0);
			write_statements(writer, depth - 1);
			aim(writer, skip);
		} else if (kind == 10) {
			write_switch(writer, depth - 1);
		} else {
			write_loop(writer, depth - 1);
		}
	}
}

RandomProgram random_program_write(uint8_t *code, uint32_t seed)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	Writer writer = {
		.random = random, .code = code, .at = code, .next_variable = code + PROGRAM_CODE_SIZE + OPERAND_AREA
	};
	while (writer.function_count < FUNCTIONS) {
		uint8_t *start = writer.at;
		write_statements(&writer, 1);
		PUT(&writer, 0xc3, 0x66, 0x90);
		writer.functions[writer.function_count++] = start;
	}

	RandomProgram program = { .entry = writer.at - code };
	PUT(&writer, 0xc5, 0xfc, 0x77); /* vzeroall */
	for (unsigned xmm = 0; xmm < 8; xmm++) {
		PUT(&writer, 0x0f, 0x10, xmm << 3 | 5); /* movups */
		put_distance(&writer, code + PROGRAM_CODE_SIZE + 16 * xmm, 0);
	}
	write_statements(&writer, 2);
	write_call(&writer);
	PUT(&writer, 0xcc);
	program.end = writer.at - code;
	return program;
}
