/* Cuts a piece of code into segments, places their counters and links their branches. */
#include "base/units.h"
#include "burst/translator/emit.h"

#include <stdlib.h>

enum {
	/* No instruction needs more, with its counter, pad, guard and stubs. */
	MAX_BYTES_PER_INSTRUCTION = 512,
	FLAG_LOOKAHEAD = 24,
};

/* A displacement to fill in once the whole piece is emitted. */
typedef struct {
	uint32_t offset;
	uint32_t full_segment; /* If not 0, this is the way out of that segment when its counter is full. */
	uint64_t address;
} OpenBranch;

typedef struct {
	CodeCache *cache;
	NativeInstruction *code;
	size_t count;
	uint64_t end;
	GArray *branches;
} Translation;

typedef enum {
	COUNT_WITH_FLAGS,
	COUNT_WITH_REGISTER,
	COUNT_IN_LOOKUP,
} CounterKind;

typedef struct {
	CounterKind kind;
	size_t before; /* An index into the code. */
	int dead_register;
} CounterPlan;

/*
 * A linear sweep also finds the cases of jump tables and the landing pads of exceptions. Where it decodes data, no
 * harm follows: a translation is right for the address that it starts at, and is run only from there.
 */
static GArray *decode_piece(const CodeCache *cache, const CodePiece *piece)
{
	GArray *code = g_array_sized_new(false, false, sizeof(NativeInstruction), piece->size / 4 + 1);
	for (size_t at = 0; at < piece->size && !code_cache_has(cache, piece->start + at);) {
		NativeInstruction instruction;
		if (!instruction_decode(piece->bytes + at, piece->size - at, piece->start + at, &instruction) && at > 0)
			break;
		g_array_append_val(code, instruction);
		at += instruction.size;
	}
	return code;
}

static int compare_address(const void *address, const void *instruction)
{
	return COMPARE(*(const uint64_t *)address, ((const NativeInstruction *)instruction)->address);
}

static NativeInstruction *find_instruction(const Translation *translation, uint64_t address)
{
	if (address < translation->code[0].address || address >= translation->end)
		return NULL;
	return bsearch(&address, translation->code, translation->count, sizeof(NativeInstruction), compare_address);
}

static bool is_padding(const NativeInstruction *instruction)
{
	/* Of the NOPs, only endbr64 begins with this byte. */
	return (instruction->flow == NATIVE_NOP && instruction->bytes[0] != 0xf3) || instruction->bytes[0] == 0xcc;
}

static void mark_labels(Translation *translation)
{
	translation->code[0].is_label = translation->code[0].is_indirect_target = true;
	bool after_dead_end = false;
	for (size_t i = 0; i < translation->count; i++) {
		NativeInstruction *instruction = &translation->code[i];
		NativeFlow flow = instruction->flow;
		if (after_dead_end && is_padding(instruction))
			continue;
		if (after_dead_end)
			instruction->is_label = instruction->is_indirect_target = true;
		after_dead_end = flow == NATIVE_JUMP || flow == NATIVE_INDIRECT_JUMP || flow == NATIVE_RETURN ||
		                 flow == NATIVE_UNSUPPORTED;

		bool comes_back = flow == NATIVE_CALL || flow == NATIVE_INDIRECT_CALL || flow == NATIVE_SYSCALL;
		if (comes_back && i + 1 < translation->count)
			instruction[1].is_label = true;
		NativeInstruction *target =
			native_is_direct(flow) ? find_instruction(translation, instruction->target) : NULL;
		if (target)
			target->is_label = true;
	}
}

/* Assumes nothing from the ABI: hand-written code passes flags through calls and returns. */
static bool flags_are_dead(const Translation *translation, size_t index)
{
	const NativeInstruction *end = translation->code + translation->count;
	const NativeInstruction *at = translation->code + index;
	for (unsigned steps = 0; at && at < end && steps < FLAG_LOOKAHEAD && !at->reads_flags; steps++) {
		if (at->flow == NATIVE_JUMP || at->flow == NATIVE_CALL)
			at = find_instruction(translation, at->target);
		else if (!native_is_straight(at->flow))
			return false;
		else if (at++->overwrites_flags)
			return true;
	}
	return false;
}

