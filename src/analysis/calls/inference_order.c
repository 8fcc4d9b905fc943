#include "analysis/calls/inference_order.h"

#include "analysis/code_map.h"
#include "base/units.h"

#include <stdlib.h>

enum {
	/* Instructions visited in all. Past this, no more is proved. */
	WORK_LIMIT = 1 << 24,
	DECODING_WORK_PER_BYTE = 8,
};

/* Where control can go once it leaves a basic block. */
typedef struct {
	bool anywhere; /* Some path leaves for code that may come back, such as a cold part. */
	uint8_t bits[];
} Reach;

typedef struct {
	const CodeRecord *code;
	Flow *flow; /* NULL if the bytes do not decode. */
} Decoded;

typedef struct {
	const Decoded *routine; /* NULL if the code is unknown. */
	const Reach *reach;
	uint32_t index, block_end; /* Of instructions in the routine. */
	bool ready;
} Place;

struct Order {
	const Trace *trace;
	GArray *records;
	Decoded *routines;     /* By record, decoded on use. */
	Place *places;         /* By frame. */
	GHashTable *reaches;   /* By the last instruction of a block. */
	IdTable loops_without; /* By two frames: the answer plus 1. */
	uint64_t work;
};

Order *order_new(const Trace *trace)
{
	Order *order = g_new0(Order, 1);
	order->trace = trace;
	order->records = code_read(trace);
	order->routines = g_new0(Decoded, order->records->len);
	order->places = g_new0(Place, trace->frames->len);
	order->reaches = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return order;
}

void order_free(Order *order)
{
	for (guint i = 0; i < order->records->len; i++)
		flow_free(order->routines[i].flow);
	g_free(order->routines);
	g_array_unref(order->records);
	g_free(order->places);
	g_hash_table_unref(order->reaches);
	id_table_clear(&order->loops_without);
	g_free(order);
}

static bool reaches(const Reach *reach, uint32_t index)
{
	return reach->bits[index / 8] >> index % 8 & 1;
}

typedef struct {
	Reach *reach;
	uint32_t *pending;
	uint32_t pending_count;
	bool took_tables;
} Search;

static void arrive(Search *search, uint32_t index)
{
	if (index == FLOW_NONE) {
		search->reach->anywhere = true;
	} else if (!reaches(search->reach, index)) {
		search->reach->bits[index / 8] |= 1 << index % 8;
		search->pending[search->pending_count++] = index;
	}
}

static void leave(Search *search, const Decoded *routine, uint32_t index)
{
	const Flow *flow = routine->flow;
	const Instruction *at = &flow->instructions[index];
	if (index + 1 < flow->count && flow_falls_into(flow, index + 1))
		arrive(search, index + 1);
	if (instruction_jumps_directly(at))
		arrive(search, flow_holding(flow, at->target));
	if (at->kind != FLOW_INDIRECT_JUMP || search->took_tables)
		return;
	search->took_tables = true;
	search->reach->anywhere |= !cursor_left(&routine->code->table_offsets);
	for (uint32_t i = 0; i < flow->count; i++)
		if (flow->instructions[i].traits & TRAIT_INDIRECT)
			arrive(search, i);
}

/* Control does not pass the instruction `barrier`, which may be FLOW_NONE. */
static Reach *search_from(Order *order, const Decoded *routine, uint32_t index, uint32_t barrier)
{
	uint32_t count = routine->flow->count;
	order->work += count;
	g_autofree uint32_t *pending = g_new(uint32_t, count);
	Search search = { .reach = g_malloc0(sizeof(Reach) + count / 8 + 1), .pending = pending };
	for (leave(&search, routine, index); search.pending_count;) {
		uint32_t next = pending[--search.pending_count];
		if (next != barrier)
			leave(&search, routine, next);
	}
	return search.reach;
}

static const Reach *reach_from(Order *order, const Decoded *routine, uint32_t index)
{
	void *key = &routine->flow->instructions[index];
	Reach *reach = g_hash_table_lookup(order->reaches, key);
	if (!reach) {
		reach = search_from(order, routine, index, FLOW_NONE);
		g_hash_table_insert(order->reaches, key, reach);
	}
	return reach;
}

static int compare_frame_to_code(const void *key, const void *record)
{
	const Frame *frame = key;
	const CodeRecord *code = record;
	if (frame->module != code->module)
		return COMPARE(frame->module, code->module);
	return frame->address - code->elf_address < code->size ? 0 : COMPARE(frame->address, code->elf_address);
}

static const Decoded *routine_of(Order *order, const Frame *frame)
{
	const CodeRecord *first = (const CodeRecord *)order->records->data;
	const CodeRecord *code =
		order->records->len ? bsearch(frame, first, order->records->len, sizeof *first, compare_frame_to_code)
				    : NULL;
	if (!code)
		return NULL;
	Decoded *routine = &order->routines[code - first];
	if (!routine->code) {
		*routine = (Decoded){ code, code_map_decode(code) };
		order->work += (uint64_t)DECODING_WORK_PER_BYTE * code->size;
	}
	return routine->flow ? routine : NULL;
}

static void locate(Order *order, const Frame *frame, Place *place)
{
	place->ready = true;
	place->routine = order->work > WORK_LIMIT ? NULL : routine_of(order, frame);
	if (!place->routine)
		return;
	const Flow *flow = place->routine->flow;
	place->index = place->block_end = flow_holding(flow, frame->address);
	while (place->block_end + 1 < flow->count && !(flow->instructions[place->block_end + 1].traits & TRAIT_LEADER))
		place->block_end++;
	order->work += place->block_end - place->index;
	place->reach = reach_from(order, place->routine, place->block_end);
}

static const Place *place_of(Order *order, FrameId frame)
{
	Place *place = &order->places[frame];
	if (!place->ready)
		locate(order, trace_frame(order->trace, frame), place);
	return place;
}

bool order_may_follow(Order *order, FrameId before, FrameId after)
{
	const Place *from = place_of(order, before), *to = place_of(order, after);
	if (!from->routine || from->routine != to->routine || from->reach->anywhere)
		return true;
	return (to->index >= from->index && to->index <= from->block_end) || reaches(from->reach, to->index);
}

Repetition order_repetition(Order *order, FrameId frame)
{
	const Place *place = place_of(order, frame);
	if (place->reach && reaches(place->reach, place->index))
		return REPETITION_LOOP;
	return place->reach && !place->reach->anywhere ? REPETITION_ONCE : REPETITION_UNKNOWN;
}

bool order_loops_without(Order *order, FrameId frame, FrameId avoided)
{
	uint32_t known = id_table_find(&order->loops_without, frame, avoided);
	if (known)
		return known - 1;
	const Place *place = place_of(order, frame), *barrier = place_of(order, avoided);
	if (!place->routine || place->routine != barrier->routine || order->work > WORK_LIMIT)
		return false;
	g_autofree Reach *reach = search_from(order, place->routine, place->index, barrier->index);
	id_table_set(&order->loops_without, frame, avoided, 1 + reaches(reach, place->index));
	return reaches(reach, place->index);
}
