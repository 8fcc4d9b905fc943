#include "arch/x86_64/stack_scan.h"

#include "arch/x86_64/decode.h"
#include "arch/x86_64/idioms.h"

#include <glib.h>
#include <string.h>

enum {
	WORD_SIZE = 8,
	MAX_INSTRUCTIONS = 512,
	MAX_PENDING_PATHS = 16,
	MAX_FRAME_SIZE = 1 << 24,
	MAX_DISTANCE_FROM_START = 1024,
	MAX_STARTS_TRIED = 32,
};

/* What is known on one path through the code. Positions count from the stack pointer at the scan's start. */
typedef struct {
	uint64_t address;
	int64_t position;
	int64_t highest; /* Slots from here up still hold what they held at the start. */
	enum {
		FRAME_POINTER_ORIGINAL,
		FRAME_POINTER_KNOWN,
		FRAME_POINTER_LOST
	} frame_pointer;
	int64_t frame_position;
	uint32_t clobbered, restored;
	int64_t restored_from[CPU_REGISTER_COUNT];
	int32_t pushed_to[CPU_REGISTER_COUNT]; /* Where the value that it had at the start was pushed, or 0. */
	bool after_call;
} Path;

typedef struct {
	CodeReader read;
	const void *source;
	uint8_t code[256];
	uint64_t code_address;
	size_t code_size;
	Decoded decoded;
	uint64_t visited[MAX_INSTRUCTIONS];
	size_t visited_count;
	Path pending[MAX_PENDING_PATHS];
	size_t pending_count;
	FrameLayout *layout;
} Scan;

typedef enum {
	GO_ON,
	FOUND,
	GIVE_UP,
} Outcome;

/* CPU_REGISTER_COUNT for anything but a general register. */
static CpuRegister register_of(const ZydisDecodedOperand *operand)
{
	static const CpuRegister BY_ENCODING[] = { CPU_RAX, CPU_RCX, CPU_RDX, CPU_RBX, CPU_RSP, CPU_RBP,
		                                   CPU_RSI, CPU_RDI, CPU_R8,  CPU_R9,  CPU_R10, CPU_R11,
		                                   CPU_R12, CPU_R13, CPU_R14, CPU_R15 };
	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
		return CPU_REGISTER_COUNT;
	ZydisRegister whole = whole_register(operand->reg.value);
	return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15 ? BY_ENCODING[whole - ZYDIS_REGISTER_RAX]
	                                                                  : CPU_REGISTER_COUNT;
}

/* False at an instruction that is invalid or was seen before, and when the budget is spent. */
static bool visit(Scan *scan, uint64_t address)
{
	for (size_t i = 0; i < scan->visited_count; i++)
		if (scan->visited[i] == address)
			return false;
	if (scan->visited_count == MAX_INSTRUCTIONS)
		return false;
	scan->visited[scan->visited_count++] = address;

	uint64_t at = address - scan->code_address;
	if (at >= scan->code_size || scan->code_size - at < ZYDIS_MAX_INSTRUCTION_LENGTH) {
		scan->code_address = address;
		scan->code_size = scan->read(scan->source, address, scan->code, sizeof scan->code);
		at = 0;
	}
	return decode(scan->code + at, scan->code_size - at, &scan->decoded);
}

/* The return address is at the path's position. */
static Outcome finish(Scan *scan, const Path *path)
{
	if (path->position < path->highest || path->position > MAX_FRAME_SIZE)
		return GIVE_UP;
	FrameLayout *layout = scan->layout;
	*layout = (FrameLayout){ .base = CPU_RSP,
		                 .cfa_offset = path->position + WORD_SIZE,
		                 .kept = CPU_CALLEE_SAVED & ~path->clobbered };
	layout->saved_at[CPU_RIP] = -WORD_SIZE;
	for (int i = 0; i < CPU_REGISTER_COUNT; i++)
		if (path->restored & CPU_CALLEE_SAVED & 1U << i)
			layout->saved_at[i] = path->restored_from[i] - layout->cfa_offset;
	return FOUND;
}

