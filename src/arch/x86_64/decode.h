/* Zydis, set up for x86-64. Private to cpu/. */
#pragma once

#include <Zydis/Zydis.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
	ZydisDecodedInstruction head;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
} Decoded;

static inline ZydisDecoder decoder_new(void)
{
	ZydisDecoder decoder;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return decoder;
}

static inline bool decode(const uint8_t *bytes, size_t size, Decoded *out)
{
	ZydisDecoder decoder = decoder_new();
	return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &out->head, out->operands));
}

/* Quicker, as it leaves the operands out. */
static inline ZyanStatus decode_head(const uint8_t *bytes, size_t size, ZydisDecodedInstruction *out)
{
	ZydisDecoder decoder = decoder_new();
	return ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, out);
}

static inline bool has_prefix(const ZydisDecodedInstruction *head, uint8_t prefix)
{
	for (unsigned i = 0; i < head->raw.prefix_count; i++)
		if (head->raw.prefixes[i].value == prefix)
			return true;
	return false;
}

/* %rax for %al, %ax and %eax. */
static inline ZydisRegister whole_register(ZydisRegister part)
{
	return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
}
