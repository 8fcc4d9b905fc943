#include "runtime/cpython/objects.h"

#include <glib.h>

char *cpython_text(Cursor object, const struct cpython_layout *layout)
{
	size_t size = cursor_left(&object);
	if (size < layout->ascii_header)
		return NULL;
	uint64_t length;
	memcpy(&length, object.at + CPYTHON_OBJECT_LENGTH, sizeof length);
	uint8_t state = object.at[CPYTHON_TEXT_STATE];
	size_t header = state & CPYTHON_TEXT_ASCII ? layout->ascii_header : layout->compact_header;
	size_t width = cpython_character_size(state);
	if (!(state & CPYTHON_TEXT_COMPACT) || !width || width > sizeof(gunichar) || !length || length > size ||
	    header + length * width != size)
		return NULL;
	GString *text = g_string_sized_new(length);
	for (const uint8_t *at = object.at + header; at < object.at + size; at += width) {
		gunichar character = 0;
		memcpy(&character, at, width);
		g_string_append_unichar(text, character && g_unichar_validate(character) ? character : 0xfffd);
	}
	return g_string_free(text, FALSE);
}

/* Six bits to a byte, with the sign in the lowest. */
static int64_t read_delta(Cursor *table)
{
	uint64_t value = 0;
	uint8_t byte = 0x40;
	for (unsigned shift = 0; byte & 0x40 && shift <= 30; shift += 6) {
		byte = cursor_u8(table);
		value |= (uint64_t)(byte & 0x3f) << shift;
	}
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* Only the first byte of an entry has its top bit set. It holds a form, and how many instructions the entry covers. */
uint32_t cpython_line(Cursor table, int32_t first_line, int32_t offset)
{
	enum {
		SAME_LINE_WITH_COLUMNS = 10, /* The next two forms add 1 and 2. */
		WITHOUT_COLUMNS = 13,
		NO_LOCATION = 15,
		INSTRUCTION_SIZE = 2,
	};
	int64_t line = first_line, end = 0;
	/* A frame that has not started stands just before its code. */
	if (offset < 0)
		return offset == -INSTRUCTION_SIZE ? MAX(first_line, 0) : 0;
	while (cursor_left(&table)) {
		uint8_t byte = cursor_u8(&table), form = byte >> 3 & 15;
		if (!(byte & 0x80))
			continue;
		if (form >= SAME_LINE_WITH_COLUMNS && form != NO_LOCATION)
			line += form < WITHOUT_COLUMNS ? form - SAME_LINE_WITH_COLUMNS : read_delta(&table);
		end += (int64_t)((byte & 7) + 1) * INSTRUCTION_SIZE;
		if (offset < end)
			return form == NO_LOCATION || table.failed || line < 0 || line > INT32_MAX ? 0 : line;
	}
	return 0;
}