/* The cheapest counter for the instructions from `first` up to `body_end`, which one of kind `flow` follows. */
static CounterPlan plan_counter(const Translation *translation, size_t first, size_t body_end, NativeFlow flow)
{
	for (size_t i = first; i < body_end; i++)
		if (translation->code[i].overwrites_flags)
			return (CounterPlan){ COUNT_WITH_FLAGS, i, NO_REGISTER };
	if (flags_are_dead(translation, body_end))
		return (CounterPlan){ COUNT_WITH_FLAGS, body_end, NO_REGISTER };
	if (flow == NATIVE_RETURN || flow == NATIVE_INDIRECT_CALL || flow == NATIVE_INDIRECT_JUMP)
		return (CounterPlan){ COUNT_IN_LOOKUP, SIZE_MAX, NO_REGISTER };
	for (size_t i = first; i < body_end; i++)
		if (translation->code[i].overwritten != NO_REGISTER)
			return (CounterPlan){ COUNT_WITH_REGISTER, i, translation->code[i].overwritten };
	return (CounterPlan){ COUNT_WITH_REGISTER, first, NO_REGISTER };
}

static uint64_t address_of(const Translation *translation, size_t index)
{
	return index < translation->count ? translation->code[index].address : translation->end;
}

static void open_branch(Translation *translation, uint32_t offset, uint64_t address, uint32_t full_segment)
{
	OpenBranch branch = { .offset = offset, .full_segment = full_segment, .address = address };
	if (offset)
		g_array_append_val(translation->branches, branch);
}

static void write_counter(Translation *translation, uint32_t segment, CounterPlan plan)
{
	uint64_t address = address_of(translation, plan.before);
	uint32_t when_full = plan.kind == COUNT_WITH_FLAGS
	                             ? emit_flag_counter(translation->cache, segment, address)
	                             : emit_register_counter(translation->cache, segment, address, plan.dead_register);
	open_branch(translation, when_full, address, segment);
}

/* Returns whether the code after it can be reached by falling through. */
static bool write_transfer(Translation *translation, uint32_t segment, const NativeInstruction *last, bool count)
{
	CodeCache *cache = translation->cache;
	switch (last->flow) {
	case NATIVE_BRANCH:
	case NATIVE_COUNT_BRANCH:
		open_branch(translation, emit_branch(cache, segment, last), last->target, 0);
		return true;
	case NATIVE_JUMP:
		cache->role = ROLE_OWN;
		open_branch(translation, emit_jump(cache, last->target), last->target, 0);
		return false;
	case NATIVE_CALL:
		open_branch(translation, emit_call(cache, segment, last), last->target, 0);
		break;
	case NATIVE_INDIRECT_CALL:
		emit_indirect(cache, segment, last, count);
		break;
	case NATIVE_INDIRECT_JUMP:
		emit_indirect(cache, segment, last, count);
		return false;
	case NATIVE_RETURN:
		emit_return(cache, segment, last, count);
		return false;
	case NATIVE_SYSCALL:
		emit_syscall_exit(cache, last->address);
		return false;
	default:
		emit_exit(cache, last->address, CAUSE_UNSUPPORTED, 0);
		return false;
	}
	if (address_set_has(&cache->pads, instruction_end(last)))
		return false;
	emit_return_pad(cache, instruction_end(last));
	return true;
}

static uint32_t add_segment(Translation *translation, size_t first, size_t body_end, const NativeInstruction *last,
                            CounterKind counter)
{
	Segment segment = { .start = address_of(translation, first),
		            .counted_offset = UINT32_MAX,
		            .flow = NATIVE_PLAIN };
	segment.size = address_of(translation, body_end) - segment.start;
	if (last && last->flow != NATIVE_SYSCALL && last->flow != NATIVE_UNSUPPORTED) {
		segment.flow = last->flow;
		segment.target = last->target;
		segment.last_size = last->size;
		segment.size += last->size;
		bool goes_back = (native_is_conditional(last->flow) || last->flow == NATIVE_JUMP) &&
		                 last->target <= last->address;
		segment.is_limited = goes_back || (last->flow == NATIVE_INDIRECT_JUMP && counter == COUNT_WITH_FLAGS);
	}
	g_array_append_val(translation->cache->segments, segment);
	return translation->cache->segments->len - 1;
}

/*
 * Writes the segment that begins at `*index`, and advances that. One that follows a conditional branch is empty if a
 * label comes next. Returns whether control can fall out of its end.
 */
static bool write_segment(Translation *translation, size_t *index, bool follows_branch)
{
	CodeCache *cache = translation->cache;
	const NativeInstruction *code = translation->code;
	size_t first = *index, body_end = first;
	const NativeInstruction *last = NULL;
	while (!last && body_end < translation->count &&
	       !(code[body_end].is_label && (follows_branch || body_end > first))) {
		if (native_is_straight(code[body_end].flow))
			body_end++;
		else
			last = &code[body_end];
	}
	*index = body_end + (last != NULL);

	CounterPlan plan = plan_counter(translation, first, body_end, last ? last->flow : NATIVE_PLAIN);
	uint32_t segment = add_segment(translation, first, body_end, last, plan.kind);
	for (size_t i = first; i <= body_end; i++) {
		if (i == plan.before)
			write_counter(translation, segment, plan);
		if (i < body_end && code[i].flow != NATIVE_NOP && !emit_plain(cache, segment, &code[i])) {
			/* The counter may not have been written yet, so the segment is cut here. */
			Segment *cut = cache_segment(cache, segment);
			cut->size = code[i].address - cut->start;
			cut->flow = NATIVE_PLAIN;
			if (plan.before > i)
				write_counter(translation, segment,
				              (CounterPlan){ COUNT_WITH_REGISTER, i, NO_REGISTER });
			emit_exit(cache, code[i].address, CAUSE_UNSUPPORTED, 0);
			return false;
		}
	}
	return !last || write_transfer(translation, segment, last, plan.kind == COUNT_IN_LOOKUP);
}

