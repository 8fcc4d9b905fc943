#include "burst/translator/emit.h"

#include "burst/translator/placement.h"
#include "burst/translator/routines.h"

enum {
	OP_STORE = 0x89,
	OP_LOAD = 0x8b,
	OP_LEA = 0x8d,
	OP_LOOP = 0xe2,
	OP_JRCXZ = 0xe3,
	OP_JUMP = 0xe9,
	OP_SHORT_JUMP = 0xeb,
	REX = 0x40,
	REX_W = 0x48,
	MODRM_RIP = 0x05,
};

static void put_bytes(CodeCache *cache, const void *bytes, size_t size)
{
	memcpy(cache->memory + cache->end, bytes, size);
	cache->end += size;
}

#define PUT(cache, ...) put_bytes(cache, (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))

static void put32(CodeCache *cache, uint32_t value)
{
	put_bytes(cache, &value, sizeof value);
}

static void put64(CodeCache *cache, uint64_t value)
{
	put_bytes(cache, &value, sizeof value);
}

/* The displacement to an offset in the cache, in an instruction that has `trailing` more bytes. */
static void put_distance(CodeCache *cache, uint32_t offset, unsigned trailing)
{
	put32(cache, offset - (cache->end + sizeof(uint32_t) + trailing));
}

static uint32_t put_open_distance(CodeCache *cache)
{
	put32(cache, 0);
	return cache->end - sizeof(uint32_t);
}

/* Returns what land() needs to complete a short forward branch. */
static uint32_t put_short_branch(CodeCache *cache, uint8_t opcode)
{
	PUT(cache, opcode, 0);
	return cache->end;
}

static void land(CodeCache *cache, uint32_t branch_end)
{
	g_assert(cache->end - branch_end <= INT8_MAX);
	cache->memory[branch_end - 1] = cache->end - branch_end;
}

static void put_jump(CodeCache *cache, uint32_t offset)
{
	PUT(cache, OP_JUMP);
	put_distance(cache, offset, 0);
}

/* An instruction between a register and the cache's data. */
static void put_access(CodeCache *cache, uint8_t rex, uint8_t opcode, int reg, uint32_t offset)
{
	rex |= reg >> 3 << 2;
	if (rex != REX)
		PUT(cache, rex);
	PUT(cache, opcode, (reg & 7) << 3 | MODRM_RIP);
	put_distance(cache, offset, 0);
}

static void put_store_constant(CodeCache *cache, uint32_t offset, uint32_t value)
{
	PUT(cache, 0xc7, MODRM_RIP);
	put_distance(cache, offset, sizeof value);
	put32(cache, value);
}

static void put_load_fixed_up(CodeCache *cache, int reg, uint64_t address, FixupKind kind)
{
	uint64_t value = cache_run_time_address(cache, address);
	bool is_short = kind == FIXUP_LOW_HALF ||
	                (kind == FIXUP_ADDRESS && value <= UINT32_MAX && cache_image(cache, address)->is_pinned);
	PUT(cache, (is_short ? REX : REX_W) | reg >> 3, 0xb8 | (reg & 7));
	placement_add_fixup(cache, address, kind);
	value = kind == FIXUP_KEY ? 1 - value : value;
	put_bytes(cache, &value, is_short ? sizeof(uint32_t) : sizeof value);
}

static void put_load_address(CodeCache *cache, int reg, uint64_t address)
{
	put_load_fixed_up(cache, reg, address, FIXUP_ADDRESS);
}

static void put_moves(CodeCache *cache, uint8_t opcode, unsigned registers)
{
	for (; registers; registers &= registers - 1) {
		int reg = __builtin_ctz(registers);
		put_access(cache, REX_W, opcode, reg, SLOT_OF(reg));
	}
}

static void spill(CodeCache *cache, unsigned registers)
{
	put_moves(cache, OP_STORE, registers);
}

static void restore(CodeCache *cache, unsigned registers)
{
	put_moves(cache, OP_LOAD, registers);
}

