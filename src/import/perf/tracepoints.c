#include "import/perf/tracepoints.h"

#include <stdio.h>

enum {
	FLAG_HARD_IRQ = 0x08,
	FLAG_SOFT_IRQ = 0x10,
	FLAG_NMI = 0x40,
	MAX_FORMAT_SIZE = 64 << 10,
};

static void skip_string(Cursor *in)
{
	while (cursor_u8(in))
		continue;
}

/* A line reads "field:TYPE NAME[LENGTH]; offset:N; size:N; ...". */
static FieldPlace find_field(char *const *lines, const char *name)
{
	for (; name && *lines; lines++) {
		const char *end = strchr(*lines, ';');
		const char *word = end && strstr(*lines, "field:") ? g_strrstr_len(*lines, end - *lines, " ") : NULL;
		if (!word || !g_str_has_prefix(word + 1, name) || !strchr(";[", word[1 + strlen(name)]))
			continue;
		FieldPlace place = { .is_indirect = strstr(*lines, "__data_loc") != NULL };
		if (sscanf(end, "; offset:%5u; size:%5u;", &place.offset, &place.size) == 2)
			return place;
	}
	return (FieldPlace){ 0 };
}

static void read_format(GArray *formats, Cursor bytes)
{
	if (!cursor_left(&bytes))
		return;
	g_autofree char *text = g_strndup((const char *)bytes.at, MIN(cursor_left(&bytes), MAX_FORMAT_SIZE));
	char name[64];
	TracepointFormat format = { 0 };
	if (sscanf(text, "name: %63s ID: %9" G_GUINT64_FORMAT, name, &format.id) != 2)
		return;
	format.kind = tracepoint_kind(name);
	if (format.kind == TRACEPOINT_OTHER)
		return;

	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	const TracepointType *type = &tracepoint_types[format.kind];
	format.flags = find_field(lines, "common_flags");
	format.current = find_field(lines, "common_pid");
	format.tid = find_field(lines, type->tid_field);
	format.name = find_field(lines, type->name_field);
	format.number = find_field(lines, type->number_field);
	format.prev_name = find_field(lines, "prev_comm");
	if (format.current.size && (format.tid.size || !type->tid_field) && (format.number.size || !type->number_field))
		g_array_append_val(formats, format);
}

static void read_formats(GArray *formats, Cursor *in)
{
	for (uint32_t left = cursor_u32(in); left && !in->failed && formats->len < IMPORT_MAX_EVENT_TYPES; left--)
		read_format(formats, cursor_take(in, cursor_u64(in)));
}

/* The layout is that of the start of trace-cmd's trace.dat, version 6. */
GArray *perf_tracepoints_read(Cursor in)
{
	GArray *formats = g_array_new(FALSE, FALSE, sizeof(TracepointFormat));
	skip_string(&in);    /* The magic and the version. */
	cursor_take(&in, 6); /* The byte order, the size of a long and that of a page. */
	for (int header = 0; header < 2; header++) {
		skip_string(&in);
		cursor_take(&in, cursor_u64(&in));
	}
	read_formats(formats, &in);
	for (uint32_t systems = cursor_u32(&in); systems && !in.failed; systems--) {
		skip_string(&in);
		read_formats(formats, &in);
	}
	return formats;
}

static Cursor field_bytes(Cursor *raw, FieldPlace place)
{
	Cursor rest = cursor_from(*raw, place.offset), bytes = cursor_take(&rest, place.size);
	if (place.is_indirect) {
		uint16_t offset = cursor_u16(&bytes), size = cursor_u16(&bytes);
		rest = cursor_from(*raw, offset);
		bytes = cursor_take(&rest, size);
	}
	raw->failed |= bytes.failed;
	return bytes;
}

static uint64_t field_number(Cursor *raw, FieldPlace place)
{
	Cursor bytes = field_bytes(raw, place);
	uint64_t number = 0;
	cursor_copy(&bytes, &number, MIN(cursor_left(&bytes), sizeof number));
	return number;
}

bool perf_tracepoints_decode(const TracepointFormat *format, Cursor raw, DecodedTracepoint *decoded)
{
	uint64_t flags = field_number(&raw, format->flags);
	decoded->irq = flags & (FLAG_HARD_IRQ | FLAG_NMI) ? IRQ_HARD : flags & FLAG_SOFT_IRQ ? IRQ_SOFT : IRQ_NONE;
	decoded->current_tid = (int32_t)field_number(&raw, format->current);
	decoded->current_name = field_bytes(&raw, format->prev_name);
	decoded->point.kind = format->kind;
	decoded->point.tid = (int32_t)field_number(&raw, format->tid);
	decoded->point.name = field_bytes(&raw, format->name);
	decoded->point.number = (int64_t)field_number(&raw, format->number);
	return !raw.failed;
}
