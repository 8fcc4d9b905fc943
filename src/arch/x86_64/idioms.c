#include "arch/x86_64/idioms.h"

#include "arch/x86_64/decode.h"
#include "base/cursor.h"

#include <sys/ucontext.h>

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define SKIP(cursor, literal) skip(cursor, literal, sizeof(literal) - 1)

static bool skip(Cursor *code, const char *bytes, size_t size)
{
	if (cursor_left(code) < size || memcmp(code->at, bytes, size) != 0)
		return false;
	cursor_take(code, size);
	return true;
}

static Cursor code_from(const CodeWindow *window, size_t bytes_back)
{
	return cursor_over(window->bytes + IDIOM_REACH - bytes_back, IDIOM_REACH + bytes_back);
}

bool idiom_stub_slot(const uint8_t *code, size_t size, uint64_t address, uint64_t *slot)
{
	Cursor cursor = cursor_over(code, size);
	SKIP(&cursor, ENDBR64);
	if (SKIP(&cursor, "\x41\xbb")) /* mold: mov $index, %r11d */
		cursor_u32(&cursor);
	SKIP(&cursor, "\xf2");          /* bnd */
	if (!SKIP(&cursor, "\xff\x25")) /* jmp *slot(%rip) */
		return false;
	int32_t distance = cursor_u32(&cursor);
	*slot = address + (cursor.at - code) + distance;
	return !cursor.failed;
}

bool idiom_follows_call(const CodeWindow *window)
{
	enum {
		DIRECT_SIZE = 5,
		MAX_INDIRECT_SIZE = 7
	};
	const uint8_t *end = window->bytes + IDIOM_REACH;
	if (end[-DIRECT_SIZE] == 0xe8)
		return true;
	ZydisDecodedInstruction instruction;
	for (int size = 2; size <= MAX_INDIRECT_SIZE; size++)
		if (end[-size] == 0xff && ZYAN_SUCCESS(decode_head(end - size, size, &instruction)) &&
		    instruction.mnemonic == ZYDIS_MNEMONIC_CALL && instruction.length == size)
			return true;
	return false;
}

bool idiom_is_signal_return(const CodeWindow *window)
{
	static const char CODE[] = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"; /* mov $SYS_rt_sigreturn, %rax; syscall */
	Cursor at_move = code_from(window, 0), at_syscall = code_from(window, 7);
	return SKIP(&at_move, CODE) || SKIP(&at_syscall, CODE);
}

int32_t idiom_signal_frame_offset(CpuRegister which)
{
	static const uint8_t PLACES[CPU_REGISTER_COUNT] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
		REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
	};
	return offsetof(ucontext_t, uc_mcontext.gregs) + PLACES[which] * sizeof(greg_t);
}

bool idiom_is_context_start(const CodeWindow *window)
{
	Cursor code = code_from(window, 0);
	SKIP(&code, ENDBR64);
	return SKIP(&code, "\x48\x89\xdc"); /* mov %rbx, %rsp */
}

bool idiom_follows_first_call(const CodeWindow *window)
{
	Cursor clone = code_from(window, 6), after = code_from(window, 0);
	if (SKIP(&clone, "\x31\xed\x5f\x41\xff\xd1")) /* xor %ebp, %ebp; pop %rdi; call *%r9 */
		return true;
	/* call *%register; then ud2, hlt or int3 */
	return after.at[-2] == 0xff && (after.at[-1] & 0xf8) == 0xd0 &&
	       (SKIP(&after, "\x0f\x0b") || SKIP(&after, "\xf4") || SKIP(&after, "\xcc"));
}

bool idiom_may_start_function(const uint8_t *code)
{
	static const uint8_t LONG_NOP_SIZES[] = { 3, 4, 5, 7, 8 };
	for (size_t i = 0; i < G_N_ELEMENTS(LONG_NOP_SIZES); i++)
		if (!code[-1] && memcmp(code - LONG_NOP_SIZES[i], "\x0f\x1f", 2) == 0)
			return true;
	if (memcmp(code - 8, (uint8_t[8]){ 0 }, 8) == 0) /* The gap before a section. */
		return true;
	/* ret, nop, int3 or hlt; a direct call or jump; a jump through a register */
	return code[-1] == 0xc3 || code[-1] == 0x90 || code[-1] == 0xcc || code[-1] == 0xf4 || code[-5] == 0xe8 ||
	       code[-5] == 0xe9 || code[-2] == 0xeb || (code[-2] == 0xff && (code[-1] & 0xf8) == 0xe0);
}

bool idiom_follows_clone(const CodeWindow *window)
{
	/* syscall; test %rax, %rax; jl failed; je child; ret */
	static const uint8_t INSTRUCTION_OFFSETS[] = { 2, 5, 7 };
	for (size_t i = 0; i < G_N_ELEMENTS(INSTRUCTION_OFFSETS); i++) {
		Cursor code = code_from(window, INSTRUCTION_OFFSETS[i]);
		if (SKIP(&code, "\x0f\x05\x48\x85\xc0\x7c") && cursor_u8(&code) && SKIP(&code, "\x74\x01\xc3"))
			return true;
	}
	return false;
}

bool idiom_is_at_pause(uint64_t address, CodeReader read, const void *source)
{
	static const uint8_t PAUSE[] = { 0xf3, 0x90 };
	uint8_t around[2 * sizeof PAUSE] = { 0 };
	read(source, address - sizeof PAUSE, around, sizeof around);
	return memcmp(around, PAUSE, sizeof PAUSE) == 0 || memcmp(around + sizeof PAUSE, PAUSE, sizeof PAUSE) == 0;
}

uint64_t idiom_call_before(uint64_t address, CodeReader read, const void *source)
{
	uint8_t bytes[5];
	Cursor call = cursor_over(bytes, read(source, address - sizeof bytes, bytes, sizeof bytes));
	uint8_t opcode = cursor_u8(&call);
	int32_t distance = cursor_u32(&call);
	return opcode == 0xe8 && !call.failed ? address + distance : 0;
}

bool idiom_is_at_nop(uint64_t address, CodeReader read, const void *source)
{
	uint8_t bytes[2] = { 0 };
	read(source, address, bytes, sizeof bytes);
	return bytes[0] == 0x90 || (bytes[0] == 0x0f && bytes[1] == 0x1f);
}