static void mark(CodeCache *cache, uint8_t at, uint64_t address, uint32_t segment, unsigned spilled)
{
	const StopPoint *last = &g_array_index(cache->points, StopPoint, cache->points->len - 1);
	uint64_t implied = last->address + (at == AT_COPY ? cache->end - last->offset : 0);
	if (last->at == at && implied == address && last->segment == segment && last->spilled == spilled &&
	    last->role == cache->role)
		return;
	StopPoint point = { .address = address,
		            .offset = cache->end,
		            .segment = segment,
		            .spilled = spilled,
		            .at = at,
		            .role = cache->role };
	g_array_append_val(cache->points, point);
}

void emit_link(CodeCache *cache, uint32_t displacement_offset, uint32_t destination_offset)
{
	cache_set32(cache, displacement_offset, destination_offset - (displacement_offset + sizeof(uint32_t)));
}

uint32_t emit_flag_counter(CodeCache *cache, uint32_t segment, uint64_t address)
{
	Segment *counted = cache_segment(cache, segment);
	cache->role = ROLE_COUNTER;
	mark(cache, AT_ADDRESS, address, segment, 0);
	if (!counted->is_limited) {
		put_access(cache, REX, 0xff, 0, cache_counter_offset(segment)); /* inc */
		counted->counted_offset = cache->end;
		return 0;
	}
	PUT(cache, 0x81, MODRM_RIP); /* add */
	put_distance(cache, cache_counter_offset(segment), sizeof(uint32_t));
	put32(cache, LIMITED_STEP);
	counted->counted_offset = cache->end;
	PUT(cache, 0x0f, 0x88); /* js */
	return put_open_distance(cache);
}

/* lea reg32, [reg + amount] */
static void put_add(CodeCache *cache, int reg, int32_t amount)
{
	bool is_short = amount == (int8_t)amount;
	if (reg >= 8)
		PUT(cache, REX | 5);
	PUT(cache, OP_LEA, (is_short ? 0x40 : 0x80) | (reg & 7) << 3 | (reg & 7));
	if ((reg & 7) == RSP)
		PUT(cache, 0x24);
	put_bytes(cache, &amount, is_short ? 1 : sizeof amount);
}

static void put_count(CodeCache *cache, uint32_t segment, int reg)
{
	Segment *counted = cache_segment(cache, segment);
	put_access(cache, REX, OP_LOAD, reg, cache_counter_offset(segment));
	put_add(cache, reg, counted->is_limited ? LIMITED_STEP : 1);
	put_access(cache, REX, OP_STORE, reg, cache_counter_offset(segment));
	counted->counted_offset = cache->end;
}

uint32_t emit_register_counter(CodeCache *cache, uint32_t segment, uint64_t address, int dead)
{
	bool is_limited = cache_segment(cache, segment)->is_limited;
	cache->role = ROLE_COUNTER;
	mark(cache, AT_ADDRESS, address, segment, 0);
	if (dead != NO_REGISTER && !is_limited) {
		put_count(cache, segment, dead);
		return 0;
	}

	int reg = is_limited ? RCX : R11;
	spill(cache, 1U << reg);
	mark(cache, AT_ADDRESS, address, segment, 1U << reg);
	put_count(cache, segment, reg);
	uint32_t when_full = 0;
	if (is_limited) {
		put_add(cache, RCX, INT32_MIN);
		PUT(cache, OP_JRCXZ, 2);
		uint32_t has_room = put_short_branch(cache, OP_SHORT_JUMP);
		restore(cache, 1U << reg);
		PUT(cache, OP_JUMP);
		when_full = put_open_distance(cache);
		land(cache, has_room);
	}
	restore(cache, 1U << reg);
	return when_full;
}

