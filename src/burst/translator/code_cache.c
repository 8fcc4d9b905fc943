/* A cache's life, and the ways into and out of it. */
#include "burst/translator/emit.h"
#include "burst/translator/placement.h"
#include "burst/translator/routines.h"

#include <stddef.h>

G_STATIC_ASSERT(CODE_CACHE_SIZE == CACHE_SIZE && CODE_CACHE_DATA_SIZE == CACHE_CODE);

static void reset(CodeCache *cache)
{
	cache_set64(cache, ENTRY_KEY, 1);
	cache_set32(cache, SLOT_PAIR_SPACE, CACHE_TARGETS - CACHE_PAIRS);
	memcpy(cache->memory + CACHE_CODE, routine_code, routine_index.size);
	cache->end = CACHE_CODE + routine_index.size;
	cache->targets_end = CACHE_TARGETS;
	cache->site_count = 0;
	g_array_set_size(cache->segments, 1);
	g_array_set_size(cache->links, 1);
	g_array_set_size(cache->loose_counts, 0);
	g_array_set_size(cache->loose_targets, 0);
	g_array_set_size(cache->points, 0);
	placement_forget_code(cache);
	for (unsigned i = 0; i < routine_index.state_count; i++) {
		const RoutineState *state = &routine_index.states[i];
		StopPoint point = { .offset = CACHE_CODE + state->offset, .spilled = state->spilled, .at = state->at };
		point.role = state->offset >= routine_index.probe ? ROLE_INDIRECT : ROLE_NONE;
		g_array_append_val(cache->points, point);
	}
}

CodeCache *code_cache_new(void *memory, size_t code_limit)
{
	CodeCache *cache = g_new(CodeCache, 1);
	*cache = (CodeCache){
		.memory = memory,
		.code_limit = code_limit ? MIN(CACHE_CODE + routine_index.size + code_limit, CACHE_SIZE) : CACHE_SIZE,
		.segments = g_array_new(false, true, sizeof(Segment)),
		.points = g_array_new(false, false, sizeof(StopPoint)),
		.links = g_array_new(false, true, sizeof(Link)),
		.loose_counts = g_array_new(false, false, sizeof(TransferCount)),
		.loose_targets = g_array_new(false, false, sizeof(TransferCount)),
		.images = g_array_new(false, true, sizeof(Image)),
		.placements = g_array_new(false, false, sizeof(CodePlacement)),
		.ways = g_array_new(false, true, sizeof(Way)),
	};
	reset(cache);
	return cache;
}

static void forget_places(CodeCache *cache)
{
	id_table_clear(&cache->places);
	address_set_clear(&cache->labels);
	address_set_clear(&cache->awaited);
	address_set_clear(&cache->pads);
	address_set_clear(&cache->targets);
}

void code_cache_free(CodeCache *cache)
{
	forget_places(cache);
	g_array_unref(cache->segments);
	g_array_unref(cache->points);
	g_array_unref(cache->links);
	g_array_unref(cache->loose_counts);
	g_array_unref(cache->loose_targets);
	placement_forget_code(cache);
	g_array_unref(cache->images);
	g_array_unref(cache->placements);
	g_array_unref(cache->ways);
	g_free(cache);
}

static uint32_t first_pair(const CodeCache *cache)
{
	uint32_t space = cache_get32(cache, SLOT_PAIR_SPACE) / ENTRY_SIZE * ENTRY_SIZE;
	return CACHE_PAIRS + MIN(space, CACHE_TARGETS - CACHE_PAIRS);
}

void code_cache_flush(CodeCache *cache)
{
	uint32_t pairs = first_pair(cache);
	memset(cache->memory + pairs, 0, CACHE_TARGETS - pairs);
	memset(cache->memory, 0, cache_counter_offset(cache->segments->len));
	forget_places(cache);
	reset(cache);
}

double code_cache_load(const CodeCache *cache)
{
	return (double)(cache->end - CACHE_CODE) / (cache->code_limit - CACHE_CODE);
}

