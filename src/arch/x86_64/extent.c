#include "arch/x86_64/extent.h"

#include "arch/x86_64/decode.h"

#include <glib.h>

enum {
	MAX_SIZE = 4096
};

uint64_t extent_find_end(uint64_t start, uint64_t limit, CodeReader read, const void *source)
{
	uint8_t code[MAX_SIZE];
	size_t size = read(source, start, code, MIN(limit - start, sizeof code)), at = 0, furthest = 0;
	ZydisDecodedInstruction instruction;
	while (at < size && ZYAN_SUCCESS(decode_head(code + at, size - at, &instruction))) {
		at += instruction.length;
		ZydisInstructionCategory category = instruction.meta.category;
		size_t target = at + instruction.raw.imm[0].value.s;
		/* A plain jump that leads far ahead may be a tail call, so it does not count. */
		if (category == ZYDIS_CATEGORY_COND_BR && target < size)
			furthest = MAX(furthest, target);
		if (at > furthest && (category == ZYDIS_CATEGORY_RET || category == ZYDIS_CATEGORY_UNCOND_BR ||
		                      instruction.mnemonic == ZYDIS_MNEMONIC_HLT))
			break;
	}
	return start + at;
}