bool emit_plain(CodeCache *cache, uint32_t segment, const NativeInstruction *instruction)
{
	cache->role = ROLE_OWN;
	if (!instruction->is_rip_relative) {
		mark(cache, AT_COPY, instruction->address, segment, 0);
		put_bytes(cache, instruction->bytes, instruction->size);
		return true;
	}

	mark(cache, AT_ADDRESS, instruction->address, segment, 0);
	if (instruction->overwritten != NO_REGISTER) { /* lea */
		bool is_wide = instruction->rex & 8;
		put_load_fixed_up(cache, instruction->overwritten, instruction->target,
		                  is_wide ? FIXUP_ADDRESS : FIXUP_LOW_HALF);
		return true;
	}

	uint8_t rebased[INSTRUCTION_MAX_SIZE];
	int base = instruction_rebase(instruction, rebased);
	if (base == NO_REGISTER)
		return false;
	spill(cache, 1U << base);
	mark(cache, AT_ADDRESS, instruction->address, segment, 1U << base);
	put_load_address(cache, base, instruction->target);
	put_bytes(cache, rebased, instruction->size);
	mark(cache, AT_ADDRESS, instruction_end(instruction), segment, 1U << base);
	restore(cache, 1U << base);
	return true;
}

uint32_t emit_jump(CodeCache *cache, uint64_t target)
{
	mark(cache, AT_ADDRESS, target, 0, 0);
	PUT(cache, OP_JUMP);
	return put_open_distance(cache);
}

uint32_t emit_branch(CodeCache *cache, uint32_t segment, const NativeInstruction *branch)
{
	cache->role = ROLE_OWN;
	mark(cache, AT_COPY, branch->address, segment, 0);
	if (branch->flow == NATIVE_BRANCH) {
		PUT(cache, 0x0f, 0x80 | (branch->opcode & 0xf));
		return put_open_distance(cache);
	}
	put_bytes(cache, branch->bytes, branch->size - 1);
	PUT(cache, 2);
	mark(cache, AT_ADDRESS, instruction_end(branch), segment + 1, 0);
	uint32_t not_taken = put_short_branch(cache, OP_SHORT_JUMP);
	uint32_t taken = emit_jump(cache, branch->target);
	land(cache, not_taken);
	return taken;
}

/* Pushes in one instruction. A wide address needs a literal, for which this returns the open displacement. */
static uint32_t put_push(CodeCache *cache, uint64_t address)
{
	uint64_t value = cache_run_time_address(cache, address);
	if (value <= INT32_MAX && cache_image(cache, address)->is_pinned) {
		PUT(cache, 0x68);
		put32(cache, value);
		return 0;
	}
	PUT(cache, 0xff, 6 << 3 | MODRM_RIP);
	return put_open_distance(cache);
}

static void put_literal(CodeCache *cache, uint32_t displacement_offset, uint64_t address)
{
	if (displacement_offset) {
		emit_link(cache, displacement_offset, cache->end);
		placement_add_fixup(cache, address, FIXUP_ADDRESS);
		put64(cache, cache_run_time_address(cache, address));
	}
}

uint32_t emit_call(CodeCache *cache, uint32_t segment, const NativeInstruction *call)
{
	cache->role = ROLE_CALL;
	mark(cache, AT_COPY, call->address, segment, 0);
	uint32_t literal = put_push(cache, instruction_end(call));
	uint32_t callee = emit_jump(cache, call->target);
	put_literal(cache, literal, instruction_end(call));
	return callee;
}

static void begin_lookup(CodeCache *cache, uint32_t segment, uint64_t address)
{
	mark(cache, AT_ADDRESS, address, segment, 0);
	spill(cache, LOOKUP_REGISTERS);
	mark(cache, AT_ADDRESS, address, segment, LOOKUP_REGISTERS);
}

/* With an index in ecx: r10 = the start of the cache + `origin` + the offset in that bucket. */
static void put_bucket_load(CodeCache *cache, uint32_t buckets, uint32_t origin)
{
	put_access(cache, REX_W, OP_LEA, R10, origin);
	PUT(cache, 0x41, 0x8b, 0x8c, 0x8a); /* mov ecx, [r10 + rcx * 4 + ...] */
	put32(cache, buckets - origin);
	PUT(cache, 0x4d, 0x8d, 0x14, 0x0a); /* lea r10, [r10 + rcx] */
}

