/* Text for a terminal: styles, wrapped paragraphs and bars. Without a terminal, or with NO_COLOR, it is plain. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

typedef struct {
	FILE *out;
	int width; /* In columns. */
	/* Escape sequences, or "". */
	const char *bold, *dim, *accent, *warning, *plain;
} Screen;

Screen screen_for(FILE *out);

/* Prints `lead`, then the text wrapped at spaces and indented to the width of `lead`, then a newline. */
void screen_paragraph(const Screen *screen, const char *lead, const char *format, ...) G_GNUC_PRINTF(3, 4);

void screen_heading(const Screen *screen, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Prints exactly `columns` columns, filled in proportion to `fraction`. */
void screen_bar(const Screen *screen, double fraction, int columns);

/* Prints exactly `columns` columns: the text, padded or cut in the middle. */
void screen_cell(const Screen *screen, const char *text, int columns);
