#include "arch/x86_64/operand.h"

#include <glib.h>
#include <string.h>

/* Each word of struct pt_regs under the names of its 64, 32, 16 and 8 low bits. */
static const char *const REGISTER_NAMES[OPERAND_NO_REGISTER] = {
	" r15 r15d r15w r15b ",
	" r14 r14d r14w r14b ",
	" r13 r13d r13w r13b ",
	" r12 r12d r12w r12b ",
	" rbp ebp bp bpl ",
	" rbx ebx bx bl ",
	" r11 r11d r11w r11b ",
	" r10 r10d r10w r10b ",
	" r9 r9d r9w r9b ",
	" r8 r8d r8w r8b ",
	" rax eax ax al ",
	" rcx ecx cx cl ",
	" rdx edx dx dl ",
	" rsi esi si sil ",
	" rdi edi di dil ",
	[WORD_IP] = " rip ",
	[WORD_SP] = " rsp esp sp spl ",
};

static bool skip(const char **text, char wanted)
{
	bool found = **text == wanted;
	*text += found;
	return found;
}

/* Leaves the text alone unless it starts with a known register. */
static uint8_t take_register(const char **text)
{
	if (**text != '%')
		return OPERAND_NO_REGISTER;
	int length = (int)strspn(*text + 1, G_CSET_a_2_z G_CSET_DIGITS);
	g_autofree char *name = g_strdup_printf(" %.*s ", length, *text + 1);
	for (int word = 0; word < OPERAND_NO_REGISTER; word++) {
		if (REGISTER_NAMES[word] && strstr(REGISTER_NAMES[word], name)) {
			*text += 1 + length;
			return word;
		}
	}
	return OPERAND_NO_REGISTER;
}

static uint64_t take_number(const char **text)
{
	char *end = NULL;
	uint64_t number = g_ascii_strtoull(*text, &end, 0);
	*text = end;
	return number;
}

/* Numbers with at most one symbol among them, as in "16+table" or "table-8". */
static int64_t take_sum(const char **text, char **symbol)
{
	uint64_t sum = take_number(text);
	skip(text, '+');
	size_t length = strspn(*text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.");
	if (length)
		*symbol = g_strndup(*text, length);
	*text += length;
	return (int64_t)(sum + take_number(text));
}

static bool take_address(const char **text, Operand *operand)
{
	operand->base = take_register(text);
	if (skip(text, ','))
		operand->index = take_register(text);
	if (skip(text, ','))
		operand->scale_shift = g_bit_storage(take_number(text)) - 1;
	return skip(text, ')') && operand->scale_shift <= 3;
}

Operand operand_parse(const char *text, OperandSymbols find_symbol, void *data)
{
	const Operand none = { .kind = OPERAND_NONE };
	Operand operand = { .kind = OPERAND_VALUE, .base = OPERAND_NO_REGISTER, .index = OPERAND_NO_REGISTER };
	uint64_t size = sizeof(uint64_t);
	if (text[strcspn(text, "@ ")] == '@') {
		operand.is_signed = skip(&text, '-');
		size = take_number(&text);
		skip(&text, 'f');
		if (!skip(&text, '@') || !size || size > sizeof(uint64_t))
			return none;
	}
	operand.size = size;

	g_autofree char *symbol = NULL;
	if (*text == '%') {
		operand.base = take_register(&text);
	} else if (skip(&text, '$')) {
		operand.displacement = (int64_t)take_number(&text);
	} else {
		operand.kind = OPERAND_MEMORY;
		operand.displacement = take_sum(&text, &symbol);
		if (!skip(&text, '(') || !take_address(&text, &operand))
			return none;
	}

	int64_t distance = 0;
	if ((*text && *text != ' ') || !symbol != (operand.base != WORD_IP) ||
	    (symbol && !find_symbol(symbol, &distance, data)))
		return none;
	operand.displacement = (int64_t)((uint64_t)operand.displacement + distance);
	return operand;
}

Operand operand_of_argument(Convention convention, unsigned index)
{
	static const KernelWord WORDS[][REGISTER_ARGUMENTS] = {
		[CONVENTION_C] = { WORD_DI, WORD_SI, WORD_DX, WORD_CX, WORD_R8, WORD_R9 },
		[CONVENTION_GO] = { WORD_AX, WORD_BX, WORD_CX, WORD_DI, WORD_SI, WORD_R8 },
		[CONVENTION_SYSCALL] = { WORD_DI, WORD_SI, WORD_DX, WORD_R10, WORD_R8, WORD_R9 },
	};
	return (Operand){ .kind = OPERAND_VALUE,
		          .base = WORDS[convention][index],
		          .index = OPERAND_NO_REGISTER,
		          .size = sizeof(uint64_t) };
}