void emit_return(CodeCache *cache, uint32_t segment, const NativeInstruction *ret, bool count)
{
	cache->role = ROLE_CALL;
	begin_lookup(cache, segment, ret->address);
	if (count)
		put_count(cache, segment, RCX);
	PUT(cache, 0x41, 0x5b); /* pop r11 */
	mark(cache, AT_R11, 0, 0, LOOKUP_REGISTERS);
	PUT(cache, 0x41, 0x0f, 0xb7, 0xcb); /* movzx ecx, r11w */
	put_bucket_load(cache, CACHE_RETURN_BUCKETS, CACHE_CODE);
	PUT(cache, 0x41, 0xff, 0xe2); /* jmp r10 */
}

void emit_return_pad(CodeCache *cache, uint64_t address)
{
	cache->role = ROLE_CALL;
	mark(cache, AT_R11, 0, 0, LOOKUP_REGISTERS);
	uint32_t next_pad = cache->end;
	put_jump(cache, CACHE_CODE);
	placement_add_way(cache, (Way){ .address = address, .offset = cache->end, .kind = WAY_RETURN });
	put_load_fixed_up(cache, RCX, address, FIXUP_KEY);
	PUT(cache, 0x4a, 0x8d, 0x0c, 0x19); /* lea rcx, [rcx + r11] */
	PUT(cache, OP_LOOP, next_pad - (cache->end + 2));
	mark(cache, AT_ADDRESS, address, 0, LOOKUP_REGISTERS);
	restore(cache, LOOKUP_REGISTERS);
	address_set_add(&cache->pads, address);
}

/* mov r11, the branch's operand */
static void put_target_load(CodeCache *cache, const NativeInstruction *branch)
{
	if (branch->is_rip_relative)
		put_load_address(cache, R11, branch->target);
	if (branch->segment_prefix)
		PUT(cache, branch->segment_prefix);
	if (branch->is_rip_relative) {
		PUT(cache, 0x4d, OP_LOAD, 0x1b);
		return;
	}
	const uint8_t *modrm = branch->bytes + branch->modrm_offset;
	PUT(cache, 0x4c | (branch->rex & 3), OP_LOAD, (*modrm & 0xc7) | (R11 & 7) << 3);
	put_bytes(cache, modrm + 1, branch->size - branch->modrm_offset - 1);
}

void emit_indirect(CodeCache *cache, uint32_t segment, const NativeInstruction *branch, bool count)
{
	/* No two sites have the same salt, so a bucket and a target identify the site too. */
	uint16_t salt = cache->site_count++ * 40503U;

	cache->role = ROLE_INDIRECT;
	begin_lookup(cache, segment, branch->address);
	cache->role = ROLE_OWN;
	mark(cache, AT_ADDRESS, branch->address, segment, LOOKUP_REGISTERS);
	put_target_load(cache, branch);
	cache->role = ROLE_INDIRECT;
	mark(cache, AT_ADDRESS, branch->address, segment, LOOKUP_REGISTERS);
	if (count)
		put_count(cache, segment, RCX);
	uint32_t literal = branch->flow == NATIVE_INDIRECT_CALL ? put_push(cache, instruction_end(branch)) : 0;

	mark(cache, AT_R11_SITE, 0, segment, LOOKUP_REGISTERS);
	PUT(cache, 0x41, 0x8d, 0x8b); /* lea ecx, [r11 + salt] */
	put32(cache, salt);
	PUT(cache, 0x0f, 0xb7, 0xc9); /* movzx ecx, cx */
	put_bucket_load(cache, CACHE_PAIR_BUCKETS, 0);
	PUT(cache, 0x49, 0x8b, 0x4a, ENTRY_KEY); /* mov rcx, [r10 + key] */
	PUT(cache, 0x4a, 0x8d, 0x0c, 0x19);      /* lea rcx, [rcx + r11] */
	uint32_t other_pair = put_short_branch(cache, OP_LOOP);
	PUT(cache, 0x41, 0x8b, 0x4a, ENTRY_COUNT); /* mov ecx, [r10 + count] */
	put_add(cache, RCX, 1);
	PUT(cache, 0x41, 0x89, 0x4a, ENTRY_COUNT); /* mov [r10 + count], ecx */

	mark(cache, AT_R11, 0, 0, LOOKUP_REGISTERS);
	PUT(cache, 0x49, 0x8b, 0x4a, ENTRY_CODE); /* mov rcx, [r10 + code] */
	put_access(cache, REX_W, OP_STORE, RCX, SLOT_JUMP);
	restore(cache, LOOKUP_REGISTERS);
	mark(cache, AT_JUMP, 0, 0, 0);
	put_access(cache, REX, 0xff, 4, SLOT_JUMP); /* jmp */

	land(cache, other_pair);
	mark(cache, AT_R11_SITE, 0, segment, LOOKUP_REGISTERS);
	put_store_constant(cache, SLOT_SALT, salt);
	put_store_constant(cache, SLOT_CAUSE, CAUSE_INDIRECT | segment << CAUSE_BITS);
	put_jump(cache, CACHE_CODE + routine_index.probe);
	put_literal(cache, literal, instruction_end(branch));
}

