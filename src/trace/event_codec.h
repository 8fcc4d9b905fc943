/* Events as bytes. All kinds have one shape, so a reader can step over a kind that it does not know. */
#pragma once

#include "base/cursor.h"
#include "trace/event.h"

enum {
	FIELD_THREAD = 1 << 0,
	FIELD_OTHER = 1 << 1,
	FIELD_CPU = 1 << 2,
	FIELD_DETAIL = 1 << 3,
	FIELD_SYSCALL = 1 << 4,
	FIELD_STACK = 1 << 5,
	FIELD_COUNT = 1 << 6,
	FIELD_VALUE = 1 << 7,
	EVENT_MAX_SIZE = 2 + 9 * VARINT_MAX_SIZE,
};

/* Whether a field takes one byte or two cannot be predicted, so no branch asks. */
static inline uint8_t *put_field(uint8_t *out, uint64_t value)
{
	if (value >= 1 << 14)
		return varint_put(out, value);
	unsigned is_long = value >= 0x80;
	out[0] = value | is_long << 7;
	out[1] = value >> 7;
	return out + 1 + is_long;
}

/* Writes at most EVENT_MAX_SIZE bytes and returns their end. */
static inline uint8_t *event_encode(uint8_t *out, const Event *event, int64_t previous_ns)
{
	const uint64_t fields[] = { event->thread,  event->other, event->cpu,   event->detail,
		                    event->syscall, event->stack, event->count, event->value };
	*out++ = event->kind;
	uint8_t *mask_byte = out++, mask = 0;
	out = put_field(out, zigzag_encode((int64_t)((uint64_t)event->time_ns - (uint64_t)previous_ns)));
#pragma GCC unroll 8
	for (unsigned i = 0; i < G_N_ELEMENTS(fields); i++) {
		if (fields[i]) {
			mask |= 1 << i;
			out = put_field(out, fields[i]);
		}
	}
	*mask_byte = mask;
	return out;
}

/* `event` holds the previous event on entry. Ids at or past the limits fail the cursor. */
static inline void event_decode(Cursor *in, Event *event, uint32_t thread_limit, uint32_t stack_limit)
{
	event->kind = cursor_u8(in);
	uint8_t mask = cursor_u8(in);
	event->time_ns = (int64_t)((uint64_t)event->time_ns + (uint64_t)zigzag_decode(cursor_varint(in)));
	event->thread = mask & FIELD_THREAD ? cursor_index(in, thread_limit) : 0;
	event->other = mask & FIELD_OTHER ? cursor_index(in, thread_limit) : 0;
	uint64_t cpu = mask & FIELD_CPU ? cursor_varint(in) : 0;
	event->cpu = MIN(cpu, UINT16_MAX);
	event->detail = mask & FIELD_DETAIL ? cursor_varint(in) : 0;
	event->syscall = mask & FIELD_SYSCALL ? cursor_varint(in) : 0;
	event->stack = mask & FIELD_STACK ? cursor_index(in, stack_limit) : 0;
	event->count = mask & FIELD_COUNT ? cursor_varint(in) : 0;
	event->value = mask & FIELD_VALUE ? cursor_varint(in) : 0;
}
