#include "import/script/line.h"

#include "base/units.h"
#include "import/lines.h"
#include "import/schedule.h"

enum {
	MAX_LEAD_LINES = 100
};

typedef enum {
	PART_NAME = 1,
	PART_PID,
	PART_TID,
	PART_CPU,
	PART_SECONDS,
	PART_FRACTION,
	PART_RECORD,
	PART_PERIOD,
	PART_EVENT,
} Part;

static const GRegex *line_pattern(void)
{
	static GRegex *pattern;
	if (!pattern)
		pattern = g_regex_new(
			"^\\s*+(.{1,63}?)\\s++(?:(\\d{1,9}|-1)/)?(\\d{1,9}|-1)\\s++(?:\\[(\\d{1,9}|-0*1)\\]\\s++)?"
			"(\\d{1,9})\\.(\\d{1,9}):\\s++(?:(PERF_RECORD_\\w++)|(?:(\\d{1,18})\\s++)?(\\S{1,200}):(?=\\s|$"
			"))",
			G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, NULL);
	return pattern;
}

static Cursor part_of(const GMatchInfo *match, Part part)
{
	int start = -1, end = -1;
	g_match_info_fetch_pos(match, (int)part, &start, &end);
	return start < 0 ? (Cursor){ 0 } : cursor_over(g_match_info_get_string(match) + start, end - start);
}

static int64_t number_of(const GMatchInfo *match, Part part, int64_t if_absent)
{
	Cursor digits = part_of(match, part);
	return digits.at ? g_ascii_strtoll((const char *)digits.at, NULL, 10) : if_absent;
}

bool script_line_split(char *text, ScriptLine *line)
{
	g_autoptr(GMatchInfo) match = NULL;
	/* Most lines are frames, which perf begins with a tab. */
	if (*text == '\t' || !g_regex_match(line_pattern(), text, 0, &match))
		return false;
	int64_t fraction_ns = number_of(match, PART_FRACTION, 0);
	Cursor fraction = part_of(match, PART_FRACTION), record = part_of(match, PART_RECORD);
	for (size_t digits = cursor_left(&fraction); digits < 9; digits++)
		fraction_ns *= 10;
	Cursor event = record.at ? record : part_of(match, PART_EVENT);
	char *end = text + ((const char *)event.at - text) + cursor_left(&event);
	*line = (ScriptLine){ .task_name = part_of(match, PART_NAME),
		              .pid = (int32_t)number_of(match, PART_PID, 0),
		              .tid = (int32_t)number_of(match, PART_TID, 0),
		              .cpu = (int32_t)number_of(match, PART_CPU, CPU_UNKNOWN),
		              .time_ns = number_of(match, PART_SECONDS, 0) * NS_PER_S + fraction_ns,
		              .period = number_of(match, PART_PERIOD, 0),
		              .event = (const char *)event.at,
		              .rest = *end ? g_strstrip(end + 1) : end };
	*end = 0;
	return true;
}

/* A path may hold brackets of its own, as in "(/bin/old (deleted))", and so may a C++ symbol. */
static const char *take_path(char *text)
{
	size_t size = strlen(text);
	if (!size || text[size - 1] != ')')
		return "";
	int nesting = 0;
	for (size_t i = size; i--;) {
		nesting += (text[i] == ')') - (text[i] == '(');
		if (nesting)
			continue;
		if (i && text[i - 1] != ' ')
			break;
		text[i] = text[size - 1] = 0;
		return text + i + 1;
	}
	return "";
}

bool script_frame_split(char *text, ScriptFrame *frame)
{
	char *start = g_strstrip(text), *symbol = start + strspn(start, "0123456789abcdef");
	if (symbol == start || (*symbol && *symbol != ' '))
		return false;
	*frame = (ScriptFrame){ .address = g_ascii_strtoull(start, NULL, 16), .path = take_path(symbol) };
	char *offset = g_strrstr(g_strstrip(symbol), "+0x");
	if (offset) {
		frame->offset = g_ascii_strtoull(offset + 1, NULL, 16);
		*offset = 0;
	}
	frame->symbol = g_str_equal(symbol, "[unknown]") ? "" : symbol;
	frame->is_inlined = g_str_equal(frame->path, "inlined");
	if (frame->is_inlined || g_str_equal(frame->path, "[unknown]"))
		frame->path = "";
	return true;
}

bool script_is_recognised(Cursor input)
{
	g_auto(Lines) lines = lines_begin(input);
	ScriptLine line;
	for (unsigned tried = 0; !lines.is_page && tried < MAX_LEAD_LINES && lines_next(&lines, NULL);
	     tried += *lines.text != '#')
		if (script_line_split(lines.text, &line))
			return true;
	return false;
}
