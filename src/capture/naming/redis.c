#include "capture/naming/protocols.h"

#include <stdlib.h>
#include <string.h>

enum {
	MAX_DIGITS = 9,
	LONGEST_COMMAND = 32,
};

/* Reads a line such as "*3" or "$5". Returns 0 for any other. */
static size_t take_count(const char **text, char mark)
{
	if (**text != mark)
		return 0;
	const char *digits = *text + 1, *end = digits + strspn(digits, "0123456789");
	if (end - digits > MAX_DIGITS || !g_str_has_prefix(end, "\r\n"))
		return 0;
	*text = end + strlen("\r\n");
	return strtoul(digits, NULL, 10);
}

bool redis_name(const char *text, GString *name)
{
	size_t size = take_count(&text, '*') ? take_count(&text, '$') : 0;
	if (!size || size > LONGEST_COMMAND || strspn(text, G_CSET_A_2_Z G_CSET_a_2_z "._") != size ||
	    text[size] != '\r')
		return false;
	for (size_t i = 0; i < size; i++)
		g_string_append_c(name, g_ascii_toupper(text[i]));
	return true;
}
