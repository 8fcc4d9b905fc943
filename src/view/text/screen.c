#include "view/text/screen.h"

#include <math.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
	DEFAULT_WIDTH = 100,
	MIN_WIDTH = 60,
	MAX_WIDTH = 120
};

Screen screen_for(FILE *out)
{
	struct winsize size = { 0 };
	bool terminal = ioctl(fileno(out), TIOCGWINSZ, &size) == 0;
	int width = size.ws_col ? CLAMP(size.ws_col, MIN_WIDTH, MAX_WIDTH) : DEFAULT_WIDTH;
	const char *no_color = g_getenv("NO_COLOR");
	if (!terminal || (no_color && *no_color) || g_strcmp0(g_getenv("TERM"), "dumb") == 0)
		return (Screen){ out, width, "", "", "", "", "" };
	return (Screen){ out, width, "\033[1m", "\033[2m", "\033[36m", "\033[33m", "\033[0m" };
}

/* Our own style sequences take no room. Names from a trace cannot hold any. */
static int visible_width(const char *text)
{
	int width = 0;
	for (bool in_style = false; *text; text = g_utf8_next_char(text)) {
		in_style |= *text == '\033';
		width += in_style ? 0 : 1 + g_unichar_iswide(g_utf8_get_char(text));
		in_style &= *text != 'm';
	}
	return width;
}

void screen_paragraph(const Screen *screen, const char *lead, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	g_auto(GStrv) words = g_strsplit(text, " ", -1);
	int indent = visible_width(lead), column = indent;
	fputs(lead, screen->out);
	for (char **word = words; *word; word++) {
		int width = visible_width(*word);
		if (word != words && column + 1 + width > screen->width) {
			fprintf(screen->out, "\n%*s", indent, "");
			column = indent;
		} else if (word != words) {
			fputc(' ', screen->out);
			column++;
		}
		fputs(*word, screen->out);
		column += width;
	}
	fputc('\n', screen->out);
}

void screen_heading(const Screen *screen, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	fprintf(screen->out, "\n%s%s%s\n", screen->bold, text, screen->plain);
}

void screen_bar(const Screen *screen, double fraction, int columns)
{
	long filled = fraction > 0 ? MAX(1, lround(MIN(fraction, 1) * columns)) : 0;
	fputs(screen->accent, screen->out);
	for (int i = 0; i < columns; i++)
		fputc(i < filled ? '#' : ' ', screen->out);
	fputs(screen->plain, screen->out);
}

void screen_cell(const Screen *screen, const char *text, int columns)
{
	glong length = g_utf8_strlen(text, -1), kept = MAX(columns - 2, 0);
	if (length <= columns) {
		fprintf(screen->out, "%s%*s", text, MAX(columns - visible_width(text), 0), "");
		return;
	}
	int head_size = (int)(g_utf8_offset_to_pointer(text, kept / 2) - text);
	fprintf(screen->out, "%.*s..%s", head_size, text, g_utf8_offset_to_pointer(text, length - (kept - kept / 2)));
}