static uint64_t huge_pages_between(uint32_t first, uint32_t last)
{
	return (UINT64_C(2) << last / HUGE_PAGE_SIZE) - (UINT64_C(1) << first / HUGE_PAGE_SIZE);
}

uint64_t code_cache_used_pages(const CodeCache *cache)
{
	return huge_pages_between(0, cache_counter_offset(cache->segments->len)) |
	       huge_pages_between(first_pair(cache), cache->targets_end - 1) |
	       huge_pages_between(CACHE_CODE, cache->end - 1);
}

bool code_cache_has(const CodeCache *cache, uint64_t address)
{
	return address_set_has(&cache->labels, address);
}

/* Adds the way in that the thread lacked when it last left. */
static void learn_from_miss(CodeCache *cache, const CodePiece *piece, uint64_t address, uint32_t label)
{
	if (code_cache_is_full(cache))
		return;
	if (cache->last_cause == CAUSE_INDIRECT && !address_set_has(&cache->targets, address))
		emit_indirect_target(cache, piece, address);
	if (cache->last_cause == CAUSE_RETURN && !address_set_has(&cache->pads, address)) {
		emit_return_pad(cache, address);
		emit_link(cache, emit_jump(cache, address), label);
	}
}

void code_cache_enter(CodeCache *cache, const CodePiece *piece, ThreadRegisters *registers)
{
	uint64_t address = cache_lasting_address(cache, registers->rip);
	uint32_t label = id_table_find(&cache->places, PLACE_LABEL, address);
	g_assert(label);
	if (cache_get32(cache, SLOT_PAIR_SPACE) == 0)
		cache_forget_pairs(cache);
	if (cache->last_target == registers->rip)
		learn_from_miss(cache, piece, address, label);
	cache_set64(cache, SLOT_OF(RAX), registers->rax);
	cache_set64(cache, SLOT_OF(RDX), registers->rdx);
	cache_set64(cache, SLOT_TARGET, registers->rip);
	cache_set64(cache, SLOT_JUMP, cache->base + label);
	cache_set32(cache, SLOT_CAUSE, CAUSE_MISS);
	cache_set64(cache, SLOT_ENTERED, 0);
	cache_set64(cache, SLOT_LEFT, 0);
	registers->rip = cache->base + CACHE_CODE + routine_index.enter;
}

static const StopPoint *find_point(const CodeCache *cache, uint32_t offset)
{
	const StopPoint *points = (const StopPoint *)cache->points->data;
	size_t low = 0, high = cache->points->len;
	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;
		if (points[middle].offset <= offset)
			low = middle;
		else
			high = middle;
	}
	return &points[low];
}

static void restore_registers(const CodeCache *cache, unsigned spilled, ThreadRegisters *registers)
{
	unsigned long long *by_number[] = {
		&registers->rax, &registers->rcx, &registers->rdx, &registers->rbx, &registers->rsp, &registers->rbp,
		&registers->rsi, &registers->rdi, &registers->r8,  &registers->r9,  &registers->r10, &registers->r11,
		&registers->r12, &registers->r13, &registers->r14, &registers->r15,
	};
	for (unsigned reg = 0; reg < G_N_ELEMENTS(by_number); reg++)
		if (spilled & 1U << reg)
			*by_number[reg] = cache_get64(cache, SLOT_OF(reg));
}

static void add_count(GArray *counts, TransferKind kind, uint64_t from, uint64_t to, uint32_t count)
{
	TransferCount transfer = { .from = from, .to = to, .count = count, .kind = kind };
	if (count)
		g_array_append_val(counts, transfer);
}

static uint64_t last_address(const Segment *segment)
{
	return segment->start + segment->size - segment->last_size;
}

