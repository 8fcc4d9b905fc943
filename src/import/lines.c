#include "import/lines.h"

#include "base/text.h"
#include "base/units.h"

static bool skip_prefix(Cursor *input, const char *prefix)
{
	size_t size = strlen(prefix);
	bool is_there = cursor_left(input) >= size && g_ascii_strncasecmp((const char *)input->at, prefix, size) == 0;
	cursor_take(input, is_there ? size : 0);
	return is_there;
}

GBytes *lines_decode(Cursor input, GError **error)
{
	Cursor start = input;
	if (skip_prefix(&start, "\xff\xfe") || skip_prefix(&start, "\xfe\xff")) {
		gsize size = 0;
		char *text =
			g_convert((const char *)input.at, cursor_left(&input), "UTF-8", "UTF-16", NULL, &size, error);
		return text ? g_bytes_new_take(text, size) : NULL;
	}
	skip_prefix(&input, "\xef\xbb\xbf");
	return g_bytes_new_static(input.at, cursor_left(&input));
}

static bool is_page(Cursor input)
{
	while (cursor_left(&input) && g_ascii_isspace(*input.at))
		cursor_u8(&input);
	return skip_prefix(&input, "<!") || skip_prefix(&input, "<html") || skip_prefix(&input, "<head") ||
	       skip_prefix(&input, "<script");
}

Lines lines_begin(Cursor input)
{
	return (Lines){ input, g_malloc(IMPORT_MAX_LINE_SIZE + 1), 0, is_page(input) };
}

void lines_clear(Lines *lines)
{
	g_free(lines->text);
}

bool lines_next(Lines *lines, GError **error)
{
	Cursor *rest = &lines->rest;
	if (!cursor_left(rest))
		return false;
	size_t size = 0, limit = MIN(cursor_left(rest), lines->is_page ? SIZE_MAX : IMPORT_MAX_LINE_SIZE + 1);
	while (size < limit && rest->at[size] != '\n' && rest->at[size] != '\r')
		size++;
	lines->number++;
	if (size > IMPORT_MAX_LINE_SIZE && !lines->is_page)
		return fail(error,
		            "line %" G_GUINT64_FORMAT
		            " passes the limit of %d KiB. Is this ftrace or perf script text?",
		            lines->number, IMPORT_MAX_LINE_SIZE >> 10);
	Cursor line = cursor_take(rest, size);
	size = size > IMPORT_MAX_LINE_SIZE ? 0 : size;
	cursor_copy(&line, lines->text, size);
	lines->text[size] = 0;
	if (cursor_u8(rest) == '\r' && cursor_left(rest) && *rest->at == '\n')
		cursor_u8(rest);
	/* Older pages hold the recording as one JavaScript string. */
	if (lines->is_page && g_str_has_suffix(lines->text, "\\n\\"))
		lines->text[size - strlen("\\n\\")] = 0;
	return true;
}

void strange_lines_add(StrangeLines *strange, const Lines *lines)
{
	if (!strange->count++)
		strange->first = lines->number;
}

void strange_lines_report(const StrangeLines *strange, Import *import)
{
	if (strange->count)
		import_limitation(import, "lines",
		                  "Skipped %s line%s that could not be read as an event. The first is line "
		                  "%" G_GUINT64_FORMAT ".",
		                  format_count(strange->count).text, plural(strange->count), strange->first);
}