static void define_label(CodeCache *cache, uint64_t address)
{
	id_table_set(&cache->places, PLACE_LABEL, address, cache->end);
	address_set_add(&cache->labels, address);
	if (!address_set_has(&cache->awaited, address))
		return;
	for (uint32_t i = id_table_find(&cache->places, PLACE_LINKS, address); i;) {
		const Link *link = &g_array_index(cache->links, Link, i);
		emit_link(cache, link->offset, cache->end);
		i = link->next;
	}
}

static void write_segments(Translation *translation)
{
	CodeCache *cache = translation->cache;
	bool falls_through = false;
	for (size_t index = 0; index < translation->count;) {
		if (!translation->code[index].is_label) {
			index++;
			continue;
		}
		define_label(cache, translation->code[index].address);
		falls_through = write_segment(translation, &index, false);
		while (native_is_conditional(cache_segment(cache, cache->segments->len - 1)->flow))
			falls_through = write_segment(translation, &index, true);
	}
	if (falls_through)
		open_branch(translation, emit_jump(cache, translation->end), translation->end, 0);
}

static void link_to_stub(CodeCache *cache, const OpenBranch *branch, GArray *wanted)
{
	uint32_t stub = id_table_intern(&cache->places, PLACE_STUB, branch->address, cache->end);
	if (stub == cache->end) {
		emit_exit(cache, branch->address, CAUSE_MISS, 0);
		address_set_add(&cache->awaited, branch->address);
	}
	if (wanted)
		g_array_append_val(wanted, branch->address);
	emit_link(cache, branch->offset, stub);
	Link link = { .offset = branch->offset, .next = id_table_find(&cache->places, PLACE_LINKS, branch->address) };
	id_table_set(&cache->places, PLACE_LINKS, branch->address, cache->links->len);
	g_array_append_val(cache->links, link);
}

static void close_branches(Translation *translation, GArray *wanted)
{
	CodeCache *cache = translation->cache;
	for (guint i = 0; i < translation->branches->len; i++) {
		const OpenBranch *branch = &g_array_index(translation->branches, OpenBranch, i);
		if (branch->full_segment) {
			emit_link(cache, branch->offset, cache->end);
			emit_exit(cache, branch->address, CAUSE_LIMIT, branch->full_segment);
			continue;
		}
		uint32_t label = id_table_find(&cache->places, PLACE_LABEL, branch->address);
		if (label)
			emit_link(cache, branch->offset, label);
		else
			link_to_stub(cache, branch, wanted);
	}
}

/* How many more instructions surely fit. One is kept back for what code_cache_enter() may add. */
static size_t room_left(const CodeCache *cache)
{
	size_t room = (cache->code_limit - cache->end) / MAX_BYTES_PER_INSTRUCTION;
	room = MIN(room, (MAX_SEGMENTS - cache->segments->len) / 2);
	room = MIN(room, (CACHE_CODE - cache->targets_end) / ENTRY_SIZE);
	return MIN(room, MAX_SITES - cache->site_count);
}

bool code_cache_is_full(const CodeCache *cache)
{
	return room_left(cache) < 4;
}

void code_cache_translate(CodeCache *cache, const CodePiece *piece, GArray *wanted)
{
	g_autoptr(GArray) code = decode_piece(cache, piece);
	if (code->len == 0 || room_left(cache) < 2)
		return;
	g_autoptr(GArray) branches = g_array_new(false, false, sizeof(OpenBranch));
	Translation translation = {
		.cache = cache,
		.code = (NativeInstruction *)code->data,
		.count = MIN(code->len, room_left(cache) - 1),
		.branches = branches,
	};
	translation.end = instruction_end(&translation.code[translation.count - 1]);

	mark_labels(&translation);
	write_segments(&translation);
	close_branches(&translation, wanted);
	for (size_t i = 0; i < translation.count; i++)
		if (translation.code[i].is_indirect_target)
			emit_indirect_target(cache, piece, translation.code[i].address);
}
