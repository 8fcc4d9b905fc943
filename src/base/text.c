#include "base/text.h"

#include "base/units.h"

#include <string.h>

enum {
	MAX_SUGGESTIONS = 5,
	MAX_COMPARED_LENGTH = 200,
};

/* Direction overrides count too: they can make a terminal show other text than was printed. */
static bool is_control(gunichar character)
{
	return g_unichar_iscntrl(character) || (character >= 0x2028 && character <= 0x202e) ||
	       (character >= 0x2066 && character <= 0x2069);
}

char *text_clean(const char *text, gssize size)
{
	g_autofree char *valid = g_utf8_make_valid(text, size);
	GString *clean = g_string_sized_new(strlen(valid));
	for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);
		if (is_control(character))
			g_string_append_printf(clean, character < 0x100 ? "\\x%02x" : "\\u%04x", character);
		else
			g_string_append_unichar(clean, character);
	}
	return g_string_free(clean, FALSE);
}

static size_t edit_distance(const char *a, const char *b, size_t b_length)
{
	size_t row[MAX_COMPARED_LENGTH + 1];
	for (size_t j = 0; j <= b_length; j++)
		row[j] = j;
	for (; *a; a++) {
		size_t diagonal = row[0]++;
		for (size_t j = 1; j <= b_length; j++) {
			size_t replaced = diagonal + (g_ascii_tolower(*a) != g_ascii_tolower(b[j - 1]));
			diagonal = row[j];
			row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[b_length];
}

typedef struct {
	const char *name;
	size_t distance;
} Match;

static int compare_matches(const void *left, const void *right)
{
	const Match *a = left, *b = right;
	return a->distance != b->distance ? COMPARE(a->distance, b->distance) : strcmp(a->name, b->name);
}

/* Misspellings rank ahead of names that only contain the wanted one. */
static GArray *near_matches(const char *wanted, const char *const *names, size_t count)
{
	GArray *matches = g_array_new(FALSE, FALSE, sizeof(Match));
	size_t wanted_length = strlen(wanted), allowed = MAX(2, wanted_length / 4);
	for (size_t i = 0; i < count; i++) {
		size_t length = strlen(names[i]);
		Match match = { names[i], SIZE_MAX };
		if (length <= MAX_COMPARED_LENGTH && length <= wanted_length + allowed &&
		    wanted_length <= length + allowed)
			match.distance = edit_distance(wanted, names[i], length);
		if (match.distance > allowed)
			match.distance =
				wanted_length >= 3 && strcasestr(names[i], wanted) ? allowed + length : SIZE_MAX;
		if (match.distance != SIZE_MAX)
			g_array_append_val(matches, match);
	}
	g_array_sort(matches, compare_matches);
	return matches;
}

char *text_suggest(const char *wanted, const char *const *names, size_t count)
{
	g_autoptr(GArray) matches = near_matches(wanted, names, count);
	const char *chosen[MAX_SUGGESTIONS];
	size_t chosen_count = 0;
	for (guint i = 0; i < matches->len && chosen_count < MAX_SUGGESTIONS; i++) {
		const char *name = g_array_index(matches, Match, i).name;
		if (!chosen_count || !g_str_equal(name, chosen[chosen_count - 1]))
			chosen[chosen_count++] = name;
	}

	GString *text = g_string_new(NULL);
	for (size_t i = 0; i < chosen_count; i++) {
		bool last = i + 1 == chosen_count;
		g_string_append_printf(text, "%s%s%s",
		                       !i     ? " Did you mean "
		                       : last ? " or "
		                              : ", ",
		                       chosen[i], last ? "?" : "");
	}
	return g_string_free(text, FALSE);
}

char *text_shell_word(const char *word)
{
	g_autofree char *clean = text_clean(word, -1);
	size_t plain = strspn(clean, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-+=.,:/@%");
	return plain && !clean[plain] ? g_steal_pointer(&clean) : g_shell_quote(clean);
}