static void put_exit(CodeCache *cache, uint64_t address, unsigned cause, uint32_t segment, uint32_t routine)
{
	cache->role = ROLE_NONE;
	mark(cache, AT_ADDRESS, address, segment, 0);
	uint64_t value = cache_run_time_address(cache, address);
	PUT(cache, 0xc7, MODRM_RIP);
	put_distance(cache, SLOT_TARGET, sizeof(uint32_t));
	placement_add_fixup(cache, address, FIXUP_HALVES);
	put32(cache, value);
	put_store_constant(cache, SLOT_TARGET + sizeof(uint32_t), value >> 32);
	put_store_constant(cache, SLOT_CAUSE, cause | segment << CAUSE_BITS);
	put_jump(cache, CACHE_CODE + routine);
}

void emit_exit(CodeCache *cache, uint64_t address, unsigned cause, uint32_t segment)
{
	put_exit(cache, address, cause, segment, routine_index.announce);
}

void emit_syscall_exit(CodeCache *cache, uint64_t address)
{
	put_exit(cache, address, CAUSE_MISS, 0, routine_index.depart);
}

static void put_guard(CodeCache *cache, const CodePiece *piece, uint64_t address, uint32_t label)
{
	const unsigned borrowed = 1U << RCX | 1U << R11;
	cache->role = ROLE_INDIRECT;
	mark(cache, AT_ADDRESS, address, 0, 0);
	spill(cache, borrowed);
	mark(cache, AT_ADDRESS, address, 0, borrowed);
	put_load_address(cache, R11, piece->guard_address);
	PUT(cache, 0x4d, OP_LOAD, 0x1b); /* mov r11, [r11] */
	PUT(cache, REX_W, 0xb8 | RCX);   /* mov rcx, ... */
	put64(cache, 1 - piece->guard_value);
	PUT(cache, 0x4a, 0x8d, 0x0c, 0x19); /* lea rcx, [rcx + r11] */
	uint32_t changed = put_short_branch(cache, OP_LOOP);
	restore(cache, borrowed);
	put_jump(cache, label);
	land(cache, changed);
	restore(cache, borrowed);
	emit_exit(cache, address, CAUSE_UNSUPPORTED, 0);
}

void emit_indirect_target(CodeCache *cache, const CodePiece *piece, uint64_t address)
{
	uint32_t code = id_table_find(&cache->places, PLACE_LABEL, address);
	if (piece->guard_address) {
		uint32_t label = code;
		code = cache->end;
		put_guard(cache, piece, address, label);
	}
	placement_add_way(cache,
	                  (Way){ .address = address, .offset = cache->targets_end, .code = code, .kind = WAY_TARGET });
	cache->targets_end += ENTRY_SIZE;
	address_set_add(&cache->targets, address);
}