/* The stack pointer is set from the frame pointer. If that has not changed since the start, it marks our frame. */
static Outcome return_to_frame(Scan *scan, Path *path, int64_t offset)
{
	if (path->frame_pointer == FRAME_POINTER_ORIGINAL) {
		*scan->layout = (FrameLayout){ .base = CPU_RBP,
			                       .cfa_offset = 2 * WORD_SIZE,
			                       .saved_at = { [CPU_RBP] = -2 * WORD_SIZE, [CPU_RIP] = -WORD_SIZE } };
		return FOUND;
	}
	path->position = path->frame_position + offset;
	return path->frame_pointer == FRAME_POINTER_KNOWN ? GO_ON : GIVE_UP;
}

static Outcome push(Path *path, CpuRegister which)
{
	path->position -= WORD_SIZE;
	if (which < CPU_REGISTER_COUNT && !(path->clobbered & 1U << which))
		path->pushed_to[which] = (int32_t)path->position;
	return GO_ON;
}

static Outcome pop(Path *path, CpuRegister which)
{
	if (which == CPU_RSP)
		return GIVE_UP;
	if (which < CPU_REGISTER_COUNT && path->position >= path->highest) {
		path->restored |= 1U << which;
		path->restored_from[which] = path->position;
	} else if (which < CPU_REGISTER_COUNT) {
		/* It undoes a push on this path. */
		path->clobbered &= ~(1U << which);
	}
	if (which == CPU_RBP)
		path->frame_pointer = (path->restored | path->clobbered) & 1U << CPU_RBP ? FRAME_POINTER_LOST
		                                                                         : FRAME_POINTER_ORIGINAL;
	path->position += WORD_SIZE;
	return GO_ON;
}

static Outcome set_stack_pointer(Scan *scan, Path *path)
{
	const ZydisDecodedOperand *source = &scan->decoded.operands[1];
	ZydisMnemonic mnemonic = scan->decoded.head.mnemonic;
	if ((mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB) &&
	    source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		path->position += mnemonic == ZYDIS_MNEMONIC_ADD ? source->imm.value.s : -source->imm.value.s;
		return GO_ON;
	}
	if (mnemonic == ZYDIS_MNEMONIC_MOV && register_of(source) == CPU_RBP)
		return return_to_frame(scan, path, 0);
	if (mnemonic != ZYDIS_MNEMONIC_LEA || source->mem.index != ZYDIS_REGISTER_NONE)
		return GIVE_UP;
	if (source->mem.base == ZYDIS_REGISTER_RBP)
		return return_to_frame(scan, path, source->mem.disp.value);
	path->position += source->mem.disp.value;
	return source->mem.base == ZYDIS_REGISTER_RSP ? GO_ON : GIVE_UP;
}

