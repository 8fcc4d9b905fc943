/*
 * The one bounds-checked reader for untrusted bytes, and the matching encoders. A read past the end gives zero and
 * sets `failed`, so a parser reads a whole record and checks once.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
	VARINT_MAX_SIZE = 10
};

typedef struct {
	const uint8_t *at;
	const uint8_t *end;
	bool failed;
} Cursor;

static inline Cursor cursor_over(const void *bytes, size_t size)
{
	return (Cursor){ .at = bytes, .end = size ? (const uint8_t *)bytes + size : bytes };
}

static inline size_t cursor_left(const Cursor *cursor)
{
	return cursor->end - cursor->at;
}

static inline void cursor_fail(Cursor *cursor)
{
	cursor->at = cursor->end;
	cursor->failed = true;
}

/* Splits off the next `size` bytes. If there are fewer, both cursors fail. */
static inline Cursor cursor_take(Cursor *cursor, uint64_t size)
{
	if (size > cursor_left(cursor)) {
		cursor_fail(cursor);
		return *cursor;
	}
	Cursor part = cursor_over(cursor->at, size);
	cursor->at = part.end;
	return part;
}

/* The rest of the bytes from an offset on. */
static inline Cursor cursor_from(Cursor cursor, uint64_t offset)
{
	cursor_take(&cursor, offset);
	return cursor;
}

static inline void cursor_copy(Cursor *cursor, void *out, size_t size)
{
	Cursor part = cursor_take(cursor, size);
	if (part.failed)
		memset(out, 0, size);
	else if (size)
		memcpy(out, part.at, size);
}

static inline uint8_t cursor_u8(Cursor *cursor)
{
	if (G_LIKELY(cursor->at < cursor->end))
		return *cursor->at++;
	cursor_fail(cursor);
	return 0;
}

/* Fixed-width integers are little-endian. */
static inline uint16_t cursor_u16(Cursor *cursor)
{
	uint16_t value;
	cursor_copy(cursor, &value, sizeof value);
	return GUINT16_FROM_LE(value);
}

static inline uint32_t cursor_u32(Cursor *cursor)
{
	uint32_t value;
	cursor_copy(cursor, &value, sizeof value);
	return GUINT32_FROM_LE(value);
}

static inline uint64_t cursor_u64(Cursor *cursor)
{
	uint64_t value;
	cursor_copy(cursor, &value, sizeof value);
	return GUINT64_FROM_LE(value);
}

/* Unsigned LEB128. */
static inline uint64_t cursor_varint(Cursor *cursor)
{
	uint64_t value = 0;
	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(cursor);
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	cursor_fail(cursor);
	return 0;
}

/* A varint that must be below `limit`, such as an index into a table. */
static inline uint32_t cursor_index(Cursor *cursor, uint32_t limit)
{
	uint64_t value = cursor_varint(cursor);
	if (G_LIKELY(value < limit))
		return value;
	cursor_fail(cursor);
	return 0;
}

static inline uint64_t zigzag_encode(int64_t value)
{
	return ((uint64_t)value << 1) ^ (uint64_t)(value >> 63);
}

static inline int64_t zigzag_decode(uint64_t value)
{
	return (int64_t)((value >> 1) ^ -(value & 1));
}

/* Writes at most VARINT_MAX_SIZE bytes and returns their end. */
static inline uint8_t *varint_put(uint8_t *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*out++ = value | 0x80;
	*out++ = value;
	return out;
}

static inline void varint_append(GByteArray *bytes, uint64_t value)
{
	uint8_t encoded[VARINT_MAX_SIZE];
	g_byte_array_append(bytes, encoded, varint_put(encoded, value) - encoded);
}