/* `index` may come from the target's memory. */
static void add_indirect(CodeCache *cache, uint32_t index, uint64_t to, uint32_t count)
{
	const Segment *site = cache_segment(cache, index < cache->segments->len ? index : 0);
	if (site->flow == NATIVE_INDIRECT_CALL)
		add_count(cache->loose_targets, TRANSFER_INDIRECT_CALL, last_address(site), to, count);
	else if (site->flow == NATIVE_INDIRECT_JUMP)
		add_count(cache->loose_targets, TRANSFER_INDIRECT_JUMP, last_address(site), to, count);
}

/* Books a run that entered a segment and stopped at `address`, before the end. */
static void cut_segment(CodeCache *cache, uint32_t index, bool is_counted, uint64_t address)
{
	if (index == 0 || index >= cache->segments->len)
		return;
	Segment *segment = cache_segment(cache, index);
	uint32_t counter = cache_counter_offset(index);
	if (!is_counted)
		cache_set32(cache, counter, cache_get32(cache, counter) + (segment->is_limited ? LIMITED_STEP : 1));
	segment->unfinished++;
	if (address > segment->start && address <= segment->start + segment->size)
		add_count(cache->loose_counts, TRANSFER_BLOCK, segment->start, address, 1);
}

static void apply_cause(CodeCache *cache, uint64_t address)
{
	uint32_t cause = cache_get32(cache, SLOT_CAUSE);
	cache->last_cause = cause & ((1U << CAUSE_BITS) - 1);
	if (cache->last_cause == CAUSE_INDIRECT)
		add_indirect(cache, cause >> CAUSE_BITS, address, 1);
	else if (cache->last_cause == CAUSE_LIMIT)
		cut_segment(cache, cause >> CAUSE_BITS, true, cache_lasting_address(cache, address));
}

static bool is_in_code(const CodeCache *cache, uint64_t address)
{
	return address >= cache->base + CACHE_CODE && address < cache->base + cache->end;
}

static void rebuild_state(CodeCache *cache, ThreadRegisters *registers)
{
	uint32_t offset = registers->rip - cache->base;
	const StopPoint *point = find_point(cache, offset);
	switch (point->at) {
	case AT_ADDRESS:
	case AT_COPY: {
		uint64_t address = point->address + (point->at == AT_COPY ? offset - point->offset : 0);
		registers->rip = cache_run_time_address(cache, address);
		cut_segment(cache, point->segment, offset >= cache_segment(cache, point->segment)->counted_offset,
		            address);
		break;
	}
	case AT_R11:
		registers->rip = registers->r11;
		break;
	case AT_R11_SITE:
		registers->rip = registers->r11;
		add_indirect(cache, point->segment, registers->rip, 1);
		break;
	default:
		registers->rip = point->at == AT_SLOT ? cache_get64(cache, SLOT_TARGET) : registers->r11;
		apply_cause(cache, registers->rip);
	}
	restore_registers(cache, point->spilled, registers);
}

static uint32_t segment_entries(const CodeCache *cache, uint32_t index)
{
	uint32_t counter = cache_get32(cache, cache_counter_offset(index));
	return cache_segment(cache, index)->is_limited ? counter / LIMITED_STEP : counter;
}

static CodeRole last_role(const CodeCache *cache, uint32_t offset)
{
	const StopPoint *point = find_point(cache, offset);
	if (point->segment && point->role != ROLE_NONE &&
	    segment_entries(cache, point->segment) <= (offset >= cache_segment(cache, point->segment)->counted_offset))
		return ROLE_FIRST_RUN;
	/* A label is most often reached by one of the program's own branches. */
	if (point->offset != offset)
		return point->role;
	return id_table_find(&cache->places, PLACE_LABEL, point->address) == offset
	               ? ROLE_OWN
	               : find_point(cache, offset - 1)->role;
}