static Outcome apply_writes(Scan *scan, Path *path)
{
	for (int i = 0; i < scan->decoded.head.operand_count; i++) {
		CpuRegister which = register_of(&scan->decoded.operands[i]);
		if (which == CPU_REGISTER_COUNT ||
		    !(scan->decoded.operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			continue;
		if (which == CPU_RSP)
			return i == 0 ? set_stack_pointer(scan, path) : GIVE_UP;
		path->clobbered |= 1U << which;
		if (which == CPU_RBP) {
			bool opens_frame = scan->decoded.head.mnemonic == ZYDIS_MNEMONIC_MOV &&
			                   register_of(&scan->decoded.operands[1]) == CPU_RSP;
			path->frame_pointer = opens_frame ? FRAME_POINTER_KNOWN : FRAME_POINTER_LOST;
			path->frame_position = path->position;
		}
	}
	return GO_ON;
}

/* The PLT's first entry is "push slot(%rip); jmp *slot(%rip)", and is reached with one more word already pushed. */
static bool enters_lazy_binding(const Scan *scan, uint64_t jump_address)
{
	uint8_t before[2];
	return scan->read(scan->source, jump_address - 6, before, sizeof before) == sizeof before &&
	       before[0] == 0xff && before[1] == 0x35;
}

static Outcome jump(Scan *scan, Path *path)
{
	const ZydisDecodedOperand *target = &scan->decoded.operands[0];
	if (target->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		path->address += target->imm.value.s;
		return GO_ON;
	}
	/* A jump through a fixed slot is a tail call. Any other may be a switch, in the middle of a frame. */
	if (target->type != ZYDIS_OPERAND_TYPE_MEMORY || target->mem.base != ZYDIS_REGISTER_RIP)
		return GIVE_UP;
	if (enters_lazy_binding(scan, path->address - scan->decoded.head.length))
		path->position += 2 * WORD_SIZE;
	return finish(scan, path);
}

static Outcome execute(Scan *scan, Path *path)
{
	const ZydisDecodedInstruction *instruction = &scan->decoded.head;
	bool after_call = path->after_call;
	path->after_call = instruction->mnemonic == ZYDIS_MNEMONIC_CALL;
	path->address += instruction->length;
	path->highest = MAX(path->highest, path->position);

	if (instruction->meta.category == ZYDIS_CATEGORY_COND_BR && scan->pending_count < MAX_PENDING_PATHS) {
		Path *taken = &scan->pending[scan->pending_count++];
		*taken = *path;
		taken->address += scan->decoded.operands[0].imm.value.s;
	}
	switch (instruction->mnemonic) {
	case ZYDIS_MNEMONIC_RET:
		return finish(scan, path);
	case ZYDIS_MNEMONIC_JMP:
		return jump(scan, path);
	case ZYDIS_MNEMONIC_CALL:
		return GO_ON;
	case ZYDIS_MNEMONIC_PUSH:
		return push(path, register_of(&scan->decoded.operands[0]));
	case ZYDIS_MNEMONIC_POP:
		return pop(path, register_of(&scan->decoded.operands[0]));
	case ZYDIS_MNEMONIC_LEAVE:
		return return_to_frame(scan, path, 0) ?: pop(path, CPU_RBP);
	case ZYDIS_MNEMONIC_NOP:
	case ZYDIS_MNEMONIC_ENDBR64:
		/* Padding and the next function follow a call that never returns. */
		return after_call && instruction->length > 1 ? GIVE_UP : GO_ON;
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_UD2:
		return GIVE_UP;
	default:
		return apply_writes(scan, path);
	}
}

bool stack_scan(uint64_t address, CodeReader read, const void *source, FrameLayout *layout)
{
	Scan scan = { .read = read,
		      .source = source,
		      .layout = layout,
		      .pending = { { .address = address } },
		      .pending_count = 1 };
	while (scan.pending_count) {
		Path path = scan.pending[--scan.pending_count];
		Outcome outcome = GO_ON;
		while (outcome == GO_ON && visit(&scan, path.address))
			outcome = execute(&scan, &path);
		if (outcome == FOUND)
			return true;
	}
	return false;
}

static void describe_entered_frame(const Path *path, FrameLayout *layout)
{
	*layout = (FrameLayout){ .base = CPU_RSP, .cfa_offset = WORD_SIZE - path->position };
	layout->saved_at[CPU_RIP] = -WORD_SIZE;
	for (int i = 0; i < CPU_REGISTER_COUNT; i++)
		if (path->pushed_to[i] && CPU_CALLEE_SAVED & 1U << i)
			layout->saved_at[i] = path->pushed_to[i] - WORD_SIZE;
}

static bool scan_between(uint64_t start, uint64_t address, CodeReader read, const void *source, FrameLayout *layout)
{
	Scan scan = { .read = read,
		      .source = source,
		      .layout = layout,
		      .pending = { { .address = start } },
		      .pending_count = 1 };
	while (scan.pending_count) {
		Path path = scan.pending[--scan.pending_count];
		while (visit(&scan, path.address) && execute(&scan, &path) == GO_ON)
			if (path.address == address && path.after_call) {
				describe_entered_frame(&path, layout);
				return path.highest == 0 && path.position > -MAX_FRAME_SIZE &&
				       frame_layout_suits_call(layout);
			}
	}
	return false;
}

bool stack_scan_from_start(uint64_t address, CodeReader read, const void *source, FrameLayout *layout)
{
	uint8_t before[IDIOM_REACH];
	unsigned tried = 0;
	for (uint64_t start = address - 1; address - start < MAX_DISTANCE_FROM_START && tried < MAX_STARTS_TRIED &&
	                                   read(source, start - sizeof before, before, sizeof before) == sizeof before;
	     start--) {
		if (!idiom_may_start_function(before + sizeof before))
			continue;
		tried++;
		if (scan_between(start, address, read, source, layout))
			return true;
	}
	return false;
}
