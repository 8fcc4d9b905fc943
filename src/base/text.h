/* Names that come from outside: from binaries, threads, traces and the command line. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Returns valid UTF-8 in which control characters are spelled out, like \x1b. `size` may be -1. */
char *text_clean(const char *text, gssize size);

/* Returns " Did you mean a, b or c?" for the names nearest to `wanted`, or "" if none is near. */
char *text_suggest(const char *wanted, const char *const *names, size_t count);

/* For a command that is shown: the word, cleaned, and quoted if the shell needs that. */
char *text_shell_word(const char *word);

/* "" for 1, otherwise "s". */
static inline const char *plural(guint64 count)
{
	return count == 1 ? "" : "s";
}