CacheExit code_cache_leave(CodeCache *cache, ThreadRegisters *registers)
{
	CodeRole role = is_in_code(cache, registers->rip) ? last_role(cache, registers->rip - cache->base) : ROLE_NONE;
	cache->last_cause = CAUSE_MISS;
	if (is_in_code(cache, registers->rip) && find_point(cache, registers->rip - cache->base)->at == AT_JUMP)
		registers->rip = cache_get64(cache, SLOT_JUMP);
	if (is_in_code(cache, registers->rip))
		rebuild_state(cache, registers);
	cache->last_target = registers->rip;

	return (CacheExit){
		.role = role,
		.must_run_natively = cache->last_cause == CAUSE_UNSUPPORTED,
		.is_counter_full = cache->last_cause == CAUSE_LIMIT,
		.entered_ticks = cache_get64(cache, SLOT_ENTERED),
		.left_ticks = cache_get64(cache, SLOT_LEFT),
	};
}

static void drain_segment(CodeCache *cache, uint32_t index, GArray *counts)
{
	Segment *segment = cache_segment(cache, index);
	uint32_t runs = segment_entries(cache, index);
	runs -= MIN(runs, segment->unfinished);
	segment->unfinished = 0;
	cache_set32(cache, cache_counter_offset(index), 0);

	uint64_t end = segment->start + segment->size, last = last_address(segment);
	if (segment->size && runs) {
		bool runs_on = segment->flow == NATIVE_PLAIN || segment->flow == NATIVE_CALL ||
		               segment->flow == NATIVE_INDIRECT_CALL;
		TransferCount block = { segment->start, end, runs, TRANSFER_BLOCK, runs_on };
		g_array_append_val(counts, block);
	}
	if (native_is_conditional(segment->flow)) {
		uint32_t not_taken = MIN(runs, segment_entries(cache, index + 1));
		add_count(counts, TRANSFER_TAKEN, last, segment->target, runs - not_taken);
		add_count(counts, TRANSFER_NOT_TAKEN, last, end, not_taken);
	} else if (segment->flow == NATIVE_JUMP || segment->flow == NATIVE_CALL) {
		add_count(counts, segment->flow == NATIVE_JUMP ? TRANSFER_JUMP : TRANSFER_CALL, last, segment->target,
		          runs);
	}
}

static void take_pair_counts(CodeCache *cache)
{
	for (uint32_t pair = first_pair(cache); pair < CACHE_TARGETS; pair += ENTRY_SIZE) {
		uint32_t count = cache_get32(cache, pair + ENTRY_COUNT);
		if (!count)
			continue;
		add_indirect(cache, cache_get32(cache, pair + ENTRY_CAUSE) >> CAUSE_BITS,
		             1 - cache_get64(cache, pair + ENTRY_KEY), count);
		cache_set32(cache, pair + ENTRY_COUNT, 0);
	}
	for (guint i = 0; i < cache->loose_targets->len; i++) {
		TransferCount transfer = g_array_index(cache->loose_targets, TransferCount, i);
		transfer.to = cache_lasting_address(cache, transfer.to);
		g_array_append_val(cache->loose_counts, transfer);
	}
	g_array_set_size(cache->loose_targets, 0);
}

void cache_forget_pairs(CodeCache *cache)
{
	take_pair_counts(cache);
	memset(cache->memory + CACHE_PAIR_BUCKETS, 0, CACHE_TARGET_BUCKETS - CACHE_PAIR_BUCKETS);
	cache_set32(cache, SLOT_PAIR_SPACE, CACHE_TARGETS - CACHE_PAIRS);
}

void code_cache_drain(CodeCache *cache, GArray *counts)
{
	enum {
		STRIDE = 16
	};
	const uint32_t *counters = (const uint32_t *)(cache->memory + CACHE_COUNTERS);
	for (uint32_t first = 0; first < cache->segments->len; first += STRIDE) {
		uint32_t any = 0;
		for (uint32_t i = 0; i < STRIDE; i++)
			any |= counters[first + i];
		for (uint32_t i = first; any && i < MIN(first + STRIDE, cache->segments->len); i++)
			if (counters[i])
				drain_segment(cache, i, counts);
	}

	take_pair_counts(cache);
	g_array_append_vals(counts, cache->loose_counts->data, cache->loose_counts->len);
	g_array_set_size(cache->loose_counts, 0);
}
