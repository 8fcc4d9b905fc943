/* The lines of a text, however it was saved: in UTF-8 or UTF-16, with any line ends, or inside a systrace page. */
#pragma once

#include "import/import.h"

typedef struct {
	Cursor rest;
	char *text;      /* The present line, without its end. The reader may change it. */
	uint64_t number; /* From 1. */
	bool is_page;    /* Then most lines are no part of the recording. */
} Lines;

/* The text in UTF-8, without a byte-order mark. */
GBytes *lines_decode(Cursor input, GError **error);

/* `input` is decoded. */
Lines lines_begin(Cursor input);
void lines_clear(Lines *lines);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Lines, lines_clear)

/* False at the end, and with `error` set at a line that is too long. */
bool lines_next(Lines *lines, GError **error);

typedef struct {
	uint64_t count, first;
} StrangeLines;

void strange_lines_add(StrangeLines *strange, const Lines *lines);
void strange_lines_report(const StrangeLines *strange, Import *import);
