#include "capture/naming/protocols.h"

#include <string.h>

enum {
	SHORTEST_TOKEN = 16
};

/* A number, or a long word with a digit in it, such as a UUID. It tells requests of one kind apart. */
static bool is_id(const char *segment, size_t size)
{
	size_t digits = 0;
	for (size_t i = 0; i < size; i++)
		digits += g_ascii_isdigit(segment[i]);
	return digits && (digits == size || size >= SHORTEST_TOKEN);
}

/* A proxy is sent a whole URL, which may hold a password. */
static const char *skip_authority(const char *target)
{
	if (!g_str_has_prefix(target, "http://") && !g_str_has_prefix(target, "https://"))
		return target;
	const char *authority = strchr(target, '/') + strlen("//");
	return authority + strcspn(authority, "/?# \r\n");
}

static void append_path(const char *path, GString *name)
{
	while (*path == '/') {
		size_t size = strcspn(++path, "/?#; \t\r\n");
		g_string_append_c(name, '/');
		/* The beginning of an id need not look like one. */
		if (!path[size])
			g_string_append(name, CUT_SHORT);
		else if (is_id(path, size))
			g_string_append(name, "{id}");
		else
			g_string_append_len(name, path, (gssize)size);
		path += size;
	}
}

bool http_name(const char *text, GString *name)
{
	static const char *const METHODS[] = { "GET ",   "POST ",    "PUT ",     "DELETE ", "HEAD ",
		                               "PATCH ", "OPTIONS ", "CONNECT ", "TRACE " };
	const char *method = NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(METHODS) && !method; i++)
		method = g_str_has_prefix(text, METHODS[i]) ? METHODS[i] : NULL;
	if (!method)
		return false;
	/* Redis too has a GET, and its keys may look like paths. A long line may end before its version. */
	const char *target = text + strlen(method), *rest = target + strcspn(target, " \r\n");
	if (*rest && !g_str_has_prefix(rest, " HTTP/1."))
		return false;
	const char *path = skip_authority(target);
	g_string_append_len(name, method, (gssize)strlen(method) - (*path != '/'));
	append_path(path, name);
	return true;
}
